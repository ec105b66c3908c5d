"""Overlapping fields of one eye as one picture."""

from fundusreg.studies.mosaic.build import mosaic
from fundusreg.studies.mosaic.result import Mosaic, Seam

__all__ = ["Mosaic", "Seam", "mosaic"]
