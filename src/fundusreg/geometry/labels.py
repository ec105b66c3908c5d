"""Resampling of label masks: outlines move by fractions of a pixel, and thin lines survive.

Picking the nearest pixel would round a small shift to a whole pixel, and cut a lacquer crack
into dots. So each label becomes a smooth field whose zero level is its outline, and whatever
is too thin for the new grid is redrawn as lines.
"""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.geometry.resample import check_sides, grid, sample, shrinkage

if TYPE_CHECKING:
    from fundusreg.geometry.transform import Transform

_MARGIN = 8  # Room round a label for the filters, in pixels.
_MAX_PASSES = 64  # The labels' boxes together may cover the image this many times.
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def warp_labels(transform: "Transform", pixels: Array) -> Array:
    """The mask on the fixed grid. Zero, or black, is the background."""
    from scipy.ndimage import find_objects

    check_sides(transform)
    codes, values = _encode(pixels)
    boxes = find_objects(codes)
    if sum(codes[box].size for box in boxes) > _MAX_PASSES * codes.size:
        raise InputError(
            f"This is no label mask: it has {len(values)} values, scattered all over it. "
            "Warp it as an image, or save the mask in a lossless format."
        )
    out = np.zeros(transform.fixed_size[::-1], codes.dtype)
    claim = np.zeros(out.shape, np.float32)
    thickness = int(np.ceil(shrinkage(transform).max() * 1.42 + 0.5)) | 1
    lines = []
    for code, box in enumerate(boxes, 1):
        mask = np.pad(codes[box] == code, _MARGIN).view(np.uint8)
        origin = np.array([box[1].start, box[0].start]) - _MARGIN
        left, top, width, height = target = _target_box(transform, origin, mask.shape)
        if min(width, height) > 0:
            window = np.s_[top : top + height, left : left + width]
            share = sample(transform, _level_field(mask), target, origin)
            out[window][share > claim[window]] = code
            np.maximum(claim[window], share, out=claim[window])
            lines.append((code, _thin_lines(transform, mask, origin, thickness)))
    if len(boxes) > 1:  # Where labels meet, none may hold half a pixel, though together they do.
        union = (codes > 0).view(np.uint8)
        whole = (0, 0, *transform.fixed_size)
        np.maximum(claim, sample(transform, _level_field(union), whole, np.zeros(2)), out=claim)
    out[claim <= 0.5] = 0
    for code, (x, y) in lines:
        out[y, x] = code
    return values[out]


def _encode(pixels: Array) -> tuple[Array, Array]:
    """Number the labels from 1, and return the numbers with the value that each stands for."""
    marked = pixels.any(axis=2) if pixels.ndim == 3 else pixels != 0
    found = pixels[marked]
    numbers = np.zeros(len(found), np.intp)
    for channel in found.T if found.ndim == 2 else [found]:
        levels = np.unique(channel)
        keys = numbers * len(levels) + np.searchsorted(levels, channel)
        numbers = np.searchsorted(np.unique(keys), keys)
    values = np.zeros((numbers.max(initial=-1) + 2, *pixels.shape[2:]), pixels.dtype)
    values[numbers + 1] = found
    codes = np.zeros(marked.shape, np.min_scalar_type(len(values)))
    codes[marked] = numbers + 1
    return codes, values


def _target_box(
    transform: "Transform", origin: Array, shape: tuple[int, ...]
) -> tuple[int, int, int, int]:
    lattice = grid(np.linspace(0, shape[1], 9), np.linspace(0, shape[0], 9)) + origin
    landed = transform.to_fixed(lattice.reshape(-1, 2))
    low = np.clip(np.floor(landed.min(axis=0)) - 1, 0, transform.fixed_size).astype(int)
    high = np.clip(np.ceil(landed.max(axis=0)) + 2, 0, transform.fixed_size).astype(int)
    return low[0], low[1], high[0] - low[0], high[1] - low[1]


def _level_field(mask: Array) -> Array:
    """A smooth field that is over one half exactly on the mask's pixels."""
    exact = mask.astype(np.float32)
    once = cv2.GaussianBlur(exact, (0, 0), 1.6)
    field = 2 * once - cv2.GaussianBlur(once, (0, 0), 1.6)  # No shrinking of round outlines.
    lost = np.abs(field - exact) > 0.62  # Lines, gaps and corners that the blur wiped out.
    field = np.where(mask, np.maximum(field, 0.51), np.clip(field, 0, 0.49))
    return np.where(cv2.dilate(lost.view(np.uint8), _NEIGHBOURS), exact, field)


def _thin_lines(transform: "Transform", mask: Array, origin: Array, thickness: int) -> Array:
    """The (2, N) fixed pixels on lines between the thin parts' neighbouring pixels."""
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (thickness, thickness))
    body = cv2.dilate(cv2.morphologyEx(mask, cv2.MORPH_OPEN, brush), brush)
    thin = cv2.dilate(mask * (body == 0), brush, iterations=2) & mask
    y, x = np.nonzero(thin)
    ends = np.rint(transform.to_fixed(np.c_[x, y] + origin)).astype(int)
    index = np.full(mask.shape, -1, np.int32)
    index[y, x] = np.arange(len(x))
    drawn = [ends]
    for dx, dy in (1, 0), (0, 1), (1, 1), (-1, 1):
        other = index[y + dy, x + dx]
        start, span = ends[other >= 0], ends[other[other >= 0]] - ends[other >= 0]
        length = np.abs(span).max(axis=1, keepdims=True)
        for step in range(1, length.max(initial=0)):
            drawn.append(start + np.rint(span * step / np.maximum(length, step)).astype(int))
    points = np.concatenate(drawn)
    return points[((points >= 0) & (points < transform.fixed_size)).all(axis=1)].T
