"""Transforms and their fitting. Arrays only: this package knows no files."""

from fundusreg.geometry.curved import Curved
from fundusreg.geometry.fit import MODELS, fit_points
from fundusreg.geometry.transform import Chain, Inverse, Linear, Transform

__all__ = ["MODELS", "Chain", "Curved", "Inverse", "Linear", "Transform", "fit_points"]
