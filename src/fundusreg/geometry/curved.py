"""Quadratic and deformable transforms: a matrix plus a smooth, bounded bend."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.geometry.transform import Linear, Transform, as_points
from fundusreg.parallel import each, one_blas_thread

MAX_STRAIN = 0.75
"""The steepest bend allowed. Anything under 1 makes the map one-to-one on the whole plane."""

_FADE = 0.25  # Past its box, the bend levels off within this share of the box's half-size.
_CHUNK = 8192  # Points evaluated at once: the work stays in the cache.
_TOLERANCE_PX = 1e-3  # Newton's last step is this small, so what remains is far smaller.


class Curved(Transform):
    """`to_moving(p) = matrix · (p + half · bend((p - centre) / half))`.

    `bend` is a tensor Chebyshev series on the box [-1, 1]², with `coefficients[k, i, j]`
    weighing `T_i(y) · T_j(x)` in its x (k = 0) or y (k = 1) part. Outside the box it levels
    off, so that far from the evidence the transform is its matrix and a bounded shift.
    """

    def __init__(
        self,
        matrix: ArrayLike,
        coefficients: ArrayLike,
        *,
        centre: ArrayLike,
        half: float,
        fixed_size: Size,
        moving_size: Size,
        model: str = "deformable",
    ) -> None:
        super().__init__(model, fixed_size, moving_size)
        self.base = Linear(matrix, fixed_size=fixed_size, moving_size=moving_size)
        self.coefficients = np.array(coefficients, dtype=np.float64)
        self.centre = as_points(centre).reshape(2)
        self.half = float(half)
        shape = self.coefficients.shape
        if len(shape) != 3 or shape[0] != 2 or not 2 <= shape[1] == shape[2] <= 64:
            raise InputError(f"Coefficients must have shape (2, n, n), n ≤ 64; got {shape}.")
        if not (0 < self.half < np.inf and np.isfinite(self.centre).all()):
            raise InputError("The transform's box must be finite, with a positive size.")
        if not strain(self.coefficients) <= MAX_STRAIN:
            raise InputError("The transform bends so much that it could fold.")

    def to_moving(self, points: ArrayLike) -> Array:
        bent = self._in_box(lambda at: at + _bend(self.coefficients, at)[0], as_points(points))
        return self.base.to_moving(bent)

    def to_fixed(self, points: ArrayLike) -> Array:
        return self._in_box(self._unbend, self.base.to_fixed(points))

    def _in_box(self, move: Callable[[Array], Array], points: Array) -> Array:
        """Points after `move`, which takes and gives (2, N) points in the box's units."""
        flat = ((points - self.centre) / self.half).reshape(-1, 2)

        def move_chunk(start: int) -> None:
            flat[start : start + _CHUNK] = move(flat[start : start + _CHUNK].T.copy()).T

        with one_blas_thread():
            each(move_chunk, range(0, len(flat), _CHUNK))
        return flat.reshape(points.shape) * self.half + self.centre

    def _unbend(self, goal: Array) -> Array:
        """Solve `u + bend(u) = goal` for (2, N) points."""
        at = goal - _bend(self.coefficients, goal)[0]
        active = np.arange(goal.shape[1])
        for turn in range(100):
            bend, along_x, along_y = _bend(self.coefficients, at[:, active], slopes=True)
            step = at[:, active] + bend - goal[:, active]
            if turn < 10:  # Then Newton gives way to plain iteration, which cannot diverge.
                (a, c), (b, d) = along_x, along_y
                a, d = a + 1, d + 1
                step = np.stack([d * step[0] - b * step[1], a * step[1] - c * step[0]])
                step /= a * d - b * c
            at[:, active] -= step
            active = active[np.abs(step).max(axis=0) * self.half > _TOLERANCE_PX]
            if not active.size:
                break
        return at


def series_terms(at: Array, count: int) -> Array:
    """The (count, N) Chebyshev terms of N coordinates, levelled off outside [-1, 1]."""
    inside = np.clip(at, -1, 1)
    terms = np.empty((count, len(at)))
    terms[0], terms[1] = 1, inside
    twice = 2 * inside
    for degree in range(2, count):
        np.multiply(twice, terms[degree - 1], out=terms[degree])
        terms[degree] -= terms[degree - 2]
    if (outside := np.flatnonzero(at != inside)).size:
        # Each term leaves the box along its tangent, whose slope is degree², and flattens.
        reach = _FADE * np.tanh((np.abs(at[outside]) - 1) / _FADE)
        terms[:, outside] *= 1 + np.arange(count)[:, None] ** 2 * reach
    return terms


def _series_slopes(at: Array, terms: Array) -> Array:
    """The derivatives of `series_terms`."""
    count = len(terms)
    slopes = _DERIVATIVE[:count, :count] @ terms
    if (outside := np.flatnonzero(np.abs(at) > 1)).size:
        degree = np.arange(count)[:, None]
        flattening = 1 - np.tanh((np.abs(at[outside]) - 1) / _FADE) ** 2
        slopes[:, outside] = np.sign(terms[:, outside] * at[outside]) * degree**2 * flattening
    return slopes


_DERIVATIVE = np.pad(chebyshev.chebder(np.eye(64)).T, ((0, 0), (0, 1)))


def _bend(coefficients: Array, at: Array, *, slopes: bool = False) -> list[Array]:
    """The (2, N) bend at (2, N) points and, with `slopes`, its derivatives along x and y."""
    count = coefficients.shape[-1]
    x, y = series_terms(at[0], count), series_terms(at[1], count)
    rows = coefficients @ x
    parts = [(rows, y)]
    if slopes:
        parts += [(coefficients @ _series_slopes(at[0], x), y), (rows, _series_slopes(at[1], y))]
    return [np.einsum("kin,in->kn", *part) for part in parts]


def strain(coefficients: Array) -> float:
    """The steepest slope of a bend, in any direction, anywhere on the plane."""
    count = coefficients.shape[-1]
    at = np.r_[-3, -1.25, np.cos(np.linspace(0, np.pi, 3 * count)), 1.25, 3]
    terms = series_terms(at, count)
    slopes = _series_slopes(at, terms)
    (a, c), (b, d) = terms.T @ coefficients @ slopes, slopes.T @ coefficients @ terms
    return float((np.hypot(a + d, c - b) + np.hypot(a - d, c + b)).max() / 2)
