"""The bars and margins that picture exports add along an image's sides."""

from typing import NamedTuple

import cv2
import numpy as np

from fundusreg.arrays import Array

_FLAT, _INK = 7, 40  # distances from a bar's background, of 255
_DEEPEST = 0.4  # of the image


class Bar(NamedTuple):
    """A band along one side, of one background colour."""

    depth: int = 0
    has_text: bool = False


def from_side(pixels: Array, side: int) -> Array:
    """A view whose row 0 is the top (0), bottom (1), left (2) or right (3) edge."""
    return (pixels if side < 2 else pixels.swapaxes(0, 1))[:: -1 if side % 2 else 1]


def find_bar(rows: Array) -> Bar:
    """The bar that starts at row 0 of 8-bit grey `rows`; its depth is 0 if there is none."""
    rows = rows[: int(_DEEPEST * len(rows))]
    if min(rows.shape) < 8:
        return Bar()
    background = int(np.sort(rows[1])[rows.shape[1] // 2])
    if np.mean(np.abs(rows[1].astype(np.int16) - background) <= _FLAT) < 0.9:
        return Bar()
    distance = cv2.absdiff(np.ascontiguousarray(rows), np.full(rows.shape, background, np.uint8))
    flat, ink = _row_shares(distance <= _FLAT), _row_shares(distance > _INK)
    blank = (flat > 0.9) & (ink < 0.005)

    # The picture starts after the last blank row, or at a straight edge that text may touch.
    picture_from_here = np.maximum.accumulate(flat[::-1])[::-1] < 0.5
    edges = np.flatnonzero((flat[:-2] > flat[2:] + 0.5) & picture_from_here[2:])
    depth = int(np.flatnonzero(blank)[-1]) + 1 if blank.any() else 0
    if len(edges) and edges[-1] + 2 >= depth:
        depth = int(edges[-1]) + 1
    if not depth or flat[:depth].mean() < 0.55 or blank[:depth].mean() < 0.1:
        return Bar()
    inked = np.flatnonzero(ink[:depth] > 0)
    has_text = len(inked) > 0 and is_text(distance[:depth] > _INK)
    if len(edges) and depth == edges[-1] + 1:
        return Bar(depth, has_text)
    # With no edge to go by, blank rows beyond the text may be dark retina.
    return Bar(min(depth, int(inked[-1]) + 2 + len(rows) // 40), True) if has_text else Bar()


def is_text(ink: Array) -> bool:
    """Whether boolean `ink` is made of strokes, as text is, and not of a few solid shapes."""
    stroke_starts = np.count_nonzero(ink[:, 1:] > ink[:, :-1]) + np.count_nonzero(
        ink[1:] > ink[:-1]
    )
    solid = cv2.erode(ink.view(np.uint8), np.ones((7, 7), np.uint8))
    return bool(stroke_starts >= 12 and np.count_nonzero(solid) < 0.4 * np.count_nonzero(ink))


def _row_shares(mask: Array) -> Array:
    return (
        cv2.reduce(mask.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0] / mask.shape[1]
    )
