"""What is compared between two images, in place of their brightness."""

import cv2
import numpy as np

from fundusreg.arrays import Array

_TINY = 1e-9  # Gradient energy under this is rounding error: images are scaled to 1.


def orientation(pixels: Array, inside: Array, sigma: float = 1.0) -> Array:
    """The double-angle gradient with its contrast evened out, (H, W, 2), and 0 outside.

    It is the same for dark and bright vessels, so one description serves every modality.
    """
    taps = np.arange(-(reach := round(3 * sigma)), reach + 1, dtype=np.float32)
    bell = np.exp(-0.5 * (taps / sigma) ** 2)
    bell /= bell.sum()
    mask = inside.astype(np.float32)
    window = (4 * reach - 1,) * 2
    slopes = []
    for kernels in (taps * bell, bell), (bell, taps * bell):
        slope = cv2.sepFilter2D(pixels, -1, *kernels)
        slope *= mask
        slope -= cv2.blur(slope, window)  # Uneven lighting is a constant slope.
        slope *= mask
        slopes.append(slope)
    gx, gy = slopes
    cross = gx * gy
    gx *= gx
    gy *= gy
    energy = gx + gy
    energy = cv2.addWeighted(energy, 1, cv2.blur(energy, (21, 21)), 2, _TINY)
    gx -= gy
    return cv2.merge([cv2.divide(gx, energy), cv2.divide(cross, energy, scale=2)])


def detail(pixels: Array, inside: Array, sigma: float = 1.0) -> Array:
    """Band-passed brightness, (H, W, 1), and 0 outside: noisier modalities differ in its sign."""
    fine = cv2.GaussianBlur(pixels, (0, 0), sigma)
    fine -= cv2.blur(fine, (2 * round(3 * sigma) + 1,) * 2)
    fine *= inside
    return fine[..., None]
