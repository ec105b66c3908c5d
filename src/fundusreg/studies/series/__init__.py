"""All images of one eye, in the frame of one of them."""

from fundusreg.studies.series.build import register_series
from fundusreg.studies.series.result import Loop, Series

__all__ = ["Loop", "Series", "register_series"]
