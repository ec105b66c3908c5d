"""JPEG, at full size or reduced while it is decoded."""

import re
import struct
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import simplejpeg

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.io.image import check_size
from fundusreg.io.pixels import upright

_MARKER = re.compile(rb"\xff[^\x00\xff\x01\xd0-\xd8]")
_START_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS, _START_OF_SCAN, _JFIF, _EXIF, _ADOBE = 0xC3, 0xDA, 0xE0, 0xE1, 0xEE
# libjpeg's warnings that part of the picture is missing. It would paint that part grey.
_LOST_DATA = re.compile("premature end|bad huffman|bad arithmetic|instead of rst", re.IGNORECASE)
_DAMAGED = "is cut off or damaged: part of the JPEG picture is missing."


@dataclass
class Header:
    """What a JPEG stream says before its pixels."""

    size: Size = (0, 0)
    bits: int = 8
    channels: int = 1
    lossless: bool = False
    names_colour_space: bool = False
    exif: bytes = b""
    end: int = 0


def read_header(data: bytes) -> Header:
    """Walk the markers up to the first scan. Pillow's parser refuses 12-bit streams."""
    header = Header()
    while found := _MARKER.search(data, header.end):
        marker, start = found[0][1], found.end()
        header.end = start + int.from_bytes(data[start : start + 2])
        body = data[start + 2 : header.end]
        if marker in _START_OF_FRAME and len(body) >= 6:
            header.bits, height, width, header.channels = struct.unpack_from(">BHHB", body)
            header.size, header.lossless = (width, height), marker == _LOSSLESS
            header.names_colour_space |= body[6::3] == b"RGB"
        elif marker == _EXIF and body.startswith(b"Exif\0"):
            header.exif = header.exif or body
        elif marker in (_JFIF, _ADOBE):
            header.names_colour_space |= body.startswith((b"JFIF", b"Adobe"))
        elif marker == _START_OF_SCAN:
            check_size(*header.size)
            return header
    raise InputError(_DAMAGED)


def read_jpeg(data: bytes, min_side: int | None = None) -> tuple[Array, int, Size]:
    """Return (upright pixels, step, upright full size); see `read_reduced` for the step."""
    header, orientation = read_header(data), 1
    if header.exif:
        from fundusreg.io.pictures import exif_orientation

        orientation = exif_orientation(header.exif)
    step = _step(header, orientation, min_side) if min_side else 1
    width, height = header.size
    size = (height, width) if orientation in (5, 6, 7, 8) else (width, height)
    return upright(decode(data, header, step), orientation), step, size


def decode(data: bytes, header: Header, step: int = 1, *, convert: bool = True) -> Array:
    """The stored pixels. With `convert=False`, three channels come as coded, RGB or YCbCr."""
    if data.rfind(b"\xff\xd9") < header.end:
        raise InputError(_DAMAGED)
    convert = convert or header.channels != 3
    if header.bits != 8 or header.lossless or not convert:
        import imagecodecs

        space = None if convert else "RGB"
        return imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    width, height = (-(-side // step) for side in header.size)
    try:
        # For CMYK this only looks for damage: Pillow, below, knows Adobe's inverted inks.
        space = {1: "GRAY", 4: "CMYK"}.get(header.channels, "RGB")
        least = {"min_width": width, "min_height": height} if step > 1 else {}
        pixels = simplejpeg.decode_jpeg(data, space, **least)
        if header.channels != 4 and pixels.shape[:2] == (height, width):
            return pixels
    except ValueError as error:
        if _LOST_DATA.search(str(error)):
            raise InputError(_DAMAGED) from None
    return _decode_with_pillow(data, header, step)


def _decode_with_pillow(data: bytes, header: Header, step: int) -> Array:
    """For CMYK, rare chroma sampling, and cameras' harmless departures from the standard."""
    from PIL.JpegImagePlugin import JpegImageFile

    picture = JpegImageFile(BytesIO(data))
    picture.draft(None, (header.size[0] // step, header.size[1] // step))
    return np.array(picture.convert("RGB") if header.channels == 4 else picture)


def _step(header: Header, orientation: int, min_side: int) -> int:
    if header.bits != 8 or header.lossless:
        return 1
    # Blocks start at the stored top left, so a flip moves a partial block to the near edge.
    width, height = header.size
    flipped = [width] * (orientation in (2, 3, 7, 8)) + [height] * (orientation in (3, 4, 6, 7))
    for step in (8, 4, 2):
        if min(width, height) >= step * min_side and not any(side % step for side in flipped):
            return step
    return 1
