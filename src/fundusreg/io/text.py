"""Blank the print around a picture, which can hold a patient's name."""

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.bars import FLAT, INK, Box, distance_from, find_bars, is_text
from fundusreg.io.surround import find_picture, to_bytes, to_grey

_SEARCH_SIDE = 768  # letters survive sampling down to about this size


def blank_text(pixels: Array) -> Array:
    """Grey or RGB `pixels` with text bars, and labels in the surround, painted over.

    The retina is never changed, so print on top of it stays. With nothing to blank, the same array
    is returned; otherwise a copy.
    """
    step = max(1, max(pixels.shape[:2]) // _SEARCH_SIDE)
    if min(pixels.shape[:2]) < 64 * step:
        return pixels
    sample = to_bytes(_every(pixels, step))
    inner, bars = find_bars(sample)
    labels = _labels(sample, inner)
    if not bars and labels is None:
        return pixels
    result = pixels.copy()
    for bar in bars:
        area = tuple(slice(side.start * step, side.stop * step) for side in bar)
        result[area] = np.median(pixels[area][::step, :: 4 * step], axis=(0, 1))
    if labels is not None:
        mask = _enlarged(labels, pixels).view(bool)
        result[mask] = np.median(pixels[mask], axis=0)
    return result


def _labels(sample: Array, inner: Box) -> Array | None:
    """An 8-bit mask of the print in the surround and its neighbourhood, if there is any."""
    shrink = 1 / max(1, round(max(sample.shape) / 256))
    small = cv2.resize(sample, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    picture = find_picture(small).view(np.uint8)
    far = cv2.dilate(picture, np.ones((17, 17), np.uint8)) == 0
    strokes = cv2.morphologyEx(to_grey(small), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    if not (strokes[far] > INK / 2).any():
        return None
    surround = np.zeros(sample.shape[:2], bool)
    surround[inner] = _enlarged(cv2.dilate(picture, np.ones((5, 5), np.uint8)), sample)[inner] == 0
    colours = sample[::8, ::8][surround[::8, ::8]]
    if not len(colours):
        return None
    distance = distance_from(sample, np.median(colours, axis=0))
    if np.mean(distance[surround] <= FLAT) < 0.6:
        return None  # it could be dim retina
    marks = distance > INK
    # A camera's notch hangs on to the picture, and print does not.
    parts: Array = cv2.connectedComponents(marks.view(np.uint8))[1]
    border = cv2.dilate(surround.view(np.uint8), np.ones((3, 3), np.uint8)) > surround
    is_loose = np.arange(parts.max() + 1) > 0
    is_loose[parts[border]] = False
    ink = np.zeros_like(surround)
    ink[marks & surround] = is_loose[parts[marks & surround]]
    if not ink.any() or not is_text(ink):
        return None
    return cv2.dilate(ink.view(np.uint8), np.ones((25, 49), np.uint8)) * surround


def _every(pixels: Array, step: int) -> Array:
    """`pixels[::step, ::step]`, contiguous. OpenCV copies colour bytes several times as fast."""
    height, width = pixels.shape[0] // step, pixels.shape[1] // step
    whole = pixels[: height * step, : width * step]
    if pixels.dtype == np.uint8:
        return cv2.resize(whole, (width, height), interpolation=cv2.INTER_NEAREST)
    return np.ascontiguousarray(whole[::step, ::step])


def _enlarged(mask: Array, like: Array) -> Array:
    return cv2.resize(mask, like.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
