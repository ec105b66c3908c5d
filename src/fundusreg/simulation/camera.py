"""A camera looking into a spherical eye: the true geometry of simulated pairs.

The eye is the unit sphere, and the retina is its far side, around +z. None of this is shared with
the models that registration fits, so a simulated pair does not flatter them.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from fundusreg.arrays import Array


@dataclass(frozen=True)
class Camera:
    """One square frame. Angles are in degrees, as seen from the eye's nodal point."""

    size: int
    field: float
    """The angle across the frame."""
    gaze: tuple[float, float] = (0.0, 0.0)
    """How far the frame's centre lies right of and below the posterior pole."""
    roll: float = 0.0
    distortion: float = 0.0
    """The lens's radial distortion at the frame's edge, as a share of the radius."""
    nodal: float = 0.45
    """How far the nodal point lies before the eye's centre, in eye radii."""
    round: bool = True

    def to_eye(self, points: Array) -> Array:
        """Pixels (..., 2) to points on the sphere (..., 3)."""
        plane = (np.asarray(points, float) + 0.5) / (self.size / 2) - 1
        plane = plane / (1 + self.distortion * _square(plane)) * self._reach
        ray = np.concatenate([plane, np.ones_like(plane[..., :1])], -1)
        square = _square(ray)
        depth = (self.nodal + np.sqrt(self.nodal**2 + square * (1 - self.nodal**2))) / square
        return (ray * depth - (0, 0, self.nodal)) @ self._turn.T

    def to_pixels(self, eye: Array) -> Array:
        """Points on the sphere (..., 3) to pixels (..., 2)."""
        seen = eye @ self._turn
        plane = seen[..., :2] / np.maximum(seen[..., 2:] + self.nodal, 1e-3) / self._reach
        root = np.sqrt(np.maximum(1 - 4 * self.distortion * _square(plane), 0))
        return (2 * plane / (1 + root) + 1) * (self.size / 2) - 0.5

    def carry(self, points: Array, other: "Camera") -> Array:
        """Where this frame's pixels (..., 2) lie in the other's."""
        return other.to_pixels(self.to_eye(points))

    def sees(self, points: Array, margin: float = 0.0) -> Array:
        """Which pixels (..., 2) lie in the field, less a margin given as a share of its radius."""
        plane = (np.asarray(points) + 0.5) / (self.size / 2) - 1
        return np.linalg.norm(plane, 2 if self.round else np.inf, axis=-1) <= 1 - margin

    def grid(self, step: int = 1) -> Array:
        """The centres (rows, columns, 2) of the frame's cells, `step` pixels wide."""
        axis = np.arange(-(-self.size // step)) * step + (step - 1) / 2
        return np.stack(np.meshgrid(axis, axis), -1)

    def photograph(self, layers: Array, source: "Camera") -> Array:
        """What this camera sees of float32 layers (up to four channels) that `source` took."""
        shrink = (source.size / source.field) / (self.size / self.field)
        if shrink > 1.1:
            layers = cv2.GaussianBlur(layers, (0, 0), 0.5 * np.sqrt(shrink**2 - 1))
        bands = np.array_split(self.grid(), max(1, self.size // 64))
        where = np.concatenate([self.carry(band, source).astype(np.float32) for band in bands])
        return cv2.remap(
            layers, where[..., 0], where[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )

    @property
    def _reach(self) -> float:
        return float(np.tan(np.radians(self.field / 2)) * (1 + self.distortion))

    @property
    def _turn(self) -> Array:
        right, down = np.radians(self.gaze) * (1 + self.nodal)
        gaze = Rotation.from_rotvec([-down, right, 0])
        return (gaze * Rotation.from_euler("z", self.roll, degrees=True)).as_matrix()


def _square(vectors: Array) -> Array:
    return np.einsum("...i,...i->...", vectors, vectors)[..., None]


def shared_points(fixed: Camera, moving: Camera, margin: float = 0.0) -> Array:
    """Fixed pixels (N, 2), on a grid 64 across, that both cameras see."""
    points = fixed.grid(max(1, fixed.size // 64)).reshape(-1, 2)
    return points[fixed.sees(points, margin) & moving.sees(fixed.carry(points, moving), margin)]
