"""How a lesion changed from the fixed visit to the moving one, in all and by ETDRS sector."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry.resample import grid
from fundusreg.io.image import Laterality
from fundusreg.studies.comparison.scale import Scale
from fundusreg.studies.comparison.shared import Lesions, SharedField

RINGS_MM = (0.5, 1.5, 3.0)
"""The radii of the ETDRS grid's circles."""
_QUADRANTS = ("superior", "nasal", "inferior", "temporal")
SECTORS = ("central", *(f"{r}_{q}" for r in ("inner", "outer") for q in _QUADRANTS), "beyond")


@dataclass(frozen=True)
class Etdrs:
    """The ETDRS grid on an upright fixed image. A right eye's nasal side is the image's right."""

    fovea: tuple[float, float]
    laterality: Laterality
    spacing_mm: tuple[float, float]

    def sector_of(self, points: Array) -> Array:
        """The index in `SECTORS` of each of (N, 2) fixed points."""
        right, down = ((points - self.fovea) * self.spacing_mm).T
        nasal = right if self.laterality == Laterality.RIGHT else -right
        quadrant = np.floor(np.arctan2(nasal, -down) / (np.pi / 2) + 0.5).astype(int) % 4
        ring = np.searchsorted(RINGS_MM, np.hypot(right, down))
        return np.choose(ring, [0, 1 + quadrant, 5 + quadrant, len(SECTORS) - 1])

    def areas(self, mask: Array) -> Array:
        """A mask's area in each sector, in mm²."""
        counts = np.bincount(self.sector_of(np.argwhere(mask)[:, ::-1]), minlength=len(SECTORS))
        return counts * np.prod(self.spacing_mm)

    def coverage(self, field: SharedField) -> list[float | None]:
        """The share of each sector that both images show. `beyond` has none."""
        axis = np.linspace(-RINGS_MM[-1], RINGS_MM[-1], 200)
        points = grid(axis, axis).reshape(-1, 2) / self.spacing_mm + self.fovea
        sectors = self.sector_of(points)
        return [*(np.bincount(sectors, field.shows(points)) / np.bincount(sectors))[:-1], None]


@dataclass(frozen=True)
class Sector:
    """The lesion's area in one ETDRS sector at each visit, in mm²."""

    name: str
    fixed_area: float
    moving_area: float
    shown: float | None
    """The share of the sector that both images show."""


@dataclass(frozen=True)
class Growth:
    """Areas are in the scale's unit, squared. The fixed image is the earlier visit."""

    fixed_area: float
    moving_area: float
    gained_area: float
    """What is lesion in the moving image only."""
    years: float | None
    etdrs: Etdrs | None
    sectors: list[Sector]

    @property
    def growth(self) -> float:
        """The moving area less the fixed one."""
        return self.moving_area - self.fixed_area

    @property
    def sqrt_growth(self) -> float:
        """The growth of the area's square root, which depends less on the size at the start."""
        return sqrt(self.moving_area) - sqrt(self.fixed_area)

    def figures(self, unit: str) -> dict[str, float | None]:
        """The CSV's columns."""
        figures = {
            f"fixed_area_{unit}2": self.fixed_area,
            f"moving_area_{unit}2": self.moving_area,
            f"fixed_sqrt_area_{unit}": sqrt(self.fixed_area),
            f"moving_sqrt_area_{unit}": sqrt(self.moving_area),
            f"growth_{unit}2": self.growth,
            "growth_percent": 100 * self.growth / self.fixed_area if self.fixed_area else None,
            f"sqrt_growth_{unit}": self.sqrt_growth,
            f"gained_{unit}2": self.gained_area,
            f"lost_{unit}2": max(0.0, self.gained_area - self.growth),
        }
        if self.years:
            figures[f"growth_{unit}2_per_year"] = self.growth / self.years
            figures[f"sqrt_growth_{unit}_per_year"] = self.sqrt_growth / self.years
        return figures


def measure_growth(
    field: SharedField, lesions: Lesions, scale: Scale, years: float | None, etdrs: Etdrs | None
) -> Growth:
    """Measure both masks in the fixed frame."""
    masks = lesions.fixed, lesions.moving, lesions.moving > lesions.fixed
    fixed, moving, gained = (float(np.count_nonzero(mask)) * scale.pixel_area for mask in masks)
    sectors = []
    if etdrs:
        areas = (etdrs.areas(mask).tolist() for mask in masks[:2])
        sectors = list(map(Sector, SECTORS, *areas, etdrs.coverage(field)))
    return Growth(fixed, moving, gained, years, etdrs, sectors)
