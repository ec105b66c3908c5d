"""Refinement: from a rough guess to a fraction of a pixel, by robust fits to block matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Transform
from fundusreg.geometry.regression import Prior, Regression
from fundusreg.registration.blocks import find_peaks, invert
from fundusreg.registration.check import CONFIRMED, PLAUSIBLE, Check
from fundusreg.registration.describe import Describe, borders, detail, edges, vessels
from fundusreg.registration.pair import Comparison, Pair
from fundusreg.registration.prepare import Prepared

STIFF = (Prior("quadratic"), Prior("quadratic", shear=0.05, curve=0.015))
SUPPLE = (*(Prior("deformable", ripple=ripple) for ripple in (0.002, 0.0004, 0.01)), *STIFF)
_FINE = (*(Prior("deformable", ripple=ripple) for ripple in (0.003, 0.0004, 0.001, 0.015)), *STIFF)

_FEWEST_BLOCKS = 6
_PIXELS_A_SAMPLE = 10  # The area over which a description's noise is alike.
_PULL = 0.008  # Correlation that a peak must gain for each squared pixel away from the fit.
_CLEAR = 1.8  # The check's strength from which fine detail is more signal than noise.
_ROOMY = 80**2  # Level pixels of overlap.
_WORTH_FOLLOWING = 6.0  # The least rough score that can still turn out to be a match.


@dataclass(frozen=True)
class Fit:
    """A transform, with the matches that it was fitted to."""

    pair: Pair
    comparison: Comparison
    regression: Regression
    shifts: Array
    """(N, 2) where each block matched, in pixels of the level."""
    fitted: Array
    """(N, 2) where the fit puts it."""

    @cached_property
    def transform(self) -> Transform:
        return self.regression.transform

    @property
    def moved(self) -> float:
        """How far the fit took the blocks from where they were compared, in level pixels."""
        return float(np.quantile(np.hypot(*self.fitted.T), 0.95))

    @cached_property
    def check(self) -> Check:
        """Each block against a fit that left out it and a quarter of the others."""
        comparison = self.comparison
        tiles = (comparison.points - comparison.points.min(axis=0)) / comparison.step + 0.5
        x, y = (tiles // comparison.side).astype(int).T
        residuals = self.regression.held_out(x % 2 + 2 * (y % 2)) / comparison.step
        return Check(comparison, self.shifts - residuals)


def fit_matches(
    pair: Pair,
    comparison: Comparison,
    priors: Sequence[Prior],
    scales: Sequence[float],
    *,
    trust: Array | None = None,
    tolerance: float = 8,
) -> Fit | None:
    """Fit by reweighted least squares, trusting matches within a shrinking scale of the fit.

    `trust` weighs the blocks. A match that misses by `tolerance` variances counts a quarter.
    """
    if len(comparison.points) < _FEWEST_BLOCKS:
        return None
    samples = comparison.side**2 / _PIXELS_A_SAMPLE
    trust = comparison.trust**1.5 if trust is None else trust
    trust = trust / trust.mean()
    fitted = np.zeros_like(comparison.points)
    regression = Regression(pair.box, comparison.points, priors)
    for turn, scale in enumerate(scales):
        peaks = find_peaks(comparison.surfaces, samples, fitted, _PULL / max(scale, 1) ** 2)
        # Each match is taken to be at least `scale` uncertain, in every direction.
        information = invert(invert(peaks.information + 1e-6 * np.eye(2)) + scale**2 * np.eye(2))
        miss = peaks.shifts - fitted
        distance = np.einsum("ni,nij,nj->n", miss, information, miss)
        information *= (trust / (1 + distance / tolerance) ** 2)[:, None, None]
        residuals = regression.fit(
            comparison.partners(peaks.shifts),
            information / comparison.step**2,
            choose=turn == len(scales) - 2,
        )
        fitted = peaks.shifts - residuals / comparison.step
    return Fit(pair, comparison, regression, peaks.shifts, fitted)


def follow(
    fixed: Prepared, moving: Prepared, guess: Transform, describe: Describe = vessels
) -> Fit | None:
    """Refine a guess that is up to about 4% of the field off, as far as it can be judged."""
    pair = Pair(fixed, moving, guess)
    # Coarse levels see through blur and noise, but leave a small overlap too few blocks.
    roomy = pair.shared_area / (2.83 * pair.step) ** 2 > _ROOMY
    coarseness, side = (2.83, 16) if roomy else (2, 20)
    start = guess
    for turn in range(4):
        comparison = pair.compare(
            start, coarseness, side=side, reach=6, most=140, describe=describe
        )
        fit = fit_matches(pair, comparison, STIFF, (3, 1.5, 0.8, 0.4))
        if not fit or fit.check.score < _WORTH_FOLLOWING + 1.5 * turn:
            return None
        start = fit.transform
        if fit.moved < 2 or fit.check.strength > 2.5:
            break
    fit = _settle(pair, start, 1.41, describe)
    if roomy and fit and PLAUSIBLE / 2 < fit.check.score < 1.2 * CONFIRMED:
        blurred = _settle(pair, start, 2, describe)
        if blurred and blurred.check.score > fit.check.score:
            return blurred
    return fit


def refine(fixed: Prepared, moving: Prepared, start: Transform, passes: int = 2) -> Fit | None:
    """Refine a start that came from elsewhere: on vessels, and on a second pass on edges."""
    best = None
    for describe in (vessels, edges)[:passes]:
        fit = follow(fixed, moving, start, describe)
        if fit and (not best or fit.check.score > best.check.score):
            best = fit
        if best and best.check.score >= CONFIRMED:
            break
    return best


def _settle(pair: Pair, start: Transform, coarseness: float, describe: Describe) -> Fit | None:
    """Fit to blocks that do not overlap, in windows wide enough to tell a match from chance."""
    for _ in range(3):
        comparison = pair.compare(start, coarseness, side=18, reach=6, describe=describe)
        fit = fit_matches(pair, comparison, SUPPLE, (1.5, 0.6, 0.2))
        if not fit or fit.moved < 2 or fit.check.score < PLAUSIBLE:
            break
        start = fit.transform
    return fit


def polish(fit: Fit) -> Fit:
    """A last, small correction: on fine detail where the images are clear, else on more blocks."""
    pair, start, describe = fit.pair, fit.transform, fit.comparison.describe
    scales: tuple[float, ...]
    if fit.check.strength > _CLEAR and describe is vessels:
        comparison = pair.compare(start, 0.71, side=18, reach=3, describe=detail)
        priors, scales, emphasis, tolerance = _FINE, (1.5, 0.5, 0.15, 0.15), 0.2, 40
    else:
        coarseness = fit.comparison.step / pair.step
        comparison = pair.compare(start, coarseness, side=20, reach=3, most=250, describe=describe)
        priors, scales, emphasis, tolerance = SUPPLE, (1, 0.4, 0.15), 1.5, 8
    if len(comparison.points) < _FEWEST_BLOCKS:
        return fit
    trust = comparison.trust**emphasis
    if describe is vessels:
        trust *= _away_from_lesions(pair, comparison.points)
    return fit_matches(pair, comparison, priors, scales, trust=trust, tolerance=tolerance) or fit


def _away_from_lesions(pair: Pair, points: Array) -> Array:
    """Weights that fall to 0 at lesions' borders. Following those would absorb their growth."""
    level = pair.fixed.level(2 * pair.step)
    steps = level.described(borders)[..., 0]
    x, y = np.rint(level.from_image(points)).astype(int).T
    steps = steps[y.clip(0, steps.shape[0] - 1), x.clip(0, steps.shape[1] - 1)]
    return 1 / (1 + (steps / (4 * np.median(steps) + 1e-9)) ** 4)
