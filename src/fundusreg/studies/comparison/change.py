"""A map of what grew brighter or darker between two visits, with the lighting evened out."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft, ndimage

from fundusreg.arrays import Array, size_of
from fundusreg.errors import InputError
from fundusreg.report.display import fitted, rescale, shrink
from fundusreg.studies.comparison.scale import Scale
from fundusreg.studies.comparison.shared import SharedField

_SIDE = 1024
_LIGHT_SIDE = 160
_LIGHT_SIGMA = 1 / 14  # of the field's diameter
_EDGE_WINDOW = 1 / 10
_DETAIL_SIGMA = 1 / 300
_LEAST_CHANGE = 0.1  # in the logarithm of brightness
_NOISE_MULTIPLE = 5


@dataclass(frozen=True)
class Change:
    """Areas are in the scale's unit, squared."""

    log_ratio: Array
    """ln(moving / fixed) on the fixed frame, at most 1024 px across. NaN outside the field."""
    threshold: float
    """How far `log_ratio` must be from 0 to count as change."""
    compared_area: float
    brighter_area: float
    darker_area: float

    def figures(self, unit: str) -> dict[str, float | None]:
        """The CSV's columns."""
        return {
            f"compared_area_{unit}2": self.compared_area,
            f"brighter_area_{unit}2": self.brighter_area,
            f"darker_area_{unit}2": self.darker_area,
            "threshold_percent": 100 * float(np.expm1(self.threshold)),
        }


def measure_change(field: SharedField, scale: Scale) -> Change:
    """Take the ratio of two images of one modality, less differences of lighting and contrast."""
    size = fitted(field.fixed.size, _SIDE)
    zoom = size[0] / field.fixed.size[0]
    fixed = cv2.resize(_brightness(field.fixed.working.pixels), size, interpolation=cv2.INTER_AREA)
    moving = _brightness(field.moving.working.pixels)
    carry = rescale(size_of(moving), field.moving.size).then(field.transform)
    moving = carry.then(rescale(field.fixed.size, size)).warp(moving)
    diameter = field.fixed.diameter * zoom
    rim = np.ones((2 * int(diameter / 80) + 3,) * 2, np.uint8)
    inside = cv2.erode(field.mask(fixed.shape).view(np.uint8), rim, borderValue=(0,)).view(bool)
    if inside.sum() < 100:
        raise InputError("The two images share too little retina for a change map.")
    before, after = (
        cv2.GaussianBlur(np.log(image + _floor(image[inside])), (0, 0), _DETAIL_SIGMA * diameter)
        for image in (fixed, moving)
    )
    ratio = after / _gain(before, after, inside, diameter) - before
    ratio -= _lighting(ratio, inside, diameter)
    threshold = max(_LEAST_CHANGE, _NOISE_MULTIPLE * _spread(ratio[inside]))
    # The blur spreads a strong change, so its edge is put at half of its height.
    reach = np.ones((2 * round(3 * _DETAIL_SIGMA * diameter) + 1,) * 2, np.uint8)
    changed = [
        inside & (signed > np.maximum(threshold, cv2.dilate(signed * inside, reach) / 2))
        for signed in (ratio, -ratio)
    ]
    ratio[~inside] = np.nan
    area = scale.pixel_area * np.prod(field.fixed.size) / ratio.size
    return Change(ratio, threshold, *(float(region.sum() * area) for region in (inside, *changed)))


def _brightness(pixels: Array) -> Array:
    grey: Array = pixels.astype(np.float32)
    grey = grey if grey.ndim == 2 else cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY)
    return grey - min(0, grey.min())


def _floor(values: Array) -> float:
    """Added before the logarithm, so that noise in black regions is not taken for change."""
    return 0.05 * float(values.mean()) + 1e-12


def _spread(values: Array) -> float:
    """A standard deviation that lesions do not inflate."""
    return 1.48 * float(np.median(np.abs(values))) + 1e-9


def _gain(before: Array, after: Array, inside: Array, diameter: float) -> float:
    """The ratio of contrasts, on large vessels and whatever else stands out in both images."""

    def detail(image: Array) -> Array:
        fine, coarse = (_mean_within(image, inside, diameter / parts) for parts in (200, 70))
        return (fine - coarse)[inside]

    first, second = detail(before), detail(after)
    weaker = np.minimum(np.abs(first) / _spread(first), np.abs(second) / _spread(second))
    strong = weaker > np.percentile(weaker, 90)
    gain = float(np.median(second[strong] / first[strong])) if strong.any() else 1.0
    if gain <= 0:
        raise InputError(
            "A change map needs two images of one modality, and these have opposite contrast. "
            "Give a lesion mask for each, to compare modalities."
        )
    return gain


def _mean_within(image: Array, weight: Array, sigma: float) -> Array:
    weight = weight.astype(np.float32)
    total, count = (cv2.GaussianBlur(part, (0, 0), sigma) for part in (image * weight, weight))
    return total / np.maximum(count, 1e-12)


def _lighting(ratio: Array, inside: Array, diameter: float) -> Array:
    """The part of the ratio that has no edges: vignetting, shadows and flare.

    Blurring would also take out the middle of a large new lesion. But a lesion's edge is a narrow
    ridge in the slope, which a median passes over, so the median slope is what is integrated.
    """
    share = shrink(inside.astype(np.float32), _LIGHT_SIDE)
    small = shrink(ratio * inside, _LIGHT_SIDE) / np.maximum(share, 1e-6)
    across, known = diameter * len(small) / len(ratio), share > 0.5
    sources = np.zeros_like(small)
    for axis in 0, 1:
        slope = np.diff(small, axis=axis)
        unknown = np.delete(~known, 0, axis) | np.delete(~known, -1, axis)
        nearest = ndimage.distance_transform_edt(
            unknown, return_distances=False, return_indices=True
        )
        slope = ndimage.median_filter(slope[tuple(nearest)], int(_EDGE_WINDOW * across) | 1)
        sources += np.diff(slope, axis=axis, prepend=0, append=0)
    rows, columns = (2 * np.cos(np.pi * np.arange(n) / n) - 2 for n in small.shape)
    laplacian = rows[:, None] + columns
    laplacian[0, 0] = np.inf
    light = fft.idctn(fft.dctn(sources) / laplacian)
    light += np.median((small - light)[known])
    for _ in range(4):  # The integral drifts. What stands out gets no say in mending that.
        spread = max(_spread((small - light)[known]), _LEAST_CHANGE / 4)
        weight = share / (1 + ((small - light) / (2 * spread)) ** 6)
        light += _mean_within(small - light, weight, _LIGHT_SIGMA * across)
    return cv2.resize(light, size_of(ratio))
