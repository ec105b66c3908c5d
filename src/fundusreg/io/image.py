"""An image, with what its file says about the eye and the scale."""

import math
from dataclasses import dataclass
from enum import StrEnum
from os import PathLike
from typing import TypeAlias

from fundusreg.arrays import Array, Size, size_of
from fundusreg.errors import InputError

MAX_PIXELS = 150_000_000


class Laterality(StrEnum):
    """Which eye an image shows."""

    LEFT = "L"
    RIGHT = "R"

    @classmethod
    def parse(cls, text: object) -> "Laterality | None":
        """The eye that L, OS, left, R, OD or right names, or None for anything else."""
        word = str(text).strip().upper()
        if word in ("L", "OS", "LEFT"):
            return cls.LEFT
        return cls.RIGHT if word in ("R", "OD", "RIGHT") else None


@dataclass(frozen=True, eq=False)
class Image:
    """An upright image. It holds nothing from a header that could identify a patient."""

    pixels: Array
    """Grey (H, W) or RGB (H, W, 3), in the bit depth of the file."""
    spacing_mm: tuple[float, float] | None = None
    """The (x, y) size of a pixel on the retina."""
    laterality: Laterality | None = None
    scale_source: str | None = None
    """Where `spacing_mm` came from, such as "DICOM PixelSpacing"."""

    @property
    def size(self) -> Size:
        """(width, height) in pixels."""
        return size_of(self.pixels)


ImageSource: TypeAlias = str | PathLike[str] | Array | Image


def valid_spacing(x: float, y: float) -> tuple[float, float] | None:
    """(x, y), or None where a header holds a placeholder such as zero."""
    return (float(x), float(y)) if 0 < x < math.inf and 0 < y < math.inf else None


def check_size(width: int, height: int) -> None:
    """Refuse an image that is empty or over the limit. Readers call this before they decode."""
    if width < 1 or height < 1:
        raise InputError(f"has no pixels (its size is {width} × {height}).")
    if width * height > MAX_PIXELS:
        raise InputError(
            f"is {width} × {height} px, over the limit of {MAX_PIXELS // 10**6} megapixels."
        )


def choose_frame(frame: int | None, count: int, names: list[str] | None = None) -> int:
    """The index of the frame to read among `count`, or an error that lists them."""
    if frame is None and count == 1:
        return 0
    if frame is not None and 0 <= frame < count:
        return frame
    if count == 1:
        raise InputError(f"has no frame {frame}: it holds one image, frame 0.")
    listed = f"0 to {count - 1}"
    if names and len(set(names)) > 1:
        listed = "; ".join(f"{index}: {name}" for index, name in enumerate(names))
    missing = "" if frame is None else f"has no frame {frame}. It "
    raise InputError(f"{missing}holds {count} frames ({listed}). Choose one with the frame option.")
