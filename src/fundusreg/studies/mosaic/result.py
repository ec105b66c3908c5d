"""What a mosaic returns."""

from dataclasses import dataclass, field

from fundusreg.arrays import Array
from fundusreg.errors import RejectedError
from fundusreg.geometry import Transform
from fundusreg.registration.result import Verdict


@dataclass(frozen=True)
class Seam:
    """An overlap of two fields, which are counted from 0 in the order given."""

    fields: tuple[int, int]
    gap_px: float
    """The mean distance, in the mosaic, between points that match in the pair alone."""
    error_px: float
    """A bound on the mean error in the overlap, in the mosaic: the pair's own, plus the gap."""


@dataclass(frozen=True)
class Mosaic:
    """Fields of one eye as one picture. Lists follow the order in which they were given."""

    verdict: Verdict
    reason: str
    transforms: list[Transform | None]
    """From each field (moving) to the mosaic (fixed). None for one that was left out."""
    seams: list[Seam] = field(default_factory=list)
    conflicts: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of fields whose match the other overlaps contradict."""
    anchor: int | None = None
    """The field whose centre keeps its scale and its way up."""
    pictures: tuple[Array, Array] | None = field(default=None, repr=False)
    """(pixels, coverage), or None if no two fields could be joined."""

    @property
    def pixels(self) -> Array:
        """The blended picture. Raises `RejectedError`, with the reason, if there is none."""
        return self._picture(0)

    @property
    def coverage(self) -> Array:
        """How many fields show each pixel."""
        return self._picture(1)

    @property
    def left_out(self) -> list[int]:
        """The fields that are not in the picture."""
        return [index for index, transform in enumerate(self.transforms) if transform is None]

    def _picture(self, index: int) -> Array:
        if self.pictures is None:
            raise RejectedError(self.reason)
        return self.pictures[index]
