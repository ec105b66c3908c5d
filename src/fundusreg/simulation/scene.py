"""A single photograph taken apart into layers, from which other views of the eye are made."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from fundusreg.arrays import Array, Size
from fundusreg.networks import inputs

_SIDE = 512


class Layers(NamedTuple):
    """One view of a scene. Each layer is float32 from 0 to 1."""

    photograph: Array
    field: Array
    disc: Array
    vessels: Array
    atrophy: Array


@dataclass(frozen=True)
class Scene:
    """An eye on a square canvas that its field just fills, in unit coordinates of −1 to 1."""

    levels: list[tuple[Array, Array]]
    """A pyramid. Each level holds RGB, and the four other layers, in 8 bits."""
    disc_centre: Array | None
    """None where the disc is unlabelled, or out of view."""
    atrophy: float
    """The area of pale patches, in disc areas."""
    as_is: bool
    """The image is grey, or in the modality wanted, so only its exposure may change."""

    @classmethod
    def of(cls, pixels: Array, disc: Array | None = None, *, as_is: bool = False) -> "Scene":
        """Take a grey or RGB photograph apart. `disc` is a boolean mask of its size."""
        image = inputs.reduced(pixels, 2 * _SIDE)
        as_is = as_is or not inputs.is_coloured(image)
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        square = inputs.field_window(image)
        canvas = (_SIDE, _SIDE)
        photograph = inputs.viewed(image, square, _SIDE)
        field = cv2.erode(inputs.field_of(photograph).astype(np.float32), np.ones((5, 5)))
        mask = np.zeros(canvas, np.float32)
        if disc is not None:
            mask = inputs.viewed(inputs.reduced(disc, 2 * _SIDE), square, _SIDE)
        green = photograph[..., 1]
        atrophy = _pale_patches(green, field) * (1 - mask)
        others = np.dstack([field, mask, _vessels(green, field), atrophy])
        levels = [
            (_eight_bit(photograph, side), _eight_bit(others, side))
            for side in (_SIDE, _SIDE // 2, _SIDE // 4)
        ]
        pale_area = float(atrophy.sum() / max(mask.sum(), 1000))
        return cls(levels, inputs.centroid(mask), pale_area, as_is)

    def view(self, matrix: Array, size: Size) -> Layers:
        """The layers in a frame of `size`, whose unit coordinates `matrix` takes to the scene's."""
        step = np.sqrt(abs(np.linalg.det(matrix)) / (size[0] * size[1])) * _SIDE
        level = self.levels[int(np.clip(np.log2(step) + 0.3, 0, len(self.levels) - 1))]
        photograph, others = (inputs.sampled(layers, matrix, size) for layers in level)
        scale = np.float32(1 / 255)
        return Layers(photograph * scale, *(layer * scale for layer in cv2.split(others)))


def _eight_bit(layers: Array, side: int) -> Array:
    return cv2.convertScaleAbs(inputs.resized(layers, (side, side)), alpha=255)


def _within(image: Array, field: Array, sigma: float) -> Array:
    """A blur that the dark surround does not leak into."""
    weight = cv2.GaussianBlur(field, (0, 0), sigma)
    return cv2.GaussianBlur(image * field, (0, 0), sigma) / np.maximum(weight, 1e-4)


def _vessels(green: Array, field: Array) -> Array:
    """How much each pixel looks like part of a thin dark line."""
    smooth = np.log(_within(green, field, 0.9) + 0.03)
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
    depth: Array = cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, kernel)
    depth *= cv2.erode(field, kernel)
    low, high = np.percentile(depth[field > 0], [65, 98.5]) if field.any() else (0, 1)
    return np.clip((depth - low) / max(high - low, 1e-3), 0, 1).astype(np.float32)


def _pale_patches(green: Array, field: Array) -> Array:
    """Where the fundus is far paler than its surroundings, as atrophy is."""
    small, lit = (inputs.resized(layer, (128, 128)) for layer in (green, field))
    ratio = _within(small, lit, 0.8) / (_within(small, lit, 20) + 0.02)
    return inputs.resized(np.clip((ratio - 1.25) * 5, 0, 1), (_SIDE, _SIDE)) * field
