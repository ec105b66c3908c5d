"""The field of view: where an image shows retina."""

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.surround import find_picture, to_bytes, to_grey

_LABEL_ZONE = 0.2  # devices print within this share of the picture's top or bottom


def find_field(small: Array) -> Array:
    """(H, W) booleans, true on the retina, for a grey or RGB copy about 256 px across.

    The surround, text bars and burnt-in labels are left out. The mask reaches the rim, and is never
    empty: an image with no surround that can be told from retina is all field.
    """
    small = to_bytes(small)
    picture = find_picture(small)
    field = picture & ~_labels(to_grey(small), picture)
    return field if 2 * np.count_nonzero(field) > np.count_nonzero(picture) else picture


def _labels(grey: Array, picture: Array) -> Array:
    """Print whose strokes are far stronger than any detail further in.

    Print that is no stronger than the vessels is left, since the vessels outnumber it.
    """
    mask = picture.view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    zone = int(_LABEL_ZONE * height)
    middle = np.s_[top + zone : top + height - zone]
    strokes = cv2.absdiff(grey, cv2.medianBlur(grey, 5))
    detail = np.sort(
        strokes[middle, left + width // 6 : left + width - width // 6], axis=None, kind="stable"
    )
    strokes[middle] = 0
    strokes[cv2.erode(mask, np.ones((7, 7), np.uint8)) == 0] = 0
    ink = (strokes > 20 + 1.5 * detail[int(0.995 * len(detail))]).view(np.uint8)
    if not ink.any():
        return ink.view(bool)
    # Letters crowd together, unlike a reflex or a vessel's edge.
    crowded = cv2.boxFilter(ink, -1, (9, 9), normalize=False) >= 7
    return cv2.dilate(ink * crowded, np.ones((9, 15), np.uint8)).view(bool)
