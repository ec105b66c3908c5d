"""A Bayesian fit of a bend to matched points, only as flexible as they justify.

The bend is a sum of shapes with Gaussian priors: an affine part, the quadratic that a curved
eye gives, and a Gaussian process for lenses and scanners. Where there are no points, the
process returns to zero, so nothing swings outside the overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from fundusreg.arrays import Array
from fundusreg.geometry.curved import MAX_STRAIN, Curved, series_terms, strain
from fundusreg.geometry.transform import Linear, Transform, homogeneous

_TERMS = 16  # Chebyshev terms along each axis.
_SHAPES = {"affine": 3, "quadratic": 6, "deformable": 108}
_NAMED = 8  # The shapes before the process's modes.
_PROCESS = ((0.9, 1.0), (0.4, 0.25), (0.18, 0.07))  # (length, share of the amplitude)


class Prior(NamedTuple):
    """A model, and the standard deviations of its parts in radii of the wider field."""

    model: str
    shear: float = 0.015
    curve: float = 0.003
    """Any quadratic."""
    gaze: float = 0.2
    """The quadratics that a sphere gives when the eye turns by one radius of the field."""
    lens: float = 0.01
    """Radial distortion that the two images do not share."""
    ripple: float = 0.005
    """The Gaussian process."""


@cache
def _shapes() -> Array:
    """The (shapes, terms, terms) series: 1, x, y, x², xy, y², x·r², y·r², the process."""
    shapes = np.zeros((_SHAPES["deformable"], _TERMS, _TERMS))
    for shape, (i, j) in enumerate([(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)]):
        shapes[shape, i, j] = 0.5 if 2 in (i, j) else 1
    shapes[6, 0, 3], shapes[6, 2, 1] = 0.25, 0.5
    shapes[7] = shapes[6].T
    at = np.linspace(-1.1, 1.1, 4 * _TERMS)
    basis, triangle = np.linalg.qr(chebyshev.chebvander(at, _TERMS - 1))
    covariance = np.zeros((_TERMS**2, _TERMS**2))
    for length, share in _PROCESS:
        line = basis.T @ np.exp(-0.5 * ((at[:, None] - at) / length) ** 2) @ basis
        covariance += share**2 * np.kron(line, line)
    variances, modes = np.linalg.eigh(covariance)
    count = len(shapes) - _NAMED
    modes = (modes[:, -count:] * np.sqrt(variances[-count:])).T.reshape(count, _TERMS, _TERMS)
    to_series = np.linalg.inv(triangle)
    shapes[_NAMED:] = to_series @ modes @ to_series.T
    return shapes


@dataclass(frozen=True)
class Box:
    """The square of the fixed image that may bend, and the matrix that the bend departs from."""

    base: Linear
    centre: Array
    half: float
    radius: float
    """That of the wider field, in fixed pixels."""
    baseline: Array
    """From one field's centre to the other's, in fixed pixels."""

    def precision(self, prior: Prior) -> Array:
        """A prior's precision for weights that are ordered (shape, axis)."""
        count, share = _SHAPES[prior.model], self.half / self.radius
        dx, dy = self.baseline / self.radius
        deviations = np.r_[
            1,
            [prior.shear] * 2,
            [prior.curve * share] * 3,
            [0.1 * prior.lens * share**2] * 2,
            [prior.ripple * share] * count,
        ]
        # Shapes that come together: (shape, axis, weight), and their joint deviation.
        joint = [
            ([(1, 0, 1), (2, 1, 1)], 1.0),  # scale
            ([(1, 1, 1), (2, 0, -1)], 1.0),  # rotation
            ([(3, 0, dx), (4, 0, dy), (4, 1, dx), (5, 1, dy)], prior.gaze * share),  # perspective
            ([(3, 0, dx), (5, 0, dx), (3, 1, dy), (5, 1, dy)], prior.gaze * share / 2),  # bowing
            ([(6, 0, 1), (7, 1, 1)], prior.lens * share**2),
        ]
        covariance = np.diag(np.repeat(deviations[:_NAMED] ** 2, 2))
        for parts, deviation in joint:
            direction = np.zeros(2 * _NAMED)
            for shape, axis, weight in parts:
                direction[2 * shape + axis] = weight * deviation
            covariance += np.outer(direction, direction)
        precision = np.diag(np.repeat(deviations[:count] ** -2.0, 2))
        n = 2 * min(count, _NAMED)
        precision[:n, :n] = np.linalg.inv(covariance[:n, :n])
        return precision

    def design(self, points: Array, count: int) -> Array:
        """The (N, count) values of the first shapes at fixed points."""
        x, y = (series_terms(at, _TERMS) for at in ((points - self.centre) / self.half).T)
        terms = (y[:, None] * x).reshape(_TERMS**2, -1)
        return terms.T @ _shapes()[:count].reshape(count, -1).T

    def transform(self, weights: Array, model: str) -> Transform:
        """The transform that (shapes, 2) weights stand for."""
        affine = np.eye(2) + weights[1:3].T
        shift = self.half * weights[0] + self.centre - affine @ self.centre
        matrix = self.base.matrix @ homogeneous(np.c_[affine, shift])
        fixed_size, moving_size = self.base.fixed_size, self.base.moving_size
        if model == "affine":
            return Linear(matrix, fixed_size=fixed_size, moving_size=moving_size)
        terms = 3 if model == "quadratic" else _TERMS
        bend = np.linalg.solve(affine, weights[3:].T)
        series = np.tensordot(bend, _shapes()[3 : len(weights), :terms, :terms], 1)
        # A bend that could fold is flattened; whoever checks the fit then sees it miss.
        series *= min(1.0, 0.99 * MAX_STRAIN / max(strain(series), 1e-9))
        return Curved(
            matrix,
            series,
            centre=self.centre,
            half=self.half,
            fixed_size=fixed_size,
            moving_size=moving_size,
            model=model,
        )


class Regression:
    """Matched points, ready to be fitted under changing weights and priors.

    Residuals are (N, 2), in fixed pixels. `information` is (N, 2, 2): the inverse covariance
    of each match in those pixels, so that a straight vessel constrains only its normal.
    """

    def __init__(self, box: Box, fixed: Array, priors: Sequence[Prior]) -> None:
        self.box, self.priors = box, priors
        self._design = box.design(fixed, max(_SHAPES[prior.model] for prior in priors))
        self._fixed = fixed
        self._precisions = {prior: box.precision(prior) for prior in priors}
        self.prior = priors[0]

    def fit(self, moving: Array, information: Array, *, choose: bool = True) -> Array:
        """Fit under the prior with the best marginal likelihood, and return the residuals."""
        self._shifts = (self.box.base.to_fixed(moving) - self._fixed) / self.box.half
        self._information = information * self.box.half**2
        normal, pull = self._equations(slice(None))
        best = -np.inf
        for prior in self.priors if choose else [self.prior]:
            precision = self._precisions[prior]
            n = len(precision)
            posterior = normal[:n, :n] + precision
            weights = np.linalg.solve(posterior, pull[:n])
            likelihood = 0.0
            if choose:
                volume = 2 * np.log(np.linalg.cholesky(posterior).diagonal()).sum()
                prior_volume = np.linalg.slogdet(precision[: 2 * _NAMED, : 2 * _NAMED])[1]
                prior_volume += np.log(precision.diagonal()[2 * _NAMED :]).sum()
                likelihood = weights @ pull[:n] - volume + prior_volume
            if likelihood > best:
                best, self.prior = likelihood, prior
                self._posterior, self._pull, self._weights = posterior, pull[:n], weights
        return self._residuals(self._weights, slice(None))

    @property
    def transform(self) -> Transform:
        """The last fit."""
        return self.box.transform(self._weights.reshape(-1, 2), self.prior.model)

    def held_out(self, folds: Array) -> Array:
        """Each point's residual from the fit that leaves out its whole fold."""
        residuals = np.empty_like(self._shifts)
        n = len(self._pull)
        for fold in np.unique(folds):
            rows = folds == fold
            normal, pull = self._equations(rows)
            weights = np.linalg.solve(self._posterior - normal[:n, :n], self._pull - pull[:n])
            residuals[rows] = self._residuals(weights, rows)
        return residuals

    def uncertainty(self, points: Array, prior: Prior, credence: Array) -> Array:
        """How far the fit may be from the truth at fixed points, if `prior` describes that.

        This is the root mean square distance, in pixels. It grows away from the matches, and
        counts whatever bend `prior` allows and the fitted model leaves out. Each match counts
        by its `credence`, from 0 to 1.
        """
        precision = self.box.precision(prior)
        design = self.box.design(points, len(precision) // 2)
        n = len(precision)
        normal, pull = self._equations(slice(None), credence[:, None, None])
        covariance = np.linalg.inv(normal[:n, :n] + precision)
        gap = covariance @ pull[:n]
        gap[: len(self._weights)] -= self._weights
        variance = ((design @ (covariance[::2, ::2] + covariance[1::2, 1::2])) * design).sum(1)
        return self.box.half * np.sqrt(variance + ((design @ gap.reshape(-1, 2)) ** 2).sum(1))

    def _equations(self, rows: Array | slice, share: Array | float = 1) -> tuple[Array, Array]:
        design, information = self._design[rows], self._information[rows] * share
        normal = np.empty((2 * design.shape[1],) * 2)
        for i, j in (0, 0), (0, 1), (1, 1):
            normal[i::2, j::2] = normal[j::2, i::2] = (design.T * information[:, i, j]) @ design
        return normal, (design.T @ np.einsum("nij,nj->ni", information, self._shifts[rows])).ravel()

    def _residuals(self, weights: Array, rows: Array | slice) -> Array:
        fitted = self._design[rows, : len(weights) // 2] @ weights.reshape(-1, 2)
        return (self._shifts[rows] - fitted) * self.box.half
