"""What is compared between two images, in place of their brightness.

Each description takes float32 pixels whose vessels are dark, and a 0-or-1 mask of the field. It
returns (H, W, C) values that are 0 outside the field. A direction is held as a vector at twice
its angle, so that a line has one description, whichever way it is followed.
"""

from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np

from fundusreg.arrays import Array

Describe: TypeAlias = Callable[[Array, Array], Array]
_TINY = 1e-9  # Less energy than this is rounding error: images are scaled to 1.


def _curvature(smooth: Array, mask: Array) -> tuple[Array, Array, Array]:
    """The Hessian's trace, and its direction-dependent part as two components."""
    xx, yy = cv2.Sobel(smooth, -1, 2, 0), cv2.Sobel(smooth, -1, 0, 2)
    parts = xx + yy, xx - yy, cv2.Sobel(smooth, -1, 1, 1, scale=2)
    for part in parts:
        part *= mask
    return parts


def _local_mean(values: Array, mask: Array, side: int) -> Array:
    return cv2.divide(cv2.blur(values, (side, side)) + _TINY, cv2.blur(mask, (side, side)) + 1e-3)


def vessels(pixels: Array, inside: Array) -> Array:
    """Dark lines, by direction, with their contrast evened out.

    Knowing that a vessel is dark halves the noise that can pass for one.
    """
    mask = inside.astype(np.float32)
    smooth = cv2.GaussianBlur(pixels, (7, 7), 0.95)
    trace, along, across = _curvature(smooth, mask)
    oriented = along * along + across * across
    energy = _local_mean(trace * trace + oriented, mask, 31)
    valley = cv2.max(trace + np.sqrt(oriented), 0)
    spread = cv2.addWeighted(valley * valley, 1, energy, 8, 0)
    spread *= energy
    valley /= np.sqrt(spread)
    return cv2.merge([along * valley, across * valley])


def edges(pixels: Array, inside: Array) -> Array:
    """Edges, by direction, the same whichever side is brighter: outlines as well as vessels."""
    mask = inside.astype(np.float32)
    smooth = cv2.GaussianBlur(pixels, (0, 0), 0.8)
    gx, gy = (cv2.Sobel(smooth, -1, *order) * mask for order in ((1, 0), (0, 1)))
    gx, gy = ((slope - _local_mean(slope, mask, 15)) * mask for slope in (gx, gy))
    energy = gx * gx + gy * gy
    energy += 3 * _local_mean(energy, mask, 31)
    return cv2.merge([(gx * gx - gy * gy) / energy, 2 * gx * gy / energy])


def detail(pixels: Array, inside: Array) -> Array:
    """Band-passed brightness. It is linear, so it places a vessel most precisely."""
    fine: Array = cv2.GaussianBlur(pixels, (9, 9), 1.2)
    fine -= cv2.blur(fine, (9, 9))
    fine *= inside
    return fine[..., None]


def patches(pixels: Array, inside: Array) -> Array:
    """Brighter and darker patches, such as atrophy, (H, W, 1), with the strongest toned down."""
    mask = inside.astype(np.float32)
    fine, coarse = (
        cv2.GaussianBlur(pixels * mask, (0, 0), sigma)
        / (cv2.GaussianBlur(mask, (0, 0), sigma) + 1e-4)
        for sigma in (1.2, 4)
    )
    band = (fine - coarse) * mask
    return (band / np.sqrt(band**2 + 4 * np.mean(band**2) + _TINY))[..., None]


def borders(pixels: Array, inside: Array) -> Array:
    """The steepest step near each pixel, (H, W, 1): lesions have steps, and vessels do not."""
    flat = cv2.medianBlur(cv2.medianBlur(pixels, 5), 5)
    slope = np.sqrt(cv2.Sobel(flat, -1, 1, 0) ** 2 + cv2.Sobel(flat, -1, 0, 1) ** 2)
    return cv2.dilate(slope * inside, np.ones((9, 9), np.uint8))[..., None]


def line_strengths(pixels: Array, inside: Array) -> tuple[float, float]:
    """How much of an image about 256 px wide is long dark lines, and how much bright ones."""
    mask = inside.astype(np.float32)
    trace, along, across = _curvature(cv2.GaussianBlur(pixels, (9, 9), 1.2), mask)
    energy = cv2.blur(trace * trace + along * along + across * across, (31, 31)) + _TINY
    share = trace / np.sqrt(energy * (energy + trace * trace))
    dark, bright = (
        cv2.norm(cv2.GaussianBlur(cv2.merge([along * side, across * side]), (13, 13), 2.5)) ** 2
        / (cv2.countNonZero(inside) + 1)
        for side in (np.maximum(share, 0), np.maximum(-share, 0))
    )
    return dark, bright
