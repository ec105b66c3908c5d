"""The optic disc of an image file or array."""

import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.image import ImageSource
from fundusreg.io.read import read
from fundusreg.networks.disc import find_disc
from fundusreg.networks.model import Weights


def segment_disc(
    source: ImageSource, *, modality: str | None = None, weights: Weights = None
) -> Array:
    """The optic disc as a boolean mask of the image's size. It is empty if no disc is in view.

    `modality` is "colour" (also multicolour) or "angiography" (any grey modality), and by default
    follows from the image. `weights` is a folder written by `fundusreg train`.
    """
    pixels = read(source).pixels
    disc = find_disc(pixels, modality=modality, weights=weights)
    return np.zeros(pixels.shape[:2], bool) if disc is None else disc.mask
