"""Peng et al. 2021: a rigid network, masking to the overlap, then an affine network.

Matrices here are 3×3, and take the fixed view's unit coordinates to the moving view's.
"""

import numpy as np

from fundusreg.arrays import Array, size_of
from fundusreg.geometry import Linear
from fundusreg.networks import inputs
from fundusreg.networks.model import Model, Weights, load
from fundusreg.networks.steps import as_linear, step


def propose(fixed_pixels: Array, moving_pixels: Array, *, weights: Weights = None) -> Linear | None:
    """The affine transform between two photographs, or None if either is blank."""
    rigid, affine = load("keypoint-rigid", weights), load("keypoint-affine", weights)
    fixed, moving = (inputs.picture(one, 2 * affine.size) for one in (fixed_pixels, moving_pixels))
    matrix = estimate(fixed, moving, [(rigid, False), (affine, True)])
    if matrix is None:
        return None
    return as_linear(matrix, size_of(fixed_pixels), size_of(moving_pixels))


def estimate(
    fixed_pixels: Array, moving_pixels: Array, steps: list[tuple[Model, bool]]
) -> Array | None:
    """The matrix between the whole images after each (network, masked to the overlap) in turn."""
    if not (np.ptp(fixed_pixels) and np.ptp(moving_pixels)):
        return None
    size = max(model.size for model, _ in steps)
    fixed, fixed_window = view_of(fixed_pixels, size)
    moving, moving_window = view_of(moving_pixels, size)
    matrix = np.eye(3)
    for model, overlap in steps:
        matrix = advance(model, fixed, moving, matrix, overlap=overlap)
    return moving_window @ matrix @ np.linalg.inv(fixed_window)


def view_of(pixels: Array, size: int) -> tuple[Array, Array]:
    """The equalised green channel of the square around the field, and that square's window."""
    image = inputs.reduced(pixels, 2 * size)
    window = inputs.field_window(image)
    return inputs.equalised_green(inputs.viewed(image, window, size)), window


def stacked_pair(fixed: Array, moving: Array, matrix: Array, *, overlap: bool) -> Array:
    """The fixed and the resampled moving view. Equation 3 cuts both to their `overlap`."""
    pair = np.stack([fixed, inputs.sampled(moving, matrix, size_of(fixed))])
    return pair * ((pair[0] > 0) & (pair[1] > 0)) if overlap else pair


def advance(model: Model, fixed: Array, moving: Array, matrix: Array, *, overlap: bool) -> Array:
    """Equation 4: the matrix so far, composed with the network's corrections."""
    fixed, moving = (inputs.resized(view, (model.size, model.size)) for view in (fixed, moving))
    for _ in range(model.passes):
        matrix = matrix @ step(model, stacked_pair(fixed, moving, matrix, overlap=overlap))
    return matrix
