"""An optic disc as registration uses it: its rim, and whether vessels leave it."""

from dataclasses import dataclass
from os import PathLike

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry.resample import grid
from fundusreg.registration.describe import vessels
from fundusreg.registration.prepare import Prepared

_SPOKES = 0.075  # Of the lines round a disc, the net share that points at it in a vessel tree.


@dataclass(frozen=True)
class Outline:
    """An optic disc, in the original pixels of its image."""

    centre: Array
    radius: float
    points: Array
    """(N, 2), evenly along the rim."""
    distances: Array
    """The distance to the rim, on a grid of `step` original pixels."""
    step: float

    @classmethod
    def of(cls, mask: Array, step: float) -> "Outline":
        """From a mask on a grid of `step` original pixels."""
        inside = mask.astype(np.uint8)
        contours, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        rim = max(contours, key=len)[:, 0]
        rim = rim[np.linspace(0, len(rim), 24, endpoint=False).astype(int)]
        inward, outward = (cv2.distanceTransform(m, cv2.DIST_L2, 5) for m in (inside, 1 - inside))
        centre = np.argwhere(mask).mean(axis=0)[::-1]
        return cls(
            (centre + 0.5) * step - 0.5,
            float(np.sqrt(mask.sum() / np.pi)) * step,
            (rim + 0.5) * step - 0.5,
            np.where(mask, inward - 1, outward) * np.float32(step),
            step,
        )

    def gaps(self, points: Array) -> Array:
        """How far (K, N, 2) points lie from the rim, in radii."""
        x, y = ((points + 0.5) / self.step - 0.5).astype(np.float32).transpose(2, 0, 1)
        gaps = cv2.remap(self.distances, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return gaps / self.radius


def find_outline(image: Prepared, weights: str | PathLike[str] | None) -> Outline | None:
    """The image's disc, or None if it shows none."""
    from fundusreg.networks.segmenter import find_disc

    disc = find_disc(image.painted_out(), weights=weights)
    return None if disc is None else Outline.of(disc.mask, image.step)


def shows_tree(image: Prepared, disc: Outline) -> bool:
    """Whether vessels radiate from the disc. Cracks and the choroid's vessels do not."""
    level = image.level(image.diameter / 256)
    height, width = level.pixels.shape
    place = (level.to_image(grid(np.arange(width), np.arange(height))) - disc.centre) @ (1, 1j)
    away = np.abs(place) / disc.radius
    ring = (away > 1.4) & (away < 4) & (level.inside > 0)
    across = -np.exp(2j * np.angle(place[ring]))
    for sign in 1, -1:
        lines = vessels(sign * level.pixels, level.inside)[ring] @ (1, 1j)
        if np.vdot(across, lines).real > _SPOKES * np.abs(lines).sum():
            return True
    return False
