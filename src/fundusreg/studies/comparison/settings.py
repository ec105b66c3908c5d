"""What a comparison is asked to measure."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from fundusreg.errors import InputError
from fundusreg.io.image import Laterality

_RANGES = {
    "tolerance": (0, math.inf, "a positive number of pixels"),
    "tolerance_mm": (0, 5, "in millimetres, above 0 and up to 5"),
    "spacing_mm": (0, 0.2, "in millimetres a pixel, such as 0.0115"),
    "axial_length": (14, 42, "in millimetres, from 14 to 42"),
    "device_axial_length": (14, 42, "in millimetres, from 14 to 42"),
    "years": (0, 100, "in years, above 0 and up to 100"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of `compare` that shape its measures. docs/compare.md describes each."""

    between: str | None = None
    tolerance: float | None = None
    tolerance_mm: float | None = None
    spacing_mm: float | None = None
    axial_length: float | None = None
    device_axial_length: float = 24.0
    fovea: tuple[float, float] | None = None
    laterality: str | None = None
    years: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high, wanted) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (low < value <= high and math.isfinite(value)):
                raise InputError(f"{name} is {value}, but it must be {wanted}.")
        if self.between not in (None, "modalities", "visits"):
            raise InputError(f"between is {self.between!r}, but it must be modalities or visits.")
        if self.tolerance and self.tolerance_mm:
            raise InputError("Give the tolerance in pixels or in millimetres, not in both.")
        if self.laterality and not Laterality.parse(self.laterality):
            raise InputError(f"laterality is {self.laterality!r}, but it must be OD, OS, R or L.")
        if self.between == "modalities" and self._needs_visits:
            raise InputError("A fovea and an interval in years apply only between visits.")

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """The settings among other keywords."""
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})

    def mode(self, *, masks: bool) -> str:
        """`modalities` or `visits`, as stated or as the other settings imply."""
        if not masks and (self.between == "modalities" or self._needs_visits):
            raise InputError("Agreement, growth and ETDRS sectors need a lesion mask on each side.")
        return self.between or ("visits" if self._needs_visits or not masks else "modalities")

    @property
    def _needs_visits(self) -> bool:
        return self.fovea is not None or self.years is not None
