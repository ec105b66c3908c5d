"""Align retinal images across visits and modalities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fundusreg.errors import InputError as InputError
    from fundusreg.errors import RejectedError as RejectedError
    from fundusreg.geometry import Transform as Transform
    from fundusreg.io.image import Image as Image
    from fundusreg.io.read import read as read
    from fundusreg.io.transforms import load_transform as load_transform
    from fundusreg.registration.disc import segment_disc as segment_disc
    from fundusreg.registration.pipeline import register as register
    from fundusreg.registration.prepare import prepare as prepare
    from fundusreg.registration.result import Registration as Registration
    from fundusreg.registration.result import Verdict as Verdict
    from fundusreg.studies.batch import batch as batch
    from fundusreg.studies.compare import compare as compare
    from fundusreg.studies.comparison.study import compare_study as compare_study
    from fundusreg.studies.mosaic import mosaic as mosaic
    from fundusreg.studies.series import register_series as register_series

# Each name is imported on first use, so that the command starts without NumPy or OpenCV.
_HOMES = {
    "Image": "io.image",
    "InputError": "errors",
    "Registration": "registration.result",
    "RejectedError": "errors",
    "Transform": "geometry",
    "Verdict": "registration.result",
    "batch": "studies.batch",
    "compare": "studies.compare",
    "compare_study": "studies.comparison.study",
    "load_transform": "io.transforms",
    "mosaic": "studies.mosaic",
    "prepare": "registration.prepare",
    "read": "io.read",
    "register": "registration.pipeline",
    "register_series": "studies.series",
    "segment_disc": "registration.disc",
}
__all__ = list(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fundusreg' has no attribute {name!r}")
    return getattr(import_module(f"fundusreg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
