"""TIFF, with the scale of a file calibrated in ImageJ."""

import logging
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.image import Image, check_size, choose_frame, valid_spacing
from fundusreg.io.pixels import cmyk_to_rgb, upright

_MM_PER_UNIT = {"mm": 1.0, **dict.fromkeys(("micron", "microns", "um", "µm", "\\u00B5m"), 1e-3)}
_READ_AS_STORED = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)

# Its warnings can quote tags, and so a patient's details.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(path: Path, frame: int | None, *, labels: bool) -> tuple[Image, Array | None]:
    """Return (image, palette or None). With `labels`, an inverted display is not applied."""
    with tifffile.TiffFile(path) as file:
        pages = [page.aspage() for page in file.pages]
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
        imagej = file.imagej_metadata or {}
        if not pages or imagej.get("images", 1) > len(pages):
            raise InputError("is cut off or damaged: TIFF pages are missing.")
        sizes = [f"{page.imagewidth} × {page.imagelength} px" for page in pages]
        page = pages[choose_frame(frame, len(pages), sizes)]
        check_size(page.imagewidth, page.imagelength)
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max() > file.filehandle.size or page.imagedepth != 1:
            raise InputError("is cut off or damaged: part of the TIFF picture is missing.")
        if page.samplesperpixel > 5:
            raise InputError(f"has {page.samplesperpixel} channels, where grey or RGB is needed.")
        samples, palette = _samples(page, labels)
        orientation = int(page.tags.valueof("Orientation", 1))
        spacing = None
        if (unit := _MM_PER_UNIT.get(imagej.get("unit", ""))) and all(page.resolution):
            x, y = (unit / per_unit for per_unit in page.resolution)
            spacing = valid_spacing(y, x) if orientation > 4 else valid_spacing(x, y)
    source = "ImageJ calibration" if spacing else None
    return Image(upright(samples, orientation), spacing, scale_source=source), palette


def _samples(page: tifffile.TiffPage, labels: bool) -> tuple[Array, Array | None]:
    samples, kind = page.asarray(), page.photometric
    if page.axes.startswith("S"):
        samples = np.moveaxis(samples, 0, -1)
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
        shift = 8 if page.colormap.max() > 255 else 0
        return samples.astype(f"u{samples.itemsize}"), (page.colormap.T >> shift).astype(np.uint8)
    if kind == PHOTOMETRIC.SEPARATED:
        return cmyk_to_rgb(samples), None
    if kind == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        return samples, None  # the JPEG decoder has made it RGB
    if kind not in _READ_AS_STORED:
        name = getattr(kind, "name", kind)
        raise InputError(f"is a TIFF in the colour space {name}. Save it as RGB or grey.")
    if kind == PHOTOMETRIC.MINISWHITE and samples.dtype == bool:
        return ~samples, None
    if kind == PHOTOMETRIC.MINISWHITE and not labels:
        top = 2**page.bitspersample - 1 if samples.dtype.kind == "u" else np.nanmax(samples)
        return top - samples, None
    return samples, None
