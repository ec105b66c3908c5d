"""Decoded samples to upright grey or RGB pixels."""

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.image import check_size

_NARROW = (np.uint8, np.uint16, np.int16, np.int32, np.uint32)


def upright(pixels: Array, orientation: int) -> Array:
    """Turn stored pixels as an EXIF or TIFF `orientation` (1 to 8) says."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def grey_or_rgb(pixels: Array) -> Array:
    """Check an array, and return it as contiguous, finite (H, W) or (H, W, 3).

    Alpha is dropped, and what it hides wholly becomes 0, as do NaN and infinity. Booleans become
    0 and 255, and 64-bit integers take the narrowest type that holds them.
    """
    if pixels.dtype.kind not in "buif":
        raise InputError(f"holds {pixels.dtype} values, where real numbers are needed.")
    if pixels.ndim not in (2, 3) or (pixels.ndim == 3 and not 1 <= pixels.shape[2] <= 4):
        raise InputError(f"has shape {pixels.shape}, but an image is (H, W) or (H, W, 3).")
    check_size(pixels.shape[1], pixels.shape[0])
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * np.uint8(255)
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels, shown = pixels[..., :-1], pixels[..., -1:] > 0
        if shown.any() and not shown.all():  # some writers leave an unused alpha at zero
            pixels = pixels * shown
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
    return np.ascontiguousarray(pixels, _working_type(pixels))


def _working_type(pixels: Array) -> np.dtype[np.generic]:
    if pixels.dtype.kind == "f":
        return np.dtype(np.float32 if pixels.itemsize <= 4 else np.float64)
    if pixels.itemsize == 8 or pixels.dtype == np.int8:
        low, high = int(pixels.min()), int(pixels.max())
        fits = (t for t in _NARROW if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
        return np.dtype(next(fits, np.float64))
    return pixels.dtype.newbyteorder("=")


def cmyk_to_rgb(ink: Array) -> Array:
    """RGB of the same integer type from (H, W, 4) amounts of ink."""
    top = np.iinfo(ink.dtype).max
    paper = (top - ink[..., :4]).astype(np.uint32)
    return ((paper[..., :3] * paper[..., 3:] + top // 2) // top).astype(ink.dtype)
