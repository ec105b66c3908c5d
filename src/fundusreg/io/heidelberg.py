"""The en-face image of Heidelberg Engineering's raw (.vol) and XML exports."""

import struct
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from fundusreg.errors import InputError
from fundusreg.io.image import Image, Laterality, check_size, choose_frame, valid_spacing

# A-scans, B-scans, depth; en-face width, height, mm/px in x and y; the eye; a B-scan's header size.
# The patient's details come later in the header, and are never read.
_VOL_FIELDS = struct.Struct("<12x3i24x2i2d12x4s12xi")
_VOL_HEADER_BYTES = 2048


def read_vol(path: Path, frame: int | None) -> Image:
    """The scanning laser image that a .vol file holds before its B-scans."""
    choose_frame(frame, 1)
    with path.open("rb") as file:
        fields = _VOL_FIELDS.unpack(file.read(_VOL_FIELDS.size))
        a_scans, b_scans, depth, width, height, mm_x, mm_y, eye, scan_header = fields
        check_size(width, height)
        scans = b_scans * (scan_header + 4 * a_scans * depth)
        if path.stat().st_size < _VOL_HEADER_BYTES + width * height + max(scans, 0):
            raise InputError("is cut off: it is shorter than its .vol header says.")
        file.seek(_VOL_HEADER_BYTES)
        pixels = np.fromfile(file, np.uint8, width * height).reshape(height, width)
    spacing = valid_spacing(mm_x, mm_y)
    laterality = Laterality.parse(eye[:2].decode("latin-1"))
    return Image(pixels, spacing, laterality, "Heidelberg .vol header" if spacing else None)


def read_heyex_xml(path: Path, frame: int | None, read_picture: Callable[[Path], Image]) -> Image:
    """The en-face picture that a HEYEX XML export names, from the same folder."""
    root = ElementTree.parse(path).getroot()
    if root.tag != "HEDX":
        raise InputError("is XML, but not a HEYEX export.")
    found = [
        (series, image)
        for series in root.iter("Series")
        for image in series.findall("Image")
        if image.findtext("ImageType/Type") != "OCT" and image.findtext("ImageData/ExamURL")
    ]
    if not found:
        raise InputError("is a HEYEX export with no en-face image.")
    eyes = [
        Laterality.parse(image.findtext("Laterality") or series.findtext("Laterality"))
        for series, image in found
    ]
    names = [
        f"{image.findtext('ImageType/LightSource') or 'image'}, eye {eye or 'unknown'}"
        for (_, image), eye in zip(found, eyes, strict=True)
    ]
    index = choose_frame(frame, len(found), names)
    image = found[index][1]
    # Its folders are those of the exporting machine, and may be named after the patient.
    name = PureWindowsPath(unquote(image.findtext("ImageData/ExamURL", "").strip())).name
    beside = [file for file in path.parent.iterdir() if file.name.casefold() == name.casefold()]
    if not beside:
        raise InputError(f"its picture {name} is not beside it. Copy the whole export folder.")
    picture = read_picture(beside[0])
    width, height, mm_x, mm_y = (
        float(image.findtext(f"OphthalmicAcquisitionContext/{tag}", "").replace(",", ".") or 0)
        for tag in ("Width", "Height", "ScaleX", "ScaleY")
    )
    if width and (picture.size[0] != width or picture.size[1] < height):  # a text bar may follow
        raise InputError(f"its picture {name} is not of the size that it gives, so was resized.")
    spacing = valid_spacing(mm_x, mm_y)
    return Image(picture.pixels, spacing, eyes[index], "HEYEX XML" if spacing else None)
