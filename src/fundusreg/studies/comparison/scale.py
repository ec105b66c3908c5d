"""How large a pixel of the fixed image is on the retina, and how that is known."""

from dataclasses import dataclass

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.geometry import Transform
from fundusreg.registration.prepare import Prepared
from fundusreg.studies.comparison.settings import Settings

_PRINCIPAL_POINT_MM = 1.82  # Bennett et al. 1994: magnification goes as the axial length less this.
_FIELD_MM = (1, 60)  # A header whose scale makes the field smaller or larger holds a placeholder.


@dataclass(frozen=True)
class Scale:
    """The (x, y) size of a fixed pixel, in `unit`: mm, or px where no scale is known."""

    spacing: tuple[float, float] = (1.0, 1.0)
    unit: str = "px"
    source: str = "no scale is known"

    @property
    def nominal(self) -> bool:
        """Whether these are a device's millimetres, which assume an eye of normal length."""
        return self.source.startswith("nominal")

    @property
    def pixel_area(self) -> float:
        """In square units."""
        return self.spacing[0] * self.spacing[1]


def check_scale(fixed: Prepared, moving: Prepared, settings: Settings) -> None:
    """Refuse settings that need millimetres where there are none."""
    if settings.spacing_mm or _stated(fixed) or _stated(moving):
        return
    for name in ("axial_length", "tolerance_mm", "fovea"):
        if getattr(settings, name) is not None:
            raise InputError(
                f"{name} needs a scale, and neither image states one. "
                "Give spacing_mm, the size of a fixed pixel in millimetres."
            )


def find_scale(
    fixed: Prepared, moving: Prepared, transform: Transform, shared: Array, settings: Settings
) -> Scale:
    """The given scale, else the fixed image's, else the moving one's at (N, 2) `shared` points."""
    if settings.spacing_mm:
        spacing, source = np.full(2, settings.spacing_mm), "as given"
    elif _stated(fixed):
        spacing, source = np.array(fixed.spacing_mm), _origin(fixed, "fixed")
    elif _stated(moving):
        steps = transform.jacobian(shared) * np.array(moving.spacing_mm)[:, None]
        spacing = np.median(np.linalg.norm(steps, axis=1), axis=0)
        source = f"{_origin(moving, 'moving')}, carried through the alignment"
    else:
        return Scale()
    if settings.axial_length is None:
        source = f"nominal, {source}"
    else:
        eye, device = settings.axial_length, settings.device_axial_length
        spacing = spacing * (eye - _PRINCIPAL_POINT_MM) / (device - _PRINCIPAL_POINT_MM)
        source += f", corrected from an axial length of {device:g} to {eye:g} mm (Bennett)"
    return Scale((float(spacing[0]), float(spacing[1])), "mm", source)


def _stated(image: Prepared) -> bool:
    spacing = image.spacing_mm
    return spacing is not None and _FIELD_MM[0] < spacing[0] * image.diameter < _FIELD_MM[1]


def _origin(image: Prepared, side: str) -> str:
    return f"from the {side} image's {image.working.scale_source or 'spacing_mm'}"
