import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from PIL import ImageOps

from fundusreg import Image, InputError, read
from fundusreg.io.read import looks_like_labels, read_labels, read_mask, read_reduced

# pytest resets the filters that the readers set.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


def exif(orientation):
    block = Pillow.Exif()
    block[0x0112] = orientation
    return block


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *(("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *(("TIFF", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "CMYK", "1")),
        *(("BMP", mode) for mode in ("RGB", "RGBA", "L", "P")),
        *(("JPEG", mode) for mode in ("RGB", "L", "CMYK")),
        ("WEBP", "RGB"),
        ("WEBP", "RGBA"),
        ("GIF", "P"),
    ],
)
def test_pictures_read_as_a_viewer_shows_them_whatever_their_name(tmp_path, picture, kind, mode):
    stored, path = Pillow.fromarray(picture).convert(mode), tmp_path / "眼底 глаз.dat"
    stored.save(path, kind, **{"JPEG": {"quality": 98}, "WEBP": {"lossless": True}}.get(kind, {}))
    shown = np.array(stored.convert("L" if mode in ("L", "LA", "1") else "RGB"))
    assert difference(read(path).pixels, shown) <= (2 if kind == "JPEG" else 0)


@pytest.mark.parametrize("channels", [np.s_[:], 1])
def test_deep_images_keep_every_bit(tmp_path, picture, channels):
    deep = np.ascontiguousarray(picture[..., channels].astype(np.uint16) * 16 + 5)
    colour = {"photometric": "rgb"} if deep.ndim == 3 else {}
    (tmp_path / "png").write_bytes(imagecodecs.png_encode(deep))
    (tmp_path / "jpeg").write_bytes(imagecodecs.jpeg8_encode(deep, lossless=True, bitspersample=12))
    tifffile.imwrite(tmp_path / "lzw", deep, compression="lzw", byteorder=">", **colour)
    if colour:
        tifffile.imwrite(tmp_path / "planes", deep.transpose(2, 0, 1), planarconfig=2, **colour)
    for path in tmp_path.iterdir():
        assert read(path).pixels.dtype == np.uint16
        np.testing.assert_array_equal(read(path).pixels, deep, path.name)


def test_lossy_twelve_bit_jpeg(tmp_path, picture):
    deep = picture.astype(np.uint16) * 16
    (tmp_path / "a").write_bytes(imagecodecs.jpeg8_encode(deep, 98, bitspersample=12))
    assert difference(read_reduced(tmp_path / "a", min_side=16)[0].pixels, deep) < 32


def test_float_tiff_keeps_values_and_loses_nan(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[-1.5, np.nan], [np.inf, 1e6]], np.float32))
    assert read(tmp_path / "a.tif").pixels.tolist() == [[-1.5, 0], [0, 1e6]]


def test_tiff_with_white_at_zero_is_inverted_but_its_labels_are_not(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0, 255]], np.uint8), photometric="miniswhite")
    assert read(tmp_path / "a.tif").pixels.tolist() == [[255, 0]]
    assert read_mask(tmp_path / "a.tif").tolist() == [[False, True]]


def test_imagej_calibration_is_a_scale_and_print_resolution_is_not(tmp_path, picture):
    path, grey = tmp_path / "a.tif", picture[..., 0]
    tifffile.imwrite(path, grey, imagej=True, resolution=(0.1, 0.05), metadata={"unit": "micron"})
    assert read(path).spacing_mm == pytest.approx((0.01, 0.02))
    tifffile.imwrite(path, grey, resolution=(300, 300), resolutionunit="inch")
    assert read(path).spacing_mm is None


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_orientation_is_applied(tmp_path, picture, kind, orientation):
    Pillow.fromarray(picture).save(tmp_path / "a", kind, exif=exif(orientation))
    with Pillow.open(tmp_path / "a") as stored:
        shown = np.array(ImageOps.exif_transpose(stored))
    assert difference(read(tmp_path / "a").pixels, shown) < 0.5


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [(272, 264), (271, 264), (272, 261), (270, 267)])
def test_reduced_pixels_keep_their_place(tmp_path, size, orientation):
    def centre(pixels):
        moments = cv2.moments(np.maximum(pixels.astype(np.float32) - 8, 0))
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"]

    y, x = np.indices(size[::-1])
    spot = 250 * np.exp(-((x - 90.3) ** 2 + (y - 170.6) ** 2) / 300)
    Pillow.fromarray(spot.astype(np.uint8)).save(tmp_path / "a.jpg", exif=exif(orientation))
    full = read(tmp_path / "a.jpg")
    image, step, full_size = read_reduced(tmp_path / "a.jpg", min_side=64)
    assert full_size == full.size
    assert step == 4 or (orientation not in (1, 5) and size != (272, 264))
    assert (centre(image.pixels) + 0.5) * step - 0.5 == pytest.approx(centre(full.pixels), abs=0.05)


def test_reading_a_jpeg_imports_no_other_decoder(tmp_path, picture):
    cv2.imwrite(str(tmp_path / "a.jpg"), picture)
    code = "import sys, fundusreg; fundusreg.read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.jpg"], text=True)
    assert not {"PIL", "pydicom", "scipy", "tifffile", "imagecodecs"} & set(loaded.split())


def test_a_jpeg_with_stray_bytes_or_a_trailer_reads_the_same(tmp_path, picture):
    data = cv2.imencode(".jpg", picture)[1].tobytes()
    (tmp_path / "a").write_bytes(data)
    (tmp_path / "b").write_bytes(data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1) + b"trailer")
    for side in (16, 64):
        clean, stray = (read_reduced(tmp_path / name, min_side=side)[0] for name in "ab")
        np.testing.assert_array_equal(clean.pixels, stray.pixels)


def test_frames_must_be_chosen(tmp_path, picture):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(picture)
        file.write(picture[::8, ::8], subfiletype=1)  # a thumbnail is no frame
        file.write(picture[:32])
    with pytest.raises(InputError, match=r"a\.tif: holds 2 frames \(0: 96 × 64 px; 1: 96 × 32"):
        read(tmp_path / "a.tif")
    with pytest.raises(InputError, match="no frame 2"):
        read(tmp_path / "a.tif", frame=2)
    assert read(tmp_path / "a.tif", frame=1).size == (96, 32)


@pytest.fixture(scope="module")
def samples(tmp_path_factory, picture, write_dicom, write_vol, write_heyex):
    folder, grey = tmp_path_factory.mktemp("samples"), picture[..., 1].copy()
    for suffix in ("jpg", "png", "bmp", "webp", "tif"):
        Pillow.fromarray(picture).save(folder / f"a.{suffix}")
    Pillow.fromarray(picture).save(folder / "progressive.jpg", progressive=True)
    deep = picture.astype(np.uint16) * 16
    (folder / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    (folder / "deep.jpg").write_bytes(imagecodecs.jpeg8_encode(deep, bitspersample=12))
    write_dicom(folder / "a.dcm", picture)
    write_dicom(
        folder / "j2k.dcm", grey, "1.2.840.10008.1.2.4.90", [imagecodecs.jpeg2k_encode(grey)]
    )
    write_vol(folder / "a.vol", grey)
    write_heyex(folder / "a.xml", (grey, "R"))
    return folder


SAMPLES = [f"a.{suffix}" for suffix in ("jpg", "png", "bmp", "webp", "tif", "dcm", "vol", "xml")]
SAMPLES += ["progressive.jpg", "deep.png", "deep.jpg", "j2k.dcm"]


@pytest.mark.parametrize("name", SAMPLES)
def test_cut_off_files_are_refused(samples, name, capfd):
    data, cut = (samples / name).read_bytes(), samples / "cut"
    for share in (0, 0.02, 0.3, 0.6, 0.9):
        cut.write_bytes(data[: int(share * len(data))])
        for reader in (read, lambda path: read_reduced(path, min_side=16)):
            with pytest.raises(InputError, match=r"cut: .*(cut.off|empty|known format)"):
                reader(cut)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(5000)])
def test_a_cut_off_jpeg_is_refused_though_padded_or_closed(samples, ending):
    data = (samples / "a.jpg").read_bytes()
    (samples / "cut").write_bytes(data[:-300] + ending)
    with pytest.raises(InputError, match="cut off"):
        read(samples / "cut")


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_damage_gives_an_image_or_an_input_error(samples, damaged, name, data):
    (samples / "fuzzed").write_bytes(data.draw(damaged((samples / name).read_bytes(), 700)))
    with suppress(InputError):
        assert read(samples / "fuzzed").pixels.shape[2:] in ((), (3,))


def test_huge_images_are_refused_from_the_header(samples, tmp_path, picture, write_dicom):
    png = bytearray((samples / "a.png").read_bytes())
    png[16:24] = struct.pack(">II", 20_000, 10_000)
    png[29:33] = zlib.crc32(png[12:29]).to_bytes(4)
    jpeg = bytearray((samples / "a.jpg").read_bytes())
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 10_000, 20_000)
    vol = bytearray((samples / "a.vol").read_bytes())
    struct.pack_into("<ii", vol, 48, 20_000, 10_000)
    for name, data in {"png": png, "jpeg": jpeg, "vol": vol}.items():
        (tmp_path / name).write_bytes(data)
    tifffile.imwrite(tmp_path / "tiff", picture)
    with tifffile.TiffFile(tmp_path / "tiff", mode="r+") as file:
        for tag, value in ("ImageWidth", 20_000), ("ImageLength", 10_000):
            file.pages[0].tags[tag].overwrite(value)
    write_dicom(tmp_path / "dicom", picture, Rows=10_000, Columns=20_000)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="20000 × 10000 px, over the limit of 150 megapixels"):
            read(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", None, "no such file"),
        ("a.png", b"%PDF-1.7 and so on", "not an image"),
        ("a.E2E", b"CMDb\0\0\0\0", "In HEYEX, export"),
        ("a.fda", b"FOCTFDA", "In IMAGEnet, export"),
        ("a.fds", b"FOCTFDS", "In IMAGEnet, export"),
        ("a.xml", b"<?xml version='1.0'?><a/>", "not a HEYEX export"),
    ],
)
def test_foreign_files_get_their_name_and_the_cause(tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((3, 40, 40)), r"shape \(3, 40, 40\)"),
        (np.zeros(9), "shape"),
        (np.zeros((0, 9)), "no pixels"),
        (np.zeros((9, 9), complex), "complex"),
        (None, "object"),
        (Image(np.zeros((9, 9)), (0, 1)), "spacing_mm"),
        (Image(np.zeros((9, 9)), laterality="both"), "laterality"),
    ],
)
def test_bad_arrays_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        read(source)


def test_arrays_take_types_that_opencv_knows(picture):
    assert np.shares_memory(read(picture).pixels, picture)
    assert read(np.array([[0, 300]])).pixels.dtype == np.uint16
    assert read(np.array([[[True], [False]]])).pixels.tolist() == [[255, 0]]
    assert read(np.ones((2, 2), ">f2")).pixels.dtype == np.float32
    assert read(Image(picture, laterality="OS")).laterality == "L"


def test_a_mask_is_the_same_however_it_was_saved(tmp_path):
    mask = cv2.circle(np.zeros((64, 96), np.uint8), (40, 30), 17, 1, -1)

    def with_palette(indices, colours):
        picture = Pillow.fromarray(indices)
        picture.putpalette(np.uint8(colours).tobytes())
        return picture

    forms = {
        "ones.png": mask,
        "float.tif": mask.astype(np.float32),
        "bits.tif": mask.astype(bool),
        "lossy.jpg": mask * 255,
        "soft.png": cv2.GaussianBlur(mask * 255, (0, 0), 1),
        "red.png": mask[..., None] * np.uint8([200, 0, 0]),
        "overlay.png": np.dstack([np.full((64, 96, 3), 255, np.uint8), mask * 90]),
        "black-overlay.png": np.dstack([np.zeros((64, 96, 3), np.uint8), mask * 255]),
        "indexed.png": with_palette(mask, [[0, 0, 80], [255, 255, 0]]),
        "reordered.png": with_palette(1 - mask, [[255, 255, 255], [0, 0, 0]]),
        "imagej.png": with_palette(mask * 255, np.repeat(np.arange(256)[::-1], 3)),
    }
    for name, form in forms.items():
        (Pillow.fromarray(form) if isinstance(form, np.ndarray) else form).save(tmp_path / name)
        assert np.count_nonzero(read_mask(tmp_path / name) != mask) <= 4, name
    assert read_labels(tmp_path / "indexed.png")[0].max() == 1


def test_masks_are_told_from_images(picture):
    instances = np.arange(96, dtype=np.uint16).reshape(8, 12).repeat(9, 0).repeat(9, 1)
    assert looks_like_labels(instances)
    assert looks_like_labels(np.eye(50, dtype=np.uint8))
    assert not looks_like_labels(np.pad(picture[..., 0], 200))
    assert not looks_like_labels(cv2.resize(picture, None, fx=3, fy=3))
    assert not looks_like_labels(cv2.GaussianBlur(np.pad(np.ones((30, 30), "f4"), 30), (0, 0), 2))
