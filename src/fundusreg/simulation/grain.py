"""Blur and seeded random texture, from which simulated frames are built."""

import cv2
import numpy as np

from fundusreg.arrays import Array


def blur(image: Array, sigma: float) -> Array:
    """A Gaussian blur, in float32. A wide one is taken on a shrunken copy."""
    image = np.asarray(image, np.float32)
    step = int(sigma // 3)
    if step < 2:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), sigma / step)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def clouds(rng: np.random.Generator, size: int, sigma: float) -> Array:
    """A square of smooth noise with unit variance, with features about `sigma` px in radius."""
    cells = int(np.clip(1.5 * size / sigma, 6, size))
    noise = blur(rng.standard_normal((cells, cells), np.float32), sigma * cells / size)
    noise = cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC)
    return (noise - noise.mean()) / noise.std()
