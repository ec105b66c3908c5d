"""Images made fit for a screen: no text bar, 8 bits, and no larger than they need to be."""

import base64

import cv2
import numpy as np

from fundusreg.arrays import Array, Size, size_of
from fundusreg.geometry import Linear, Transform

PREVIEW_SIDE = 1456
_SQUARES = 8
_MOST_GAIN = 3


def fitted(size: Size, side: int) -> Size:
    """`size`, shrunk if need be until neither side is longer than `side`."""
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrink(pixels: Array, side: int) -> Array:
    """The image averaged down until neither side is longer than `side`."""
    size = fitted(size_of(pixels), side)
    if size == size_of(pixels):
        return pixels
    if pixels.dtype in (np.int32, np.uint32):
        pixels = pixels.astype(np.float32)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def eight_bit(pixels: Array) -> Array:
    """Stretch to 0–255. An 8-bit image is at most brightened, so its colours stay its own."""
    step = 1 + max(pixels.shape[:2]) // 256
    sample = pixels[::step, ::step]
    sample = sample[sample != 0]  # Zero is what a warp or a blanked text bar leaves.
    low, high = np.percentile(sample, (0.05, 99.95)) if sample.size else (0, 1)
    if pixels.dtype == np.uint8:
        gain = min(240 / high, _MOST_GAIN)
        return cv2.convertScaleAbs(pixels, alpha=gain) if gain > 1.1 else pixels
    stretched = np.subtract(pixels, low, dtype=np.float32)
    stretched *= 255 / (high - low or 1)
    stretched[pixels == 0] = 0
    return np.clip(stretched, 0, 255, out=stretched).astype(np.uint8)


def preview(pixels: Array, transform: Transform | None = None, side: int = PREVIEW_SIDE) -> Array:
    """An 8-bit image no longer than `side`, on the fixed grid of `transform` if one is given.

    `pixels` may be a reduced copy of the image that the transform was fitted to.
    """
    if transform is None:
        return eight_bit(shrink(pixels, side))
    return carry(eight_bit(shrink(pixels, 3 * side)), transform, side)


def carry(pixels: Array, transform: Transform, side: int) -> Array:
    """Warp the moving image, at any size, onto a fixed grid that is no longer than `side`."""
    into = rescale(size_of(pixels), transform.moving_size)
    out = rescale(transform.fixed_size, fitted(transform.fixed_size, side))
    return into.then(transform).then(out).warp(pixels)


def rescale(source: Size, target: Size) -> Linear:
    """The transform from a frame of size `source` (moving) to the same frame at size `target`."""
    scale = np.divide(source, target)
    return Linear(np.c_[np.diag(scale), (scale - 1) / 2], fixed_size=target, moving_size=source)


def checkerboard(first: Array, second: Array) -> Array:
    """Squares taken in turn from two 8-bit images of one frame, as RGB at the first's size."""
    first, second = _rgb(first), _rgb(second)
    if first.shape != second.shape:
        second = cv2.resize(second, size_of(first), interpolation=cv2.INTER_AREA)
    board, square = first.copy(), -(-max(first.shape[:2]) // _SQUARES)
    for row, column in np.ndindex(_SQUARES, _SQUARES):
        if (row + column) % 2:
            part = np.s_[row * square : (row + 1) * square, column * square : (column + 1) * square]
            board[part] = second[part]
    return board


def side_by_side(first: Array, second: Array) -> Array:
    """Two 8-bit images in one RGB picture, at the first's height."""
    height = len(first)
    width = max(1, round(second.shape[1] * height / len(second)))
    return np.hstack([_rgb(first), cv2.resize(_rgb(second), (width, height))])


def _rgb(pixels: Array) -> Array:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def jpeg(pixels: Array, quality: int = 88, *, most_bytes: float = np.inf) -> bytes:
    """An 8-bit image as JPEG, at a lower quality if that is needed to fit in `most_bytes`."""
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    while True:
        data = cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
        if len(data) <= most_bytes or quality < 30:
            return data
        quality -= 15


def data_url(data: bytes) -> str:
    """A PNG or JPEG file's contents as an address that a page can show."""
    kind = "png" if data.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
