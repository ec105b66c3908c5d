"""The check: do blocks that the fit did not use lie where it says, all across the overlap?"""

from dataclasses import dataclass

import numpy as np

from fundusreg.arrays import Array
from fundusreg.registration.blocks import find_peaks
from fundusreg.registration.pair import Comparison

_AGREE = 1.25  # Level pixels.
_CHANCE = 0.04


@dataclass(frozen=True)
class Check:
    comparison: Comparison
    agrees: Array
    misses: Array
    heights: Array

    @property
    def score(self) -> float:
        count = len(self.agrees)
        return float((self.agrees.sum() - _CHANCE * count) / np.sqrt(count + 10))


def check(comparison: Comparison, expected: Array) -> Check:
    peaks = find_peaks(comparison.surfaces, 1)
    misses = np.hypot(*(peaks.shifts - expected).T)
    return Check(comparison, misses < _AGREE, misses, peaks.heights)
