"""Refinement: from a rough guess to a fraction of a pixel, by robust fits to block matches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Transform
from fundusreg.geometry.regression import Prior, Regression
from fundusreg.registration.blocks import Peaks, find_peaks, invert
from fundusreg.registration.describe import Describe, detail
from fundusreg.registration.pair import Comparison, Pair

P = dict(ew=1.5, samp=10, nu=8.0, pull=0.008, fl=0.71, fs=20, fw=0.25)
STIFF = (Prior("quadratic"), Prior("quadratic", shear=0.05, curve=0.015))
SUPPLE = tuple(Prior("deformable", ripple=ripple) for ripple in (0.002, 0.0004, 0.01))
FEWEST_BLOCKS = 6


@dataclass(frozen=True)
class Fit:
    """A transform, with the matches that it was fitted to."""

    comparison: Comparison
    peaks: Peaks
    regression: Regression
    residuals: Array
    """(N, 2), in pixels of the level."""

    @cached_property
    def transform(self) -> Transform:
        return self.regression.transform

    @property
    def moved(self) -> float:
        """How far most blocks moved from where they were compared, in pixels of the level."""
        return float(np.quantile(np.hypot(*(self.peaks.shifts - self.residuals).T), 0.95))

    @cached_property
    def held_out(self) -> Array:
        """The (N, 2) shift that each block gets from a fit to other blocks alone."""
        comparison = self.comparison
        tiles = (comparison.points - comparison.points.min(axis=0)) / comparison.step + 0.5
        x, y = (tiles // comparison.side).astype(int).T
        return self.peaks.shifts - self.regression.held_out(x % 2 + 2 * (y % 2)) / comparison.step


def fit_matches(
    pair: Pair, comparison: Comparison, priors: Sequence[Prior], scales: Sequence[float]
) -> Fit | None:
    """Fit by reweighted least squares, trusting matches within a shrinking scale of the fit."""
    if len(comparison.points) < FEWEST_BLOCKS:
        return None
    samples = comparison.side**2 / P["samp"]
    trust = (comparison.weights / comparison.weights.mean()) ** P["ew"]
    expected = np.zeros_like(comparison.points)
    regression = Regression(pair.box, comparison.points, priors)
    for turn, scale in enumerate(scales):
        peaks = find_peaks(comparison.surfaces, samples, expected, P["pull"] / max(scale, 1) ** 2)
        # Each match is taken to be at least `scale` uncertain, in every direction.
        information = invert(invert(peaks.information + 1e-6 * np.eye(2)) + scale**2 * np.eye(2))
        miss = peaks.shifts - expected
        distance = np.einsum("ni,nij,nj->n", miss, information, miss)
        information *= (trust / (1 + distance / P["nu"]) ** 2)[:, None, None]
        residuals = regression.fit(
            comparison.partners(peaks.shifts),
            information / comparison.step**2,
            choose=turn == len(scales) - 2,
        )
        residuals /= comparison.step
        expected = peaks.shifts - residuals
    return Fit(comparison, peaks, regression, residuals)


def rough(pair: Pair, start: Transform, describe: Describe) -> Fit | None:
    """One round at half the usual resolution, which tolerates a guess that is 3% off."""
    comparison = pair.compare(start, 2 * pair.step, side=20, reach=6, most=140, describe=describe)
    return fit_matches(pair, comparison, STIFF, (3, 1.5, 0.8, 0.4))


def settle(pair: Pair, start: Transform, describe: Describe) -> Fit | None:
    """One round at the resolution where results are judged."""
    comparison = pair.compare(start, 1.41 * pair.step, side=18, reach=6, describe=describe)
    return fit_matches(pair, comparison, SUPPLE, (1.5, 0.6, 0.2))


def dense(pair: Pair, start: Transform, describe: Describe) -> Fit | None:
    comparison = pair.compare(
        start, 1.41 * pair.step, side=20, reach=3, most=250, describe=describe
    )
    return fit_matches(pair, comparison, SUPPLE, (1, 0.4, 0.15))


def polish(pair: Pair, start: Transform) -> Fit | None:
    """A last, small correction on the images' own fine detail."""
    step = max(pair.step * P["fl"], pair.finest)
    comparison = pair.compare(start, step, side=P["fs"], reach=3, describe=detail)
    comparison = replace(comparison, weights=comparison.weights ** P["fw"])
    return fit_matches(pair, comparison, SUPPLE, (1, 0.3, 0.1))
