"""The bars and margins that picture exports add along an image's sides."""

from typing import TypeAlias

import cv2
import numpy as np

from fundusreg.arrays import Array

Box: TypeAlias = tuple[slice, slice]

INK = 40
"""The least distance of print from its background, of 255."""
FLAT = 7
"""The most that a background strays from its colour."""
_DEEPEST = 0.4  # of the image


def find_bars(pixels: Array) -> tuple[Box, list[Box]]:
    """The box inside all bars and margins of an 8-bit image, and the boxes of bars with text."""
    limits, texts = [0, pixels.shape[0], 0, pixels.shape[1]], []
    for _ in range(2):  # a margin may run round a bar
        before = limits.copy()
        for side in range(4):  # top, bottom, left, right
            inward = -1 if side % 2 else 1
            rest = pixels[_box(limits)]
            depth, has_text = _find_bar((rest if side < 2 else rest.swapaxes(0, 1))[::inward])
            bar = limits.copy()
            bar[side ^ 1] = limits[side] + inward * depth
            texts += [_box(bar)] * has_text
            limits[side] += inward * (depth + (depth > 0))  # the next row mixes bar and picture
        if limits == before:
            break
    return _box(limits), texts


def distance_from(pixels: Array, colour: Array) -> Array:
    """(H, W): how far 8-bit pixels are from `colour`, in the channel where they differ most."""
    distance = cv2.absdiff(pixels, (*np.ravel(colour).tolist(), 0, 0, 0)[:4])  # type: ignore
    if pixels.ndim == 2:
        return distance
    red, green, blue = cv2.split(distance)
    return cv2.max(cv2.max(red, green), blue)


def is_text(ink: Array, least_strokes: int = 4) -> bool:
    """Whether boolean `ink` has thin strokes side by side, whatever logos it also has."""
    thin = cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_TOPHAT, np.ones((9, 9), np.uint8))
    across = np.count_nonzero(thin[:, 1:] > thin[:, :-1], axis=1).max(initial=0)
    down = np.count_nonzero(thin[1:] > thin[:-1], axis=0).max(initial=0)
    return bool(max(across, down) >= least_strokes)


def _box(limits: list[int]) -> Box:
    return slice(*limits[:2]), slice(*limits[2:])


def _find_bar(rows: Array) -> tuple[int, bool]:
    """(depth, has text) of a bar of one background colour that starts at row 0."""
    rows = rows[: int(_DEEPEST * len(rows))]
    if min(rows.shape[:2]) < 8:
        return 0, False
    background = np.sort(rows[0], axis=0)[rows.shape[1] // 2]
    # A coarse look first, to pass over the rows that are plainly picture.
    coarse = _shares(distance_from(rows[:, :: 1 + rows.shape[1] // 32], background) <= FLAT)
    if coarse[:2].max() < 0.45:
        return 0, False
    may_end = (coarse[:-2] > 0.7) | ((coarse[:-2] > 0.15) & (coarse[2:] < 0.05))
    margin = 2 + len(rows) // 20
    rows = rows[: max(np.flatnonzero(may_end), default=0) + 3 * margin]
    distance = distance_from(rows, background)
    flat, ink = _shares(distance <= FLAT), _shares(distance > INK)
    blank = np.flatnonzero((flat > 0.9) & (ink < 0.002))
    depth = int(blank[-1]) + 1 if len(blank) else 0

    # The picture starts at a straight edge, which text may touch, or else after the last blank row.
    further_in = np.maximum.accumulate(flat[::-1])[::-1][2:]
    is_edge = (flat[:-2] - flat[2:] > np.where(further_in < 0.05, 0.2, 0.5)) & (further_in < 0.8)
    edges = np.flatnonzero(is_edge & (_shares(distance[2:] > 2 * FLAT) > 0.45))
    has_edge = len(edges) > 0 and edges[-1] + 2 >= depth
    if has_edge:
        depth = int(edges[-1]) + 1
    if not depth or flat[:depth].mean() < 0.35:
        return 0, False
    inked = np.flatnonzero(ink[: max(depth - 1, 0)])
    # On an image that is mostly background, such as a map of lesions, a few spots are no text.
    least_strokes = 4 if has_edge or coarse[-1] < 0.5 else 10
    has_text = len(inked) > 0 and is_text(distance[: depth - 1] > INK, least_strokes)
    if has_edge and (has_text or flat[:2].max() > 0.85):
        return depth, has_text
    # With no edge to go by, print on faint retina and the tips of vessels must not pass for a bar.
    is_empty = len(blank) >= 0.05 * depth and np.mean(distance[blank] <= 1) > 0.5
    is_surround = coarse[-1] < 0.5 or background.max() <= FLAT
    if not (has_text and is_empty and is_surround and ink[:depth].max() >= 0.05):
        return 0, False
    return min(depth, int(inked[-1]) + margin), True  # further in may be dark retina


def _shares(mask: Array) -> Array:
    counts = cv2.reduce(mask.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    return counts[:, 0] / mask.shape[1]
