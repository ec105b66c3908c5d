"""The check: do blocks that the fit did not use lie where it says, all across the overlap?"""

from dataclasses import dataclass

import numpy as np

from fundusreg.arrays import Array
from fundusreg.registration.blocks import find_peaks
from fundusreg.registration.pair import Comparison


@dataclass(frozen=True)
class Check:
    comparison: Comparison
    agrees: Array
    misses: Array
    score: float
    share: float
    level: float


def check(comparison: Comparison, expected: Array) -> Check:
    surfaces, weights = comparison.surfaces, comparison.weights
    reach = surfaces.shape[1] // 2
    tents = np.maximum(1 - np.abs(np.arange(-reach, reach + 1) - expected[..., None]), 0)
    there = np.einsum("ny,nyx,nx->n", tents[:, 1], surfaces, tents[:, 0])
    z = (there - surfaces.mean(axis=(1, 2))) / (surfaces.std(axis=(1, 2)) + 1e-6)
    score = z.clip(-4, 4) @ weights / np.sqrt(weights @ weights + 1e-30)
    peaks = find_peaks(surfaces, 1)
    misses = np.hypot(*(peaks.shifts - expected).T)
    agrees = misses < 1.4
    w2 = weights**2
    return Check(
        comparison,
        agrees,
        misses,
        float(score),
        float(agrees @ w2 / w2.sum()),
        float(there @ weights / weights.sum()),
    )
