"""The check: do the blocks lie where a fit that never saw them says that they should?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fundusreg.arrays import Array
from fundusreg.registration.blocks import find_peaks
from fundusreg.registration.pair import Comparison

CONFIRMED = 8.5
"""The check's score from which a fit is real. The best pose of two different eyes stays under 7."""
PLAUSIBLE = 6.3
"""The score from which a fit is worth a person's look."""

_AGREE = 1.4  # Level pixels. A block's peak falls this close by chance about 4% of the time.
_MOST_A_BLOCK_COUNTS = 4.0  # Standard deviations, so that no single feature proves a match.
_NEIGHBOURHOOD, _CREDIBLE = 2, 5.0  # Its spread in blocks, and the score from which it matches.


@dataclass(frozen=True)
class Check:
    """Blocks, and the (N, 2) shift that was predicted for each."""

    comparison: Comparison
    expected: Array

    @cached_property
    def standing(self) -> Array:
        """Each block's correlation at its predicted shift, in standard deviations of its window."""
        surfaces = self.comparison.surfaces
        reach = surfaces.shape[1] // 2
        tents = np.maximum(1 - np.abs(np.arange(-reach, reach + 1) - self.expected[..., None]), 0)
        there = np.einsum("ny,nyx,nx->n", tents[:, 1], surfaces, tents[:, 0])
        standing = (there - surfaces.mean(axis=(1, 2))) / (surfaces.std(axis=(1, 2)) + 1e-6)
        return standing.clip(-_MOST_A_BLOCK_COUNTS, _MOST_A_BLOCK_COUNTS)

    @cached_property
    def score(self) -> float:
        """The blocks' weighted standing. A pose drawn at random scores 0 ± 1."""
        trust = self.comparison.trust
        return float(self.standing @ trust / np.sqrt(trust @ trust))

    @cached_property
    def strength(self) -> float:
        """The blocks' mean standing: how alike the images are, however large the overlap."""
        return float(np.average(self.standing, weights=self.comparison.trust))

    @cached_property
    def misses(self) -> Array:
        """(N,) level pixels from each block's best match to its predicted one."""
        return np.hypot(*(find_peaks(self.comparison.surfaces, 1).shifts - self.expected).T)

    @property
    def agrees(self) -> Array:
        """(N,) whether each block matches where it should."""
        return (self.misses < _AGREE) | (self.standing > 2.5)

    @cached_property
    def credence(self) -> Array:
        """(N,) from 0 to 1: whether each block lies in a neighbourhood that matches.

        Elsewhere some blocks match by chance, and would seem to hold a fit that has slipped there.
        """
        comparison = self.comparison
        place = (comparison.points @ (1, 1j)) / (comparison.side * comparison.step * _NEIGHBOURHOOD)
        weights = np.exp(-0.5 * np.abs(place[:, None] - place) ** 2) * comparison.trust
        score = weights @ self.standing / (np.linalg.norm(weights, axis=1) + 1e-9)
        return 0.5 + 0.5 * np.tanh(1.5 * (score - _CREDIBLE))

    @cached_property
    def weakest(self) -> float:
        """The strength of the worst quarter of the overlap, as a share of the strength elsewhere.

        Each quarter gets the benefit of the doubt that its few or faint blocks leave.
        """
        points, trust = self.comparison.points, self.comparison.trust
        place = points - np.average(points, axis=0, weights=trust)
        shares = [1.0]
        for angle in np.arange(8) * np.pi / 4:
            along = place @ (np.cos(angle), np.sin(angle))
            part = along >= np.quantile(along, 0.75)
            if not part.all():
                here, rest = (np.average(self.standing[p], weights=trust[p]) for p in (part, ~part))
                doubt = np.linalg.norm(trust[part]) / trust[part].sum()
                shares.append((here + 1.5 * doubt) / max(rest, 1e-3))
        return float(min(shares))
