"""What a series returns. Images are counted from 0, in the order given."""

from dataclasses import dataclass

from fundusreg.geometry import Transform
from fundusreg.registration.result import Registration, Verdict


@dataclass(frozen=True)
class Loop:
    """Two images, registered to each other as well as to the reference."""

    images: tuple[int, int]
    gap_px: float
    """The mean distance between where the two ways land, in the reference's pixels."""
    closed: bool
    """Whether the error bounds along the loop explain the gap."""


@dataclass(frozen=True)
class Series:
    """Each image's registration, as the moving image, to the reference."""

    reference: int
    results: list[Registration]
    paths: list[tuple[int, ...]]
    """For each image, the images from it to the reference, both included. Empty if rejected."""
    loops: list[Loop]

    @property
    def transforms(self) -> list[Transform | None]:
        """The accepted transforms, with None for each image that is left out."""
        return [r.estimate if r.verdict == Verdict.ACCEPT else None for r in self.results]

    @property
    def left_out(self) -> list[int]:
        """The images that were rejected, or that wait for a person to confirm them."""
        return [index for index, transform in enumerate(self.transforms) if transform is None]
