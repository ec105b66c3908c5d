"""The optic disc of one image, by the U-Net for its modality."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusreg.arrays import Array, Size, size_of
from fundusreg.errors import InputError
from fundusreg.geometry.transform import apply_matrix
from fundusreg.networks import inputs
from fundusreg.networks.model import Model, Weights, load

MODALITIES = ("colour", "angiography")
"""`colour` includes multicolour. `angiography` stands for every grey modality."""

_FOUND = 0.8  # the least confidence that counts as a disc
_CLOSE_UP = 3.2  # half the side of the second look, in disc radii
_FLIPS = ((), (-1,), (-2,), (-1, -2))


@dataclass(frozen=True, eq=False)
class Disc:
    """An optic disc, in the pixels of the image that it was found in."""

    mask: Array
    """Boolean, of the image's size."""
    centre: tuple[float, float]
    """The mask's centroid, (x, y)."""
    confidence: float
    """The network's mean probability over the mask, from 0 to 1."""
    modality: str
    """Which of `MODALITIES` found it."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """One blob of a U-Net's probabilities, and the window that they cover."""

    probability: Array
    window: Array
    confidence: float

    def mask(self, size: Size) -> Array:
        """The blob in an image of `size`, with no holes."""
        grid = size_of(self.probability)
        mask = np.zeros(size[::-1], np.uint8)
        # Only the window is resampled, so a huge image costs little more than its mask.
        to_image = inputs.in_pixels(self.window, grid, size)
        x, y, width, height = cv2.boundingRect((self.probability > 0).astype(np.uint8))
        corners = apply_matrix(to_image, np.array([[x - 1, y - 1], [x + width, y + height]]))
        (left, top), (right, bottom) = np.clip(corners + 1, 0, size).astype(int)
        if right > left and bottom > top:
            to_image[:2, 2] -= left, top
            part = cv2.warpAffine(self.probability, to_image[:2], (right - left, bottom - top))
            outlines, _ = cv2.findContours(
                (part > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
            )
            cv2.drawContours(mask, outlines, -1, 1, cv2.FILLED, offset=(left, top))
        return mask.view(bool)


def find_disc(
    pixels: Array, *, modality: str | None = None, weights: Weights = None
) -> Disc | None:
    """The disc in a grey or RGB image of any type and size, or None if it shows none.

    With no `modality`, an image with colour goes to the colour network. A grey one, and any in
    which that finds nothing, goes to the angiography network. Where that confirms what the colour
    network doubted, the colour network's outline stands, as it is the better one on a photograph.
    """
    if modality is not None and modality not in MODALITIES:
        raise InputError(f"The modality must be {' or '.join(MODALITIES)}; got {modality!r}.")
    image = inputs.picture(pixels, 768)
    suited = MODALITIES if inputs.is_coloured(image) else MODALITIES[1:]
    doubted = None
    for name in [modality] if modality else suited:
        sighting = sight(image, load(f"disc-{name}", weights))
        disc = _disc(sighting, size_of(pixels), name) if sighting else None
        if disc is None:
            continue
        if disc.confidence >= _FOUND:
            x, y = np.rint(disc.centre).astype(int)
            return doubted if doubted and doubted.mask[y, x] else disc
        doubted = disc
    return None


def _disc(sighting: Sighting, size: Size, modality: str) -> Disc | None:
    mask = sighting.mask(size)
    moments = cv2.moments(mask.view(np.uint8))
    if not (area := moments["m00"]):
        return None
    centre = (moments["m10"] / area, moments["m01"] / area)
    return Disc(mask, centre, sighting.confidence, modality)


def sight(image: Array, model: Model) -> Sighting | None:
    """Look at the whole field, and on each further pass at a close-up of what was seen."""
    if not image.any():
        return None
    sighting = _look(image, inputs.field_window(image), model)
    for _ in range(model.passes - 1):
        if sighting is None:
            break
        closer = _look(image, _close_up(sighting), model)
        if closer is None:
            return Sighting(sighting.probability, sighting.window, sighting.confidence / 2)
        confidence = (sighting.confidence + closer.confidence) / 2
        sighting = Sighting(closer.probability, closer.window, confidence)
    return sighting


def _close_up(sighting: Sighting) -> Array:
    blob = sighting.probability > 0.5
    radius = 2 * np.sqrt(blob.mean() / np.pi)
    half = np.full(2, np.clip(_CLOSE_UP * radius, 0.3, 1))
    centre = inputs.centroid(blob)
    assert centre is not None
    return sighting.window @ inputs.window(centre, half)


def _look(image: Array, window: Array, model: Model) -> Sighting | None:
    """The weightiest blob in the mean of the network's answers for the four mirror images."""
    view = inputs.planes(inputs.viewed(image, window, model.size), model.channels)
    answers = model(np.stack([np.flip(view, axes) for axes in _FLIPS]))[:, 0]
    mean = np.mean([np.flip(one, axes) for one, axes in zip(answers, _FLIPS, strict=True)], axis=0)
    count, labels = cv2.connectedComponents((mean > 0.5).astype(np.uint8))
    if count == 1:
        return None
    weight = np.bincount(labels.ravel(), (mean**8).ravel())
    blob = labels == 1 + np.argmax(weight[1:])
    near = cv2.dilate(blob.astype(np.uint8), np.ones((5, 5), np.uint8))
    return Sighting(mean * near, window, float(mean[blob].mean()))
