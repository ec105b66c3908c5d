"""Resampling of intensities through a transform."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.parallel import each

if TYPE_CHECKING:
    from fundusreg.geometry.transform import Transform

MAX_SIDE = 32_000  # OpenCV addresses a source image with 16-bit coordinates.
_NODES = 192  # Exact points along the longer side; the map is linear between them.
_STRIP_PIXELS = 1 << 19
_NATIVE = (np.uint8, np.uint16, np.int16, np.float32, np.float64)


def grid(xs: Array, ys: Array) -> Array:
    """The (len(ys), len(xs), 2) points of a lattice."""
    return np.stack(np.meshgrid(xs, ys), axis=-1)


def node_positions(length: int, step: int) -> Array:
    """Where `densify` expects its nodes along an axis of `length` pixels; `step` is even."""
    return (np.arange(-(-length // step) + 2) - 0.5) * step - 0.5


def densify(nodes: Array, step: int, width: int, height: int) -> Array:
    """A value for every pixel, from float32 values at `node_positions`."""
    dense = cv2.resize(nodes, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
    return dense[step : step + height, step : step + width]


def sample(
    transform: "Transform", source: Array, box: tuple[int, int, int, int], origin: Array
) -> Array:
    """Interpolate `source`, the moving image's part from `origin` on, over a fixed box.

    The box is (left, top, width, height). Past the source's edge pixels the result is 0.
    """
    left, top, width, height = box
    step = 2 * max(1, max(transform.fixed_size) // (2 * _NODES))
    lattice = grid(left + node_positions(width, step), top + node_positions(height, step))
    nodes = (transform.to_moving(lattice) - origin).astype(np.float32)
    xs, ys = np.ascontiguousarray(nodes.transpose(2, 0, 1))
    out = np.empty((height, width, *source.shape[2:]), source.dtype)
    cells = max(8, _STRIP_PIXELS // (width * step))

    def fill(cell: int) -> None:
        strip = out[cell * step : (cell + cells) * step]
        x, y = (densify(n[cell : cell + cells + 2], step, width, len(strip)) for n in (xs, ys))
        cv2.remap(source, x, y, cv2.INTER_LINEAR, dst=strip)

    each(fill, range(0, -(-height // step), cells))
    return out


def shrinkage(transform: "Transform") -> Array:
    """How many moving pixels one fixed pixel spans, along the moving image's x and y."""
    middle = transform.to_fixed(np.array(transform.moving_size) / 2)
    return np.linalg.norm(transform.jacobian(np.clip(middle, 0, transform.fixed_size)), axis=1)


def check_sides(transform: "Transform") -> None:
    """Refuse images that are too long to resample."""
    if (side := max(*transform.fixed_size, *transform.moving_size)) > MAX_SIDE:
        raise InputError(f"An image side of {side} px is over the limit of {MAX_SIDE} px.")


def warp_intensities(transform: "Transform", pixels: Array) -> Array:
    """Interpolate once, bilinearly, after a low-pass filter wherever the image shrinks."""
    check_sides(transform)
    if pixels.ndim == 3 and pixels.shape[2] not in (3, 4):
        planes = [warp_intensities(transform, plane) for plane in pixels.transpose(2, 0, 1)]
        return np.stack(planes, axis=-1, dtype=pixels.dtype)
    if pixels.dtype not in _NATIVE:
        out = warp_intensities(transform, pixels.astype(np.float64))
        return (out if pixels.dtype.kind == "f" else np.rint(out)).astype(pixels.dtype)
    pixels = np.ascontiguousarray(pixels)
    if (span := shrinkage(transform)).max() > 1.1:
        sigma_x, sigma_y = 0.55 * np.sqrt(np.maximum(span**2 - 1, 1e-4))
        pixels = cv2.GaussianBlur(pixels, (0, 0), sigma_x, sigmaY=sigma_y)
    return sample(transform, pixels, (0, 0, *transform.fixed_size), np.zeros(2))
