"""The retina that both images show, and the lesions within it, in the fixed image's frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Transform
from fundusreg.geometry.resample import grid
from fundusreg.registration.prepare import Prepared


@dataclass(frozen=True)
class Lesions:
    """Both lesion masks on the fixed grid, cut to the shared field."""

    fixed: Array
    moving: Array
    fixed_left_out: float
    """The share of the fixed mask that lies outside the shared field."""
    moving_left_out: float


@dataclass(frozen=True)
class SharedField:
    """Two aligned images."""

    fixed: Prepared
    moving: Prepared
    transform: Transform

    def shows(self, points: Array) -> Array:
        """Whether both images show each of (N, 2) fixed points."""
        return self.fixed.shows(points) & self.moving.shows(self.transform.to_moving(points))

    def mask(self, shape: tuple[int, ...]) -> Array:
        """The shared field on a copy of the fixed image of that `shape`, good to a field cell."""
        rows, columns = self.fixed.field.shape
        width, height = self.fixed.size
        xs = (np.arange(columns) + 0.5) * width / columns - 0.5
        ys = (np.arange(rows) + 0.5) * height / rows - 0.5
        cells = self.shows(grid(xs, ys).reshape(-1, 2)).reshape(rows, columns)
        return cv2.resize(cells * np.uint8(255), shape[1::-1]) > 127

    def lesions(self, fixed_mask: Array, moving_mask: Array) -> Lesions:
        """Carry the moving mask over, and leave out what only one image could have shown."""
        shared = self.mask(fixed_mask.shape)
        fixed, moving = fixed_mask & shared, self.transform.warp(moving_mask, labels=True) & shared
        back = SharedField(self.moving, self.fixed, self.transform.inverse())
        seen = moving_mask & back.mask(moving_mask.shape)
        return Lesions(fixed, moving, _lost(fixed_mask, fixed), _lost(moving_mask, seen))


def _lost(whole: Array, kept: Array) -> float:
    return float(1 - np.count_nonzero(kept) / np.count_nonzero(whole)) if whole.any() else 0.0
