import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.pixels import convert_color_space

from fundusreg import InputError, read

LOSSLESS = {
    uid.ExplicitVRLittleEndian: None,
    uid.ImplicitVRLittleEndian: None,
    uid.DeflatedExplicitVRLittleEndian: None,
    uid.RLELossless: None,
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(
        pixels, lossless=True, bitspersample=8 * pixels.itemsize
    ),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"),
}


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(251)])
@pytest.mark.parametrize("channels", [np.s_[:], 1])
def test_lossless_dicom_is_exact(tmp_path, picture, write_dicom, syntax, scale, channels):
    pixels, encode = picture[..., channels] * scale, LOSSLESS[syntax]
    image = read(write_dicom(tmp_path / "IM0001", pixels, syntax, encode and [encode(pixels)]))
    np.testing.assert_array_equal(image.pixels, pixels, strict=True)


def test_dicom_colour_spaces_become_rgb(tmp_path, picture, write_dicom):
    ybr = convert_color_space(picture, "RGB", "YBR_FULL")
    jfif = imagecodecs.jpeg8_encode(picture, 98, subsampling="422")
    unmarked = imagecodecs.jpeg8_encode(picture, 98, colorspace="YCbCr", outcolorspace="YCbCr")
    forms = [
        ("YBR_FULL", uid.ExplicitVRLittleEndian, None),
        ("YBR_FULL", uid.JPEGLosslessSV1, [imagecodecs.jpeg8_encode(ybr, lossless=True)]),
        ("YBR_FULL_422", uid.JPEGBaseline8Bit, [jfif]),
        ("RGB", uid.JPEGBaseline8Bit, [jfif]),  # a header that is wrong, as many are
        ("RGB", uid.JPEGBaseline8Bit, [unmarked[:2] + unmarked[20:]]),  # RGB, with no JFIF marker
    ]
    for colour, syntax, streams in forms:
        path = write_dicom(tmp_path / "a", ybr, syntax, streams, PhotometricInterpretation=colour)
        assert np.abs(read(path).pixels - picture.astype(int)).mean() < 2, (colour, syntax)


def test_dicom_palette_colour(tmp_path, write_dicom):
    elements = {"PhotometricInterpretation": "PALETTE COLOR"}
    for colour, levels in {"Red": [0, 9000], "Green": [300, 0], "Blue": [5, 6]}.items():
        elements[f"{colour}PaletteColorLookupTableDescriptor"] = [2, 0, 16]
        elements[f"{colour}PaletteColorLookupTableData"] = np.array(levels, "<u2").tobytes()
    image = read(write_dicom(tmp_path / "a", np.uint8([[1, 0]]), **elements))
    assert image.pixels.tolist() == [[[9000, 0, 6], [0, 300, 5]]]


def test_monochrome1_is_inverted_within_its_bits(tmp_path, write_dicom):
    pixels = np.array([[0, 95, 4095]], np.uint16)
    elements = {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "HighBit": 11}
    image = read(write_dicom(tmp_path / "a", pixels, **elements))
    assert image.pixels.tolist() == [[4095, 4000, 0]]


@pytest.mark.parametrize(
    ("elements", "spacing", "eye"),
    [
        (
            {"PixelSpacing": [0.01, 0.02], "ImageLaterality": "L", "Laterality": "R"},
            (0.02, 0.01),
            "L",
        ),
        ({"PixelSpacing": [0, 0], "ImageLaterality": "", "Laterality": "R"}, None, "R"),
        ({"PixelSpacing": None, "ImageLaterality": "B"}, None, None),
        ({"PixelSpacing": [1, 1]}, None, None),
    ],
)
def test_dicom_scale_and_laterality(tmp_path, picture, write_dicom, elements, spacing, eye):
    image = read(write_dicom(tmp_path / "a", picture, **elements))
    assert (image.spacing_mm, image.laterality) == (spacing, eye)
    assert bool(image.scale_source) == bool(spacing)


def test_dicom_frames_and_their_shared_scale(tmp_path, picture, write_dicom):
    measures, group = pydicom.Dataset(), pydicom.Dataset()
    measures.PixelSpacing, group.PixelMeasuresSequence = [0.004, 0.005], [measures]
    frames = [picture[..., channel].copy() for channel in range(3)]
    streams = [imagecodecs.jpegls_encode(frame) for frame in frames]
    shared = {"SharedFunctionalGroupsSequence": [group]}
    path = write_dicom(tmp_path / "a", frames[0], uid.JPEGLSLossless, streams, **shared)
    with pytest.raises(InputError, match=r"3 frames \(0 to 2\)"):
        read(path)
    np.testing.assert_array_equal(read(path, frame=2).pixels, frames[2])
    assert read(path, frame=2).spacing_mm == (0.005, 0.004)


def test_dicom_without_a_preamble(tmp_path, picture, write_dicom):
    data = pydicom.dcmread(write_dicom(tmp_path / "a", picture))
    pydicom.dcmwrite(tmp_path / "b", pydicom.Dataset(dict(data.items())), implicit_vr=False)
    np.testing.assert_array_equal(read(tmp_path / "b").pixels, picture)


def test_dicom_video_is_named(tmp_path, picture, write_dicom):
    with pytest.raises(InputError, match="MPEG2"):
        read(write_dicom(tmp_path / "a", picture, uid.MPEG2MPML, [b"video!"]))


def test_vol(tmp_path, picture, write_vol):
    image = read(write_vol(tmp_path / "a", picture[..., 0], (0.01, 0.02), b"OS"))
    np.testing.assert_array_equal(image.pixels, picture[..., 0])
    assert (image.spacing_mm, image.laterality) == ((0.01, 0.02), "L")


def test_heyex_xml(tmp_path, picture, write_heyex):
    series = (picture[..., 0], "R"), (picture[..., 1], "L")
    path = write_heyex(tmp_path / "a.xml", *series, spacing=(0.01, 0.02))
    with pytest.raises(InputError, match=r"\(0: IR, eye R; 1: IR, eye L\)"):
        read(path)
    image = read(path, frame=1)
    np.testing.assert_array_equal(image.pixels, picture[..., 1])
    assert (image.spacing_mm, image.laterality) == ((0.01, 0.02), "L")

    (tmp_path / "A1.tif").unlink()
    with pytest.raises(InputError, match=r"A1\.TIF is not beside it") as refusal:
        read(path, frame=1)
    assert "Private" not in str(refusal.value)
