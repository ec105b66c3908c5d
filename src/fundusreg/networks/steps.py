"""What both papers' proposers do with a network's matrix."""

import numpy as np

from fundusreg.arrays import Array, Size
from fundusreg.geometry import Linear
from fundusreg.geometry.transform import homogeneous
from fundusreg.networks.inputs import in_pixels
from fundusreg.networks.model import Model


def step(model: Model, pair: Array) -> Array:
    """A network's 3×3 matrix for one stacked pair, from fixed to moving unit coordinates."""
    return homogeneous(model(pair[None])[0])


def as_linear(matrix: Array, fixed_size: Size, moving_size: Size) -> Linear | None:
    """A matrix in unit coordinates as a transform, or None if it mirrors or flattens the image."""
    if not np.isfinite(matrix).all() or np.linalg.det(matrix) < 1e-3:
        return None
    pixels = in_pixels(matrix, fixed_size, moving_size)[:2]
    return Linear(pixels, fixed_size=fixed_size, moving_size=moving_size)
