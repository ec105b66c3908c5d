"""Even out the fields' exposure, and join them along soft seams.

Gains and weights are worked out on a coarse lattice. Each field is then interpolated once, scaled
and added, so only one is in memory at a time.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from fundusreg.arrays import Array, Size
from fundusreg.geometry import Linear, Transform
from fundusreg.geometry.resample import densify, grid, node_positions
from fundusreg.io.image import ImageSource
from fundusreg.io.read import read
from fundusreg.registration.prepare import Prepared
from fundusreg.studies.mosaic.layout import magnification

_NODES = 180  # Across a field.
# In field diameters:
_RIM = 0.006  # The dark edge that is left out.
_FADE = 0.016  # Within this of its edge, a field fades out.
_SEAM = 0.006  # Vessels cross from one field to the next over a few times this.
_SHADING = 0.02  # Light that changes more slowly than this is evened out.
_STRIP_CELLS = 8
_CV_TYPES = {"uint8": cv2.CV_8U, "uint16": cv2.CV_16U, "float32": cv2.CV_32F}


@dataclass(frozen=True)
class _Patch:
    """A field, on the nodes of the lattice that lie round it."""

    window: tuple[slice, slice]
    depth: Array
    """How far inside its field each node lies, in field diameters. Negative outside."""
    light: Array
    """(H, W, C) logarithms of the smoothed image."""
    radius: Array
    """The squared distance from the field's centre, in radii."""
    peak: Array
    """(H, W, C) the brightest values nearby."""


def blend(placed: Sequence[tuple[ImageSource, Prepared, Transform]]) -> tuple[Array, Array]:
    """The mosaic, in a type that holds all fields, and how many fields show each pixel."""
    sources, fields, transforms = zip(*placed, strict=True)
    size = transforms[0].fixed_size
    widths = [field.diameter * magnification(field, transform) for _, field, transform in placed]
    step = 2 * max(1, round(np.median(widths) / _NODES / 2))
    channels = max(np.atleast_3d(field.preview).shape[2] for field in fields)
    dtype = np.result_type(*(field.working.pixels for field in fields))
    patches = [_patch(f, t, step, channels) for f, t in zip(fields, transforms, strict=True)]
    shape = tuple(len(node_positions(length, step)) for length in size[::-1])
    top = np.iinfo(dtype).max if dtype.kind == "u" else np.inf
    factors = _factors(patches, shape, top)

    picture = np.zeros((*size[::-1], 3) if channels == 3 else size[::-1], dtype)
    coverage = np.zeros(size[::-1], np.uint8)

    def warp(index: int) -> Array:
        pixels = read(sources[index]).pixels.astype(dtype, copy=False)
        if pixels.ndim < picture.ndim:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
        return _crop(transforms[index], _area(patches[index], step, size)).warp(pixels)

    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(warp, 0)
        for index, (patch, factor) in enumerate(zip(patches, factors, strict=True)):
            warped, area = ahead.result(), _area(patch, step, size)
            if index + 1 < len(patches):
                ahead = pool.submit(warp, index + 1)
            _add(picture[area], coverage[area], warped, factor, patch.depth, step)
    return picture, coverage


def _area(patch: _Patch, step: int, size: Size) -> tuple[slice, ...]:
    """The pixels between a patch's nodes."""
    return tuple(
        slice(side.start * step, min((side.stop - 2) * step, length))
        for side, length in zip(patch.window, size[::-1], strict=True)
    )


def _crop(transform: Transform, area: tuple[slice, ...]) -> Transform:
    rows, columns = area
    size = columns.stop - columns.start, rows.stop - rows.start
    shift = [[1, 0, columns.start], [0, 1, rows.start]]
    return transform.then(Linear(shift, fixed_size=size, moving_size=transform.fixed_size))


def _add(
    picture: Array, coverage: Array, warped: Array, factor: Array, depth: Array, step: int
) -> None:
    for cell in range(0, -(-len(picture) // step), _STRIP_CELLS):
        rows = slice(cell * step, (cell + _STRIP_CELLS) * step)
        nodes, extent = slice(cell, cell + _STRIP_CELLS + 2), picture[rows].shape[1::-1]
        coverage[rows] += densify(depth[nodes], step, *extent) > _FADE / 2
        # Much of a field lies under its neighbours, and adds nothing.
        if len(used := np.flatnonzero(factor[nodes].any(axis=(0, 2)))):
            first = max(used[0] - 2, 0)
            area = rows, slice(first * step, (used[-1] + 1) * step)
            if (part := warped[area]).size:
                gain = densify(factor[nodes, first : used[-1] + 3], step, *part.shape[1::-1])
                part = cv2.multiply(part, gain, dtype=_CV_TYPES[part.dtype.name])
                picture[area] = cv2.add(picture[area], part)


def _patch(field: Prepared, transform: Transform, step: int, channels: int) -> _Patch:
    xs, ys = (node_positions(length, step) for length in transform.fixed_size)
    reach = transform.to_fixed(field.field_points())
    slack = 0.04 * np.ptp(reach, axis=0).max()
    low = np.maximum((reach.min(axis=0) - slack) // step, 0).astype(int)
    high = np.minimum((reach.max(axis=0) + slack) // step + 3, (len(xs), len(ys))).astype(int)
    window = slice(low[1], high[1]), slice(low[0], high[0])
    landed = transform.to_moving(grid(xs[window[1]], ys[window[0]]))
    where = ((landed + 0.5) / field.field_step - 0.5).astype(np.float32)

    across = field.diameter / field.field_step
    inside = np.pad(field.field, 1).view(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    depth = cv2.GaussianBlur(depth, (0, 0), 1.5, borderType=cv2.BORDER_CONSTANT) / np.float32(
        across
    )
    used = (depth > _RIM + _FADE / 2).astype(np.float32)[..., None]
    pixels = np.atleast_3d(field.preview).astype(np.float32) * used
    smooth = _blur(pixels, _SHADING * across) / (_blur(used, _SHADING * across) + 1e-12)
    # A floor keeps a black channel, and its noise, from being amplified.
    light = np.log(np.maximum(smooth, 0) + 0.02 * (float(np.abs(smooth).max()) or 1))

    def on_nodes(values: Array) -> Array:
        values = cv2.remap(values, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.broadcast_to(np.atleast_3d(values), (*where.shape[:2], channels))

    return _Patch(
        window,
        cv2.remap(depth, where, None, cv2.INTER_LINEAR) - _RIM,
        on_nodes(light),
        np.square(2 * (landed - np.mean(field.box, axis=0)) / field.diameter).sum(axis=-1),
        on_nodes(pixels),
    )


def _blur(values: Array, sigma: float) -> Array:
    return np.atleast_3d(cv2.GaussianBlur(values, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT))


def _exposures(patches: list[_Patch]) -> list[Array]:
    """Each field's logarithmic gain: one for its flash, and one for the lens's dark corners."""
    rows, gaps = [], []
    for (i, first), (j, second) in combinations(enumerate(patches), 2):
        a, b = _shared(first, second), _shared(second, first)
        both = (first.depth[a] > _SHADING) & (second.depth[b] > _SHADING)
        row = np.zeros((len(first.radius[a][both][::16]), len(patches) + 1))
        row[:, i], row[:, j] = 1, -1
        row[:, -1] = (first.radius[a] - second.radius[b])[both][::16]
        rows.append(row)
        gaps.append((second.light[b] - first.light[a])[both][::16])
    design = np.vstack(rows)
    *flashes, corners = np.linalg.solve(
        design.T @ design + np.diag([1e-3] * len(patches) + [1]), design.T @ np.vstack(gaps)
    )
    return [
        flash + corners * (patch.radius[..., None].clip(max=2) - 0.5)
        for patch, flash in zip(patches, flashes, strict=True)
    ]


def _shared(patch: _Patch, other: _Patch) -> tuple[slice, ...]:
    """The part of a patch that another one covers too."""
    return tuple(
        slice(max(b.start - a.start, 0), max(min(a.stop, b.stop) - a.start, 0))
        for a, b in zip(patch.window, other.window, strict=True)
    )


def _factors(patches: list[_Patch], shape: tuple[int, ...], top: float) -> list[Array]:
    """What to multiply each field by: its gain, times its share of the mosaic."""
    gains = _exposures(patches)
    # Light is averaged over the whole overlap, while detail comes from the most central field.
    broad = [np.maximum(patch.depth, 0)[..., None] ** 2 + 1e-12 for patch in patches]
    sharp = [
        np.exp(patch.depth.astype(float) / _SEAM) * np.clip(patch.depth / _FADE, 0, 1) ** 2
        for patch in patches
    ]
    light = np.zeros((*shape, patches[0].light.shape[2]))
    all_broad, all_sharp, opacity = np.zeros((*shape, 1)), np.zeros(shape), np.zeros(shape)
    for patch, gain, wide, narrow in zip(patches, gains, broad, sharp, strict=True):
        light[patch.window] += wide * (patch.light + gain)
        all_broad[patch.window] += wide
        all_sharp[patch.window] += narrow
        opacity[patch.window] = np.clip(patch.depth / _FADE, opacity[patch.window], 1)
    factors, brightest = [], 0.0
    for patch, narrow in zip(patches, sharp, strict=True):
        gain = np.exp(light[patch.window] / all_broad[patch.window] - patch.light)
        share = opacity[patch.window] * narrow / (all_sharp[patch.window] + 1e-12)
        factors.append(gain * np.where(share > 1e-4, share, 0)[..., None])
        brightest = max(brightest, float((factors[-1] * patch.peak).max()))
    dimming = min(1.0, top / (brightest or 1))  # The disc must not burn out.
    return [(dimming * factor).astype(np.float32) for factor in factors]
