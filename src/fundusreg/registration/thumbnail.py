"""An image's description on a coarse grid of cells, upright or turned, for the search."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry.transform import homogeneous
from fundusreg.registration.describe import vessels
from fundusreg.registration.prepare import Level, Prepared


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A square of cells, centred on the field."""

    field: Array
    """(S, S, 2), with zero local mean and unit variance."""
    energy: Array
    """(S, S): how much there is to match in each cell. It is 0 outside the field."""
    to_cells: Array
    """The 3×3 matrix from original pixels to cells, counted from the square's centre."""

    @classmethod
    def of(cls, image: Prepared, level: Level, cells: float) -> "Thumbnail":
        """A level's vessels, with `cells` across the field."""
        zoom = cells * level.step / image.diameter
        zooms = zoom * np.array([image.aspect, 1 / image.aspect])
        low, high = (level.from_image(corner) for corner in image.box)
        side = int(np.ceil(((high - low) * zooms).max()))
        # Halved pixel i lies at the level's 2i.
        centring = np.c_[np.diag(zooms), -zooms * (low + high) / 2]
        matrix = centring * (2, 2, 1) + np.c_[np.zeros((2, 2)), [(side - 1) / 2] * 2]
        sigma = np.sqrt(max((0.55 / zoom) ** 2 - 1, 0.01)) / 2
        stack = cv2.GaussianBlur(_halved(level), (2 * round(2.2 * sigma) + 1,) * 2, sigma)
        stack = cv2.warpAffine(stack, matrix, (side, side))
        around = cv2.GaussianBlur(stack, (15, 15), 3, borderType=cv2.BORDER_CONSTANT)
        (x, y, mask), (mean_x, mean_y, near) = cv2.split(stack), cv2.split(around)
        share = mask / (near + 1e-3)
        x, y = x - share * mean_x, y - share * mean_y
        # Evened out, so that two large vessels that lie alike by chance outvote no true match.
        power = cv2.GaussianBlur(x * x + y * y, (9, 9), 1.5)
        loudness = np.sqrt(power + 0.3 * power.sum() / (mask.sum() + 1) + 1e-12)
        x, y = x / loudness, y / loudness
        power = x * x + y * y
        variance = power.sum() / (mask.sum() + 1) + 1e-12
        energy = 0.3 * mask + 0.7 / variance * cv2.GaussianBlur(power, (5, 5), 1)
        to_level = np.c_[np.eye(2) / level.step, level.from_image(np.zeros(2))]
        to_cells = homogeneous(centring) @ homogeneous(to_level)
        return cls(cv2.merge([x, y]) / np.sqrt(variance), energy, to_cells)

    def turned(self, angle: float, side: int) -> "Thumbnail":
        """Turned about its centre, on a square of `side` cells. Directions turn twice as far."""
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        matrix = turn[:2].copy()
        matrix[:, 2] = (side - 1) / 2 - (len(self.energy) - 1) / 2 * matrix.sum(axis=1)
        field, energy = (cv2.warpAffine(a, matrix, (side, side)) for a in (self.field, self.energy))
        field.view(np.complex64)[:] *= np.complex64(np.exp(2j * angle))
        return Thumbnail(field, energy, turn @ self.to_cells)


def _halved(level: Level) -> Array:
    return cv2.pyrDown(cv2.merge([level.described(vessels), level.inside.astype(np.float32)]))
