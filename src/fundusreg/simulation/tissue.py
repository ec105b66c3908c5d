"""A real photograph taken apart, so that other devices' views of the same eye can be rendered."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from fundusreg.arrays import Array
from fundusreg.simulation.camera import Camera
from fundusreg.simulation.grain import blur

_FIELD_PX = 960
_CANVAS_PX = 1344


@dataclass(frozen=True)
class Tissue:
    """Float32 layers on one square canvas, continued past the photograph's rim by reflection."""

    camera: Camera
    shade: Array
    """The coarse brightness, about 1: the disc, the macula and large lesions."""
    detail: Array
    """The photograph divided by `shade`, less 1: its vessels, fine texture and noise."""
    vessels: Array
    """The vessels alone, 0 to 1."""
    real: Array
    """1 inside the photograph's own field."""
    bright: bool
    """Whether the photograph shows its vessels bright."""
    fovea: tuple[float, float]
    """As a camera's `gaze`."""


def dissect(
    image: Array, vessels: Array | None = None, *, bright: bool = False, field: float = 55.0
) -> Tissue:
    """Take apart an 8-bit RGB photograph `field` degrees across, with its vessel mask if known."""
    lit = ndimage.binary_fill_holes(blur(image.max(-1), 2) > 0.06 * np.percentile(image, 99))
    opened = ndimage.binary_opening(lit, iterations=8).astype(np.uint8)
    contours, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(max(contours, key=cv2.contourArea))
    (x, y), radius = cv2.minEnclosingCircle(hull)
    scale, half = _FIELD_PX / (2 * radius), _CANVAS_PX / 2
    placing = np.array([[scale, 0, half - scale * x], [0, scale, half - scale * y]])

    def place(layer: Array) -> Array:
        size = (_CANVAS_PX, _CANVAS_PX)
        return cv2.warpAffine(layer.astype(np.float32), placing, size, flags=cv2.INTER_CUBIC)

    outline = cv2.fillConvexPoly(np.zeros(lit.shape, np.uint8), hull, 1)
    real = ndimage.distance_transform_edt(place(outline) > 0.5) > 24
    green = _reflect(place(image[..., 1]), real) + 4
    shade = blur(cv2.medianBlur(np.clip(green, 0, 255).astype(np.uint8), 35), 7)
    detail = green / shade - 1
    if vessels is None:
        tree = _trace(detail if bright else -detail, real)
    else:
        tree = np.clip(place(vessels > 127), 0, 1)
    inside = real.astype(np.float32)
    beyond = blur(shade * inside + 1e-3 * np.median(shade[real]), 60) / (blur(inside, 60) + 1e-3)
    near = np.clip(2 * blur(inside, 30), 0, 1)
    shade = (near * shade + (1 - near) * beyond) / np.median(shade[real])
    reach = np.tan(np.radians(field / 2)) * _CANVAS_PX / _FIELD_PX
    camera = Camera(_CANVAS_PX, 2 * float(np.degrees(np.arctan(reach))), round=False)
    tree = _reflect(tree, real)
    return Tissue(camera, shade, detail, tree, inside, bright, _fovea(shade, tree, field))


def _reflect(layer: Array, real: Array) -> Array:
    """Fill what is not real with the mirror image of what lies inside the rim."""
    nearest = ndimage.distance_transform_edt(~real, return_distances=False, return_indices=True)
    here = np.indices(real.shape, np.float32)
    rows, columns = (at + 2 * blur(rim - at, 3) for at, rim in zip(here, nearest, strict=True))
    mirrored = cv2.remap(layer, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.where(real, layer, mirrored)


def _trace(detail: Array, real: Array) -> Array:
    """The long bright ridges, for a photograph with no vessel mask."""
    ridges = np.zeros_like(detail)
    for sigma in (2.2, 3.6):
        smooth = blur(detail, sigma)
        xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
        gap = np.hypot(xx - yy, 2 * xy)
        ridges = np.maximum(ridges, sigma**1.5 * np.minimum(-(xx + yy), gap))
    labels, _ = ndimage.label(real & (ridges > np.percentile(ridges[real], 89)), np.ones((3, 3)))
    spans = [max(s.stop - s.start for s in box) for box in ndimage.find_objects(labels)]
    return blur(np.array([0, *spans])[labels] > 60, 0.8)


def _fovea(shade: Array, vessels: Array, field: float) -> tuple[float, float]:
    """The darkest, least vascular place near the middle."""
    cost = blur(shade, 20) / blur(shade, 120) + 4 * blur(vessels, 45)
    offsets = np.indices(cost.shape)[::-1] - _CANVAS_PX / 2
    cost[np.hypot(*offsets) > 0.16 * _FIELD_PX] = np.inf
    right, down = offsets.reshape(2, -1)[:, cost.argmin()] * field / _FIELD_PX
    return float(right), float(down)
