"""Write images without loss, in the bit depth that they have."""

import struct
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np
from isal import isal_zlib

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.atomic import atomic_file
from fundusreg.io.pixels import grey_or_rgb

_ROWS_AT_ONCE = 64
_FILTER_UP = 2


def image_suffix(dtype: np.dtype[np.generic] | type) -> str:
    """The suffix that holds this type: ".png" for masks and 8 or 16 bits, else ".tif"."""
    return ".png" if np.dtype(dtype) in (bool, np.uint8, np.uint16) else ".tif"


def write_image(
    path: str | PathLike[str],
    pixels: Array,
    *,
    palette: Array | None = None,
    inputs: Iterable[object] = (),
) -> None:
    """Write grey or RGB pixels, atomically, as PNG or TIFF by suffix. Booleans become 0 and 255.

    `palette` gives (N, 3) colours to 8-bit labels. None of `inputs` is written over.
    """
    pixels, suffix = grey_or_rgb(pixels), Path(path).suffix.lower()
    if suffix not in (".png", ".tif", ".tiff"):
        raise InputError(f"{path}: images are written without loss, so name it .png or .tif.")
    if suffix == ".png" and image_suffix(pixels.dtype) != ".png":
        raise InputError(f"{path}: PNG cannot hold {pixels.dtype} pixels, so name it .tif.")
    colours = None
    if palette is not None and pixels.dtype == np.uint8:
        colours = np.zeros((256, 3), np.uint8)
        colours[: len(palette)] = palette
    with atomic_file(path, inputs=inputs) as temporary:
        if suffix == ".png":
            with temporary.open("wb") as file:
                file.writelines(_png(pixels, colours))
        else:
            _write_tiff(temporary, pixels, colours)


def _write_tiff(path: Path, pixels: Array, colours: Array | None) -> None:
    import tifffile

    plain = "rgb" if pixels.ndim == 3 else "minisblack"
    tifffile.imwrite(
        path,
        pixels,
        photometric=plain if colours is None else "palette",
        colormap=None if colours is None else colours.T.astype(np.uint16) * 257,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=pixels.dtype.kind == "u" and pixels.itemsize <= 2 and colours is None,
        metadata=None,
    )


def _png(pixels: Array, colours: Array | None) -> Iterator[bytes]:
    """The chunks of a PNG. ISA-L compresses several times as fast as the zlib in PNG libraries."""
    height, width = pixels.shape[:2]
    colour_type = 2 if pixels.ndim == 3 else 0 if colours is None else 3
    yield b"\x89PNG\r\n\x1a\n"
    yield _chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, colour_type))
    if colours is not None:
        yield _chunk(b"PLTE", colours.tobytes())
    rows = pixels.astype(pixels.dtype.newbyteorder(">"), copy=False).reshape(height, -1)
    rows = rows.view(np.uint8)
    above, deflate = np.zeros_like(rows[0]), isal_zlib.compressobj(2)
    for top in range(0, height, _ROWS_AT_ONCE):
        strip = rows[top : top + _ROWS_AT_ONCE]
        filtered = np.empty((len(strip), 1 + rows.shape[1]), np.uint8)
        filtered[:, 0] = _FILTER_UP
        np.subtract(strip[0], above, out=filtered[0, 1:])
        np.subtract(strip[1:], strip[:-1], out=filtered[1:, 1:])
        above = strip[-1]
        if packed := deflate.compress(filtered.data):
            yield _chunk(b"IDAT", packed)
    yield _chunk(b"IDAT", deflate.flush())
    yield _chunk(b"IEND", b"")


def _chunk(name: bytes, body: bytes) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(name))
    return b"".join((len(body).to_bytes(4), name, body, checksum.to_bytes(4)))
