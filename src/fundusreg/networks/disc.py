"""Luo et al. 2020: align the optic discs, then let a network correct the affine transform.

Matrices here are 3×3, and take the fixed image's unit coordinates to the moving image's.
"""

from typing import NamedTuple

import numpy as np

from fundusreg.arrays import Array, Size, size_of
from fundusreg.errors import InputError
from fundusreg.geometry import Linear
from fundusreg.networks import inputs
from fundusreg.networks.model import Model, Weights, load
from fundusreg.networks.segmenter import Disc as Disc
from fundusreg.networks.segmenter import find_disc as find_disc
from fundusreg.networks.steps import as_linear, step

# Two outlines of one disc differ in size by less than this. Beyond it, the frames' shapes
# have misjudged the scale, as they do for a 30° angiogram against a 50° photograph.
_SIZE_DOUBT = 1.35


class Side(NamedTuple):
    """One image and its disc as the fine network sees them: square, from 0 to 1."""

    image: Array
    disc: Array

    @classmethod
    def of(cls, pixels: Array, disc: Array, size: int, *, green: bool = False) -> "Side":
        """Grey, or the `green` channel, resized to `size` × `size` whatever its shape."""
        if green and pixels.ndim == 3:
            pixels = pixels[..., 1]
        image, mask = (
            inputs.resized(inputs.reduced(one, 4 * size), (size, size)) for one in (pixels, disc)
        )
        return cls(inputs.planes(image, 1)[0], mask)


def propose(
    fixed_pixels: Array,
    moving_pixels: Array,
    *,
    weights: Weights = None,
    scale: tuple[float, float] | None = None,
) -> Linear | None:
    """The affine transform between two images, or None unless both show a disc.

    `scale` is the coarse stage's (x, y) scale from moving to fixed, after both are resized to
    one square: the paper's is (1, 0.6). By default it follows from the images.
    """
    if scale is not None and not (np.shape(scale) == (2,) and all(0.1 <= s <= 10 for s in scale)):
        raise InputError(f"The scale must be two numbers (x, y) from 0.1 to 10; got {scale}.")
    model = load("disc-fine", weights)
    sides = []
    for pixels in (fixed_pixels, moving_pixels):
        if (disc := find_disc(pixels, weights=weights)) is None:
            return None
        image = inputs.picture(pixels, 4 * model.size)
        sides.append(Side.of(image, disc.mask, model.size, green=model.channels == 4))
    fixed, moving = sides
    sizes = size_of(fixed_pixels), size_of(moving_pixels)
    if scale is None:
        stretch = checked_by_discs(shape_scale(*sizes) * model.scale, fixed.disc, moving.disc)
    else:
        stretch = 1 / np.array(scale)
    return as_linear(fine(model, fixed, moving, coarse(fixed.disc, moving.disc, stretch)), *sizes)


def shape_scale(fixed_size: Size, moving_size: Size) -> Array:
    """The (x, y) scale from fixed to moving, if both frames are equally high on the retina."""
    return np.array([fixed_size[0] / fixed_size[1] * moving_size[1] / moving_size[0], 1])


def checked_by_discs(stretch: Array, fixed_disc: Array, moving_disc: Array) -> Array:
    """The scale, made to fit the two discs' areas where they plainly contradict it."""
    ratio = np.sqrt(moving_disc.sum() / fixed_disc.sum() / stretch.prod())
    return stretch if 1 / _SIZE_DOUBT < ratio < _SIZE_DOUBT else stretch * ratio


def coarse(fixed_disc: Array, moving_disc: Array, stretch: Array) -> Array:
    """Equation 8, inverted: scale x and y, and put centroid on centroid if there are two."""
    fixed, moving = inputs.centroid(fixed_disc), inputs.centroid(moving_disc)
    shift = np.zeros(2) if fixed is None or moving is None else moving - stretch * fixed
    return inputs.window(shift, stretch)


def fine_input(fixed: Side, moving: Side, matrix: Array, channels: int) -> Array:
    """Equation 4: the fixed and the resampled moving image, then with four channels their discs."""
    size = size_of(fixed.image)
    planes = [fixed.image, inputs.sampled(moving.image, matrix, size)]
    if channels == 4:
        planes += [fixed.disc, inputs.sampled(moving.disc, matrix, size)]
    return np.stack(planes)


def fine(model: Model, fixed: Side, moving: Side, matrix: Array) -> Array:
    """Equations 5 and 6: the coarse matrix composed with the network's corrections."""
    for _ in range(model.passes):
        matrix = matrix @ step(model, fine_input(fixed, moving, matrix, model.channels))
    return matrix
