"""Carry points and outlines, whichever corner or centre their format counts from."""

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.geometry import Transform

FARTHEST_PX = 1e7
_TOLERANCE_PX = 0.02  # between a carried outline and the true curve
_PROBES = np.array([0.25, 0.5, 0.75])[:, None]
_MOST_HALVINGS = 10


class Carrier:
    """Takes annotations from a transform's moving image to its fixed image, and counts them.

    `corner=True` is for coordinates whose (0, 0) is the top-left corner of the first pixel.
    """

    def __init__(self, transform: Transform) -> None:
        self._transform = transform
        self.count = 0
        self.outside = 0
        """How many of the `count` points were not in the moving image to begin with."""

    def points(self, points: Array, *, corner: bool = False) -> Array:
        """Carry (N, 2) points, each on its own."""
        if not (np.abs(points) < FARTHEST_PX).all():
            raise InputError("holds a coordinate that is not a number of pixels.")
        self.count += len(points)
        is_outside = (points < -1) | (points > np.add(self._transform.moving_size, 1))
        self.outside += int(is_outside.any(axis=1).sum())
        return self._map(points, corner)

    def outline(self, vertices: Array, *, closed: bool, corner: bool = False) -> Array:
        """Carry (N, 2+) vertices, adding more where the warp bends an edge.

        Columns after x and y, such as a height, are interpolated. A `closed` outline has an edge
        from its last vertex to its first.
        """
        if closed and len(vertices):
            vertices = np.vstack([vertices, vertices[:1]])
        landed = self.points(vertices[:, :2], corner=corner)
        for _ in range(_MOST_HALVINGS if self._transform.matrix is None else 0):
            probes = self._map(_between(vertices[:, :2]), corner)
            off = np.linalg.norm(probes - _between(landed), axis=2).max(axis=1)
            bent = np.flatnonzero(off > _TOLERANCE_PX)
            if not len(bent):
                break
            vertices = np.insert(vertices, bent + 1, (vertices[bent] + vertices[bent + 1]) / 2, 0)
            landed = np.insert(landed, bent + 1, probes[bent, 1], 0)
        return np.c_[landed, vertices[:, 2:]][: -1 if closed else None]

    def _map(self, points: Array, corner: bool) -> Array:
        shift = 0.5 * corner
        return self._transform.to_fixed(points.reshape(-1, 2) - shift).reshape(points.shape) + shift


def ellipse(centre: Array, first_axis: Array, second_axis: Array) -> Array:
    """Vertices of an ellipse from its two half axes; their number is a multiple of four."""
    radius = min(max(np.hypot(*first_axis), np.hypot(*second_axis)), 1e5)
    count = 4 * max(16, int(np.pi / 4 * np.sqrt(2 * radius / _TOLERANCE_PX)) + 1)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return centre + np.cos(angles) * first_axis + np.sin(angles) * second_axis


def _between(vertices: Array) -> Array:
    """(N - 1, 3, 2) points along each edge."""
    return vertices[:-1, None] + _PROBES * np.diff(vertices, axis=0)[:, None]
