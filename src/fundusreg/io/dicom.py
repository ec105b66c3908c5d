"""DICOM: pixels, scale and laterality. No other element is decoded."""

import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import pixel_array

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io import jpeg
from fundusreg.io.image import Image, Laterality, check_size, choose_frame, valid_spacing

_COMPRESSED = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)

# Its warnings can quote elements, and so a patient's details.
warnings.filterwarnings("ignore", module=r"pydicom\b")


def read_dicom(path: Path, frame: int | None) -> Image:
    """One frame, as grey with white brightest, or as RGB."""
    data = pydicom.dcmread(path, defer_size="1 MB", force=True)
    if "Rows" not in data or "PixelData" not in data:
        raise InputError("is DICOM with no image in it: a report or an index, or a cut-off file.")
    check_size(data.Columns, data.Rows)
    count = int(data.get("NumberOfFrames") or 1)
    index = choose_frame(frame, count)
    if "TransferSyntaxUID" not in data.file_meta:  # a bare data set
        implicit = data.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        data.file_meta.TransferSyntaxUID = syntax
    pixels = _decode(data, index, count)
    if pixels.shape[:2] != (data.Rows, data.Columns):
        raise InputError("is damaged: its picture is not of the size that its header gives.")
    if data.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, data)
    elif data.PhotometricInterpretation == "MONOCHROME1":
        pixels = ~pixels if pixels.dtype.kind == "i" else ~pixels & (2**data.BitsStored - 1)
    spacing = _spacing(data, index)
    return Image(pixels, spacing, _laterality(data), "DICOM PixelSpacing" if spacing else None)


def _decode(data: pydicom.Dataset, index: int, count: int) -> Array:
    syntax = data.file_meta.TransferSyntaxUID
    if syntax in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        return pixel_array(data, index=index)
    if syntax not in _COMPRESSED:
        raise InputError(f"is DICOM coded as {syntax.name}, which is not read. Export it as JPEG.")
    # pydicom's own decoders lack 12-bit and lossless JPEG, unless a GPL package is added.
    stream = get_frame(data.PixelData, index, number_of_frames=count)
    is_ybr = data.PhotometricInterpretation in ("YBR_FULL", "YBR_FULL_422")
    if syntax in uid.JPEGTransferSyntaxes:
        header = jpeg.read_header(stream)
        # A lossy stream that names its colour space is right more often than the header is.
        convert = not header.lossless and (is_ybr or header.names_colour_space)
        pixels = jpeg.decode(stream, header, convert=convert)
        is_ybr = is_ybr and not convert
    elif syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(stream)
    else:
        pixels = imagecodecs.jpeg2k_decode(stream)
    if pixels.shape == (3, data.Rows, data.Columns):
        pixels = np.moveaxis(pixels, 0, -1)
    if data.get("PixelRepresentation") == 1 and pixels.dtype.kind == "u":
        spare = 8 * pixels.itemsize - data.BitsStored
        pixels = (pixels << spare).view(f"i{pixels.itemsize}") >> spare
    return convert_color_space(pixels, "YBR_FULL", "RGB") if is_ybr else pixels


def _spacing(data: pydicom.Dataset, index: int) -> tuple[float, float] | None:
    groups = [
        *(data.get("PerFrameFunctionalGroupsSequence") or [])[index : index + 1],
        *(data.get("SharedFunctionalGroupsSequence") or []),
    ]
    measures = [item for group in groups for item in group.get("PixelMeasuresSequence") or []]
    for holder in (*measures, data):
        try:
            between_rows, between_columns = map(float, holder.PixelSpacing)
        except (AttributeError, TypeError, ValueError):
            continue
        if not between_rows == between_columns == 1:  # what converters write when they do not know
            return valid_spacing(between_columns, between_rows)
    return None


def _laterality(data: pydicom.Dataset) -> Laterality | None:
    return Laterality.parse(data.get("ImageLaterality") or data.get("Laterality"))
