"""Read an image from any supported file, telling the format from its first bytes."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.io.files import reading
from fundusreg.io.image import Image, ImageSource, Laterality, choose_frame, valid_spacing
from fundusreg.io.jpeg import read_jpeg
from fundusreg.io.pixels import grey_or_rgb

_SIGNATURES: dict[str, tuple[bytes, ...]] = {
    "jpeg": (b"\xff\xd8\xff",),
    "Png": (b"\x89PNG\r\n\x1a\n",),
    "Bmp": (b"BM",),
    "Gif": (b"GIF87a", b"GIF89a"),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "vol": (b"HSF-OCT",),
    "xml": (b"<?xml", b"<HEDX", b"\xef\xbb\xbf<", b"\xff\xfe<\0"),
    "dicom": (b"\2\0\0\0", b"\2\0\1\0", *(bytes([8, 0, element, 0]) for element in range(0x17))),
}
_E2E = (
    "is a Heidelberg E2E file, which is not read. In HEYEX, export the image as raw data (.vol), "
    "XML, DICOM or a picture."
)
_TOPCON = (
    "is a Topcon FDA or FDS file, which is not read. In IMAGEnet, export the fundus image as "
    "DICOM, TIFF or PNG."
)
_FOREIGN = "is not an image in a known format (JPEG, PNG, TIFF, BMP, WebP, DICOM, .vol, HEYEX XML)."


def read(source: ImageSource, *, frame: int | None = None) -> Image:
    """Read a file, or check an array or an Image: upright, grey (H, W) or RGB (H, W, 3).

    `frame` (from 0) chooses among the images of a file that holds several.
    """
    return _read(source, frame, None)[0]


def read_reduced(
    source: ImageSource, *, min_side: int = 1024, frame: int | None = None
) -> tuple[Image, int, Size]:
    """As `read`, but decode a large JPEG at 1/step of its size. Return (image, step, full size).

    The step is 1, 2, 4 or 8, and leaves both sides at least `min_side`. Reduced pixel i is centred
    on the full coordinate (i + 0.5) * step - 0.5; the last row and column may be partial.
    """
    return _read(source, frame, min_side)


def read_labels(source: ImageSource, *, frame: int | None = None) -> tuple[Array, Array | None]:
    """Read a label image as (stored values, (N, 3) palette or None)."""
    if not isinstance(source, str | PathLike):
        return read(source, frame=frame).pixels, None
    with reading(source, "image") as path:
        kind = _kind(path)
        image, palette = _decode(path, kind, frame, labels=True)
        values = grey_or_rgb(image.pixels)
        if image.pixels.shape[2:] in ((2,), (4,)) and not values.any():
            alpha = image.pixels[..., -1]  # drawn in black on a transparent layer
            values = values if alpha.all() else grey_or_rgb(alpha)
    if kind == "jpeg":  # no label survives its compression, only bright against dark
        level = values if values.ndim == 2 else values.max(axis=2)
        values = grey_or_rgb(level > max(level.max() / 2, 16))
    return values, palette


def looks_like_labels(pixels: Array) -> bool:
    """Whether pixels are a mask: a few values, or values that each fill flat patches."""
    used = np.flatnonzero(pixels.reshape(len(pixels), -1).any(axis=1))
    rows = pixels[used[:: max(1, len(used) // 48)]]
    if rows.ndim == 3:
        rows = rows @ np.array([1 << 32, 1 << 16, 1])
    _, index, counts = np.unique(rows[:, 1:], return_inverse=True, return_counts=True)
    repeats = np.bincount(index[rows[:, 1:] == rows[:, :-1]], minlength=len(counts))
    return len(counts) <= 8 or bool(np.mean(repeats > 0.8 * counts) > 0.6)


def read_mask(source: ImageSource) -> Array:
    """Read a mask as (H, W) booleans: what is not zero, or over half where edges are soft."""
    values, palette = read_labels(source)
    if palette is not None and palette[0].any():
        # Indices carry the meaning, unless an optimiser moved black away from index 0.
        # ImageJ's inverted table has its black at 255, and that is the foreground.
        used = np.unique(values)
        if not palette[used[used < 255]].any(axis=1).all():
            values = palette[values]
    if values.ndim == 3:
        values = values.max(axis=2)
    top = values.max()
    if values.dtype.kind == "f" and top <= 1:
        return values >= 0.5
    if values.dtype == np.uint8 and top == 255 and len(np.unique(values[values > 0])) > 16:
        return values >= 128
    return values > 0


def _read(source: ImageSource, frame: int | None, min_side: int | None) -> tuple[Image, int, Size]:
    if not isinstance(source, str | PathLike):
        image = _checked(source, frame)
        return image, 1, image.size
    with reading(source, "image") as path:
        kind = _kind(path)
        if kind == "jpeg" and min_side:
            choose_frame(frame, 1)
            pixels, step, size = read_jpeg(path.read_bytes(), min_side)
            return Image(grey_or_rgb(pixels)), step, size
        image, palette = _decode(path, kind, frame, labels=False)
        pixels = image.pixels
        if palette is not None:
            is_grey = (palette == palette[:, :1]).all()
            pixels = (palette[:, 0] if is_grey else palette).take(pixels, axis=0, mode="clip")
        image = replace(image, pixels=grey_or_rgb(pixels))
    return image, 1, image.size


def _checked(source: Array | Image, frame: int | None) -> Image:
    image = source if isinstance(source, Image) else Image(source)
    try:
        choose_frame(frame, 1)
        pixels = grey_or_rgb(np.asarray(image.pixels))
        spacing, eye = image.spacing_mm, Laterality.parse(image.laterality)
        if spacing is not None and not (np.shape(spacing) == (2,) and valid_spacing(*spacing)):
            raise InputError(f"has spacing_mm {spacing}, where a positive (x, y) is needed.")
        if image.laterality and not eye:
            raise InputError(f"has laterality {image.laterality!r}, where L or R is needed.")
    except InputError as error:
        raise InputError(f"The image array {error}") from None
    return replace(image, pixels=pixels, laterality=eye)


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(132)
    if head[128:] == b"DICM":  # first, since a DICOM preamble may hold a TIFF header
        return "dicom"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WebP"
    for kind, signatures in _SIGNATURES.items():
        if head.startswith(signatures):
            return kind
    if head.startswith(b"CMDb") or path.suffix.lower() == ".e2e":
        raise InputError(_E2E)
    if head.startswith(b"FOCT") or path.suffix.lower() in (".fda", ".fds"):
        raise InputError(_TOPCON)
    raise InputError(_FOREIGN)


def _decode(
    path: Path, kind: str, frame: int | None, *, labels: bool
) -> tuple[Image, Array | None]:
    """Return (stored samples, palette or None). Each library is imported only when needed."""
    if kind == "jpeg":
        choose_frame(frame, 1)
        return Image(read_jpeg(path.read_bytes())[0]), None
    if kind == "tiff":
        from fundusreg.io.tiff import read_tiff

        return read_tiff(path, frame, labels=labels)
    if kind == "dicom":
        from fundusreg.io.dicom import read_dicom

        return read_dicom(path, frame), None
    if kind in ("vol", "xml"):
        from fundusreg.io.heidelberg import read_heyex_xml, read_vol

        return read_vol(path, frame) if kind == "vol" else read_heyex_xml(path, frame, read), None
    from fundusreg.io.pictures import read_picture

    samples, palette = read_picture(path, kind, frame)
    return Image(samples), palette
