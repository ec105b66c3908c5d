"""Block matching: where each small square of one description lies in another."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from fundusreg.arrays import Array
from fundusreg.parallel import both


@dataclass(frozen=True)
class Peaks:
    """Each block's best shift."""

    shifts: Array
    """(N, 2), to a fraction of a pixel."""
    information: Array
    """(N, 2, 2) inverse covariances. Zero where the best shift is no true peak."""
    heights: Array
    """(N,) correlations."""


def correlate(
    fixed: Array, moving: Array, corners: Array, side: int, reach: int
) -> tuple[Array, Array]:
    """Blocks' (N, S, S) normalised correlations by shift (dy, dx), and their (N,) contrasts.

    The descriptions are (H, W, C) float32, and `corners` the blocks' top-left (x, y).
    """
    padded = np.pad(moving, ((reach, reach), (reach, reach), (0, 0)))
    if len(corners) < 64:
        return _correlate(fixed, padded, corners, side, reach)
    first, second = np.array_split(corners, 2)
    a, b = both(
        lambda: _correlate(fixed, padded, first, side, reach),
        lambda: _correlate(fixed, padded, second, side, reach),
    )
    return np.concatenate([a[0], b[0]]), np.concatenate([a[1], b[1]])


def _cut(image: Array, corners: Array, side: int) -> Array:
    rows = image.reshape(len(image), -1)
    channels = image.shape[2]
    return sliding_window_view(rows, (side, side * channels))[
        corners[:, 1], corners[:, 0] * channels
    ]


def _correlate(
    fixed: Array, padded: Array, corners: Array, side: int, reach: int
) -> tuple[Array, Array]:
    count, channels, shifts = len(corners), fixed.shape[2], 2 * reach + 1
    wide = side + 2 * reach
    windows = _cut(padded, corners, wide)
    blocks = _cut(fixed, corners, side)
    # With its rows as long as the window's, a block meets each shift as one run of memory.
    rows = np.zeros((count, side, wide * channels), np.float32)
    rows[..., : side * channels] = blocks
    length = (side * wide - 2 * reach) * channels
    runs = as_strided(
        windows, (count, shifts, shifts, length), (*windows.strides[:2], 4 * channels, 4)
    )
    products = np.vecdot(runs, rows.reshape(count, 1, 1, -1)[..., :length])

    # Sums over each shifted square are products with band matrices.
    offsets = np.arange(wide) - np.arange(shifts)[:, None]
    band = ((offsets >= 0) & (offsets < side)).astype(np.float32)
    energy = band @ np.square(windows) @ np.repeat(band.T, channels, axis=0)
    own = np.vecdot(*[blocks.reshape(count, -1)] * 2)
    if channels > 1:  # A description of one channel is band-passed, and has no mean.
        columns = band @ windows
        for channel in range(channels):
            sums = columns[..., channel::channels] @ band.T / side
            total = blocks[..., channel::channels].sum(axis=(1, 2)) / side
            products -= sums * total[:, None, None]
            energy -= sums**2
            own -= total**2
    floor = 0.25 * energy[:, reach, reach, None, None]  # A window that slides off the field.
    norms = np.sqrt(np.maximum(np.maximum(energy, floor) * own[:, None, None], 1e-20))
    return products / norms, norms.mean(axis=(1, 2)) / side**2


def find_peaks(
    surfaces: Array, samples: float, near: Array | None = None, pull: float = 0
) -> Peaks:
    """The highest point of each surface, less `pull` for each squared pixel away from `near`.

    `samples` is the number of independent values in a block, which sets the precision.
    """
    count, size = surfaces.shape[:2]
    reach = size // 2
    scores = surfaces
    if near is not None:
        away = (pull * (np.arange(-reach, reach + 1) - near[..., None]) ** 2).astype(np.float32)
        scores = surfaces - away[:, 0, None, :] - away[:, 1, :, None]
    y, x = np.divmod(scores.reshape(count, -1).argmax(axis=1), size)
    interior = (np.minimum(x, y) > 0) & (np.maximum(x, y) < size - 1)
    y, x = y.clip(1, size - 2), x.clip(1, size - 2)
    top = sliding_window_view(surfaces, (3, 3), axis=(1, 2))[np.arange(count), y - 1, x - 1]
    top = top.astype(np.float64)
    heights = top[:, 1, 1].clip(0, 1)

    # A peak is close to a Gaussian, so its logarithm is close to a paraboloid.
    top = np.log(np.maximum(top / (heights[:, None, None] + 1e-6), -0.9) + 1)
    slope = np.c_[top[:, 1, 2] - top[:, 1, 0], top[:, 2, 1] - top[:, 0, 1]] / 2
    xx = 2 * top[:, 1, 1] - top[:, 1, 2] - top[:, 1, 0]
    yy = 2 * top[:, 1, 1] - top[:, 2, 1] - top[:, 0, 1]
    xy = (top[:, 0, 2] + top[:, 2, 0] - top[:, 0, 0] - top[:, 2, 2]) / 4
    xx, yy = np.maximum(xx, 1e-3), np.maximum(yy, 1e-3)
    xy = xy.clip(-(limit := 0.98 * np.sqrt(xx * yy)), limit)
    curvature = np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2)
    step = np.einsum("nij,nj->ni", invert(curvature), slope)

    rho = np.minimum(heights, 0.97)
    weight = interior * (np.abs(step).max(axis=1) < 1.5) * samples * rho**2 / (1 - rho**2)
    shifts = np.c_[x, y] - reach + step.clip(-1.5, 1.5)
    return Peaks(shifts, curvature * weight[:, None, None], heights)


def invert(matrices: Array) -> Array:
    """The inverses of symmetric (N, 2, 2) matrices."""
    a, b, _, d = matrices.reshape(-1, 4).T
    return (np.stack([d, -b, -b, a], axis=1) / (a * d - b * b)[:, None]).reshape(-1, 2, 2)
