"""Blank the print around a picture, which can hold a patient's name."""

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.bars import find_bar, from_side, is_text
from fundusreg.io.surround import find_picture, to_bytes, to_grey

_SEARCH_SIDE = 768  # letters survive sampling down to about this size
_INK = 40  # of 255


def blank_text(pixels: Array) -> Array:
    """Grey or RGB `pixels` with text bars, and labels in the surround, painted over.

    The retina is never changed, so print on top of it stays. With nothing to blank, the same array
    is returned; otherwise a copy.
    """
    step = max(1, max(pixels.shape[:2]) // _SEARCH_SIDE)
    if min(pixels.shape[:2]) < 32 * step:
        return pixels
    sample = to_bytes(_every(pixels, step))
    grey = to_grey(sample)
    shrink = max(1, round(max(grey.shape) / 256))
    small = cv2.resize(sample, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    picture = find_picture(small)
    if picture.all():
        return pixels
    result = pixels
    outside = _enlarged(cv2.dilate(picture.view(np.uint8), np.ones((5, 5), np.uint8)), grey) == 0
    for side in range(4):
        depth, has_text = find_bar(from_side(grey, side))
        if has_text:
            result = pixels.copy() if result is pixels else result
            # Sample i is pixel i * step, so the far sides end on a sample only by chance.
            spare = (pixels.shape[side // 2] - 1) % step if side % 2 else 0
            bar = from_side(result, side)[: spare + (depth - 1) * step + 1]
            bar[:] = np.median(bar[:: step + 1, :: 4 * step], axis=(0, 1))
        from_side(outside, side)[: depth if has_text else 0] = False
    if not outside.any():
        return result
    background = np.sort(grey[::4, ::4][outside[::4, ::4]], kind="stable")
    if not len(background):
        return result
    distance = cv2.absdiff(grey, np.full_like(grey, background[len(background) // 2]))
    ink = outside & (distance > _INK)
    if ink.any() and is_text(ink):
        result = pixels.copy() if result is pixels else result
        y, x = np.unravel_index(np.where(outside, distance, 255).argmin(), grey.shape)
        around = cv2.dilate(ink.view(np.uint8), np.ones((25, 49), np.uint8)) * outside
        result[_enlarged(around, pixels).view(bool)] = pixels[y * step, x * step]
    return result


def _every(pixels: Array, step: int) -> Array:
    if step == 1 or pixels.dtype != np.uint8:
        return np.ascontiguousarray(pixels[::step, ::step])
    size = (-(-pixels.shape[1] // step), -(-pixels.shape[0] // step))
    scale = np.array([[step, 0, 0], [0, step, 0]], float)
    return cv2.warpAffine(pixels, scale, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def _enlarged(mask: Array, like: Array) -> Array:
    return cv2.resize(mask, like.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
