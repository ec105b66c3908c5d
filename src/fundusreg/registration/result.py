"""What a registration returns."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import RejectedError
from fundusreg.geometry import Transform


class Verdict(StrEnum):
    """How far a result can be trusted."""

    ACCEPT = "accept"
    """Evidence that the fit did not use confirms it across the overlap."""
    REVIEW = "review"
    """There is an estimate, and the images cannot confirm it."""
    REJECT = "reject"
    """There is no estimate, or the images contradict it."""


@dataclass(frozen=True)
class Evidence:
    """The square blocks of the overlap on which a result was checked."""

    points: Array = field(default_factory=lambda: np.empty((0, 2)))
    """(N, 2) centres, in fixed pixels."""
    agrees: Array = field(default_factory=lambda: np.empty(0, bool))
    """(N,) whether the two images match there, where the transform says that they should."""
    block_px: float = 0.0
    """A block's side, in fixed pixels."""

    def covers(self, points: Array) -> Array:
        """Whether each of (N, 2) fixed points lies in or beside a block."""
        gaps = np.abs(points[:, None] - self.points).max(axis=2)
        return gaps.min(axis=1, initial=np.inf) < 1.5 * self.block_px


@dataclass(frozen=True)
class Registration:
    """A transform with the verdict on it."""

    verdict: Verdict
    reason: str
    """One sentence that a grader can act on."""
    estimate: Transform | None = None
    """The transform, or None if the pair was rejected."""
    error_px: float = float("inf")
    """A bound on the mean error in the overlap, in fixed pixels. Infinite if there is none."""
    overlap: float = 0.0
    """The share of the smaller field that both images show."""
    method: str = "auto"
    """What proposed the transform: auto, disc, keypoint, landmarks or chain."""
    evidence: Evidence = field(default_factory=Evidence, repr=False)
    previews: tuple[Array, Array] | None = field(default=None, repr=False, compare=False)
    """Small copies of the fixed and the moving image, which a notebook shows."""

    @property
    def transform(self) -> Transform:
        """The transform. Raises `RejectedError`, with the reason, if the pair was rejected."""
        if self.estimate is None:
            raise RejectedError(self.reason)
        return self.estimate

    def _repr_html_(self) -> str:
        from fundusreg.report.notebook import result_html

        return result_html(self, self.previews)
