"""How well two modalities agree on the lesions of one eye. The fixed image is the reference."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from fundusreg.arrays import Array
from fundusreg.studies.comparison.lines import centre_lines
from fundusreg.studies.comparison.scale import Scale

_SEEN_SHARE = 0.5


@dataclass(frozen=True)
class Lesion:
    """One connected part of a mask."""

    side: str
    """The mask that it is from: fixed or moving."""
    seen_in: str
    """both, or its own side."""
    x: float
    y: float
    """Its centroid, in fixed pixels."""
    area: float
    length: float
    """That of its centre line."""
    matched_length: float
    """How much of that lies within the tolerance of a centre line of the other side."""


@dataclass(frozen=True)
class Side:
    """The totals of one mask."""

    lesions: int
    matched_lesions: int
    area: float
    length: float
    matched_length: float


@dataclass(frozen=True)
class Agreement:
    """Lengths and areas are in the scale's unit. A share of nothing is None."""

    dice: float | None
    tolerance: float
    lesions: list[Lesion]

    @property
    def fixed(self) -> Side:
        """The totals of the fixed mask."""
        return self._side("fixed")

    @property
    def moving(self) -> Side:
        """The totals of the moving mask."""
        return self._side("moving")

    @property
    def recall(self) -> float | None:
        """The share of the fixed centre line that the moving one follows."""
        return _share(self.fixed.matched_length, self.fixed.length)

    @property
    def precision(self) -> float | None:
        """The share of the moving centre line that the fixed one follows."""
        return _share(self.moving.matched_length, self.moving.length)

    def figures(self, unit: str) -> dict[str, float | None]:
        """The CSV's columns."""
        figures = {"dice": self.dice, "line_recall": self.recall, "line_precision": self.precision}
        for name, side in ("fixed", self.fixed), ("moving", self.moving):
            figures |= {
                f"{name}_lesions": side.lesions,
                f"{name}_in_both": side.matched_lesions,
                f"{name}_only": side.lesions - side.matched_lesions,
                f"{name}_length_{unit}": side.length,
                f"{name}_area_{unit}2": side.area,
            }
        return figures | {f"tolerance_{unit}": self.tolerance}

    def _side(self, name: str) -> Side:
        own = [lesion for lesion in self.lesions if lesion.side == name]
        sums = np.reshape([(o.area, o.length, o.matched_length) for o in own], (-1, 3)).sum(axis=0)
        return Side(len(own), sum(o.seen_in == "both" for o in own), *sums.tolist())


class _Parts:
    """The connected parts of a mask, numbered from 0, with their centre lines."""

    def __init__(self, mask: Array, scale: Scale) -> None:
        _, labels, stats, centroids = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        self.mask, self.labels, self.spacing = mask, labels - 1, scale.spacing
        self.pixels, self.centroids = stats[1:, cv2.CC_STAT_AREA], centroids[1:]
        self.line, self.lengths, self.owners = centre_lines(self.labels, scale.spacing)

    def line_totals(self, weights: Array) -> Array:
        """Sum values of the centre line's pixels, part by part."""
        return np.bincount(self.owners, weights, len(self.pixels))

    def nearest(self, points: Array, targets: Array, tolerance: float) -> Array:
        """For each point, the index of the nearest of the `targets` in tolerance, or -1."""
        tree = KDTree(targets * self.spacing)
        _, found = tree.query(points * self.spacing, distance_upper_bound=tolerance * (1 + 1e-9))
        return np.where(found < len(targets), found, -1)

    def found_in(self, other: "_Parts", tolerance: float) -> tuple[Array, Array]:
        """Which parts lie mostly within tolerance of the other mask, and the parts there."""
        y, x = np.nonzero(self.mask)
        own, hit = self.labels[y, x], other.labels[y, x]
        core = cv2.erode(other.mask.astype(np.uint8), np.ones((3, 3), np.uint8))
        outline = np.argwhere(other.mask > core)[:, ::-1]
        owners = np.append(other.labels[tuple(outline.T[::-1])], -1)
        hit[hit < 0] = owners[other.nearest(np.c_[x, y][hit < 0], outline, tolerance)]
        found = np.bincount(own, hit >= 0, len(self.pixels)) >= _SEEN_SHARE * self.pixels
        # Each found part vouches for the one that it follows most, not for all that it crosses.
        pairs, counts = np.unique((own.astype(int) << 32 | hit)[hit >= 0], return_counts=True)
        pairs, partner = pairs[np.argsort(counts, kind="stable")], np.full(len(found), -1)
        partner[pairs >> 32] = pairs & 0xFFFFFFFF
        return found, partner[found]


def measure_agreement(fixed: Array, moving: Array, scale: Scale, tolerance: float) -> Agreement:
    """Compare two boolean masks of one frame, with a `tolerance` in the scale's unit."""
    left, top, width, height = cv2.boundingRect((fixed | moving).view(np.uint8))
    if not width:
        return Agreement(None, tolerance, [])
    fixed, moving = (mask[top : top + height, left : left + width] for mask in (fixed, moving))
    parts = _Parts(fixed, scale), _Parts(moving, scale)
    found = parts[0].found_in(parts[1], tolerance), parts[1].found_in(parts[0], tolerance)
    lesions = []
    for index, side in enumerate(("fixed", "moving")):
        own, other, seen = parts[index], parts[1 - index], found[index][0]
        seen[found[1 - index][1]] = True
        followed = other.nearest(own.line, other.line, tolerance) >= 0
        columns = np.c_[
            own.centroids + np.array([left, top]),
            own.pixels * scale.pixel_area,
            own.line_totals(own.lengths),
            own.line_totals(own.lengths * followed),
        ]
        for in_both, values in zip(seen, columns.tolist(), strict=True):
            lesions.append(Lesion(side, "both" if in_both else side, *values))
    dice = 2 * np.count_nonzero(fixed & moving) / sum(part.pixels.sum() for part in parts)
    return Agreement(float(dice), tolerance, lesions)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
