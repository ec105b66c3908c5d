from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image as Pillow

from fundusreg import InputError, read
from fundusreg.io.atomic import atomic_file, atomic_folder
from fundusreg.io.read import read_labels
from fundusreg.io.write import image_suffix, write_image


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("shape", [(1, 1), (131, 37), (131, 37, 3)])
def test_images_are_written_exactly(tmp_path, dtype, shape):
    pixels = np.random.default_rng(0).integers(-(2**15), 2**15, shape).astype(dtype)
    for suffix in {image_suffix(pixels.dtype), ".TIFF"}:
        path = tmp_path / f"a{suffix}"
        write_image(path, pixels)
        np.testing.assert_array_equal(read(path).pixels, pixels, strict=True)
        if suffix == ".png":
            other = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
            np.testing.assert_array_equal(other[..., ::-1] if other.ndim == 3 else other, pixels)
            with Pillow.open(path) as picture:
                picture.verify()


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_labels_keep_their_palette(tmp_path, name):
    palette = np.uint8([[0, 0, 0], [255, 0, 9], [3, 200, 0]])
    write_image(tmp_path / name, np.uint8([[0, 2, 1]]), palette=palette)
    values, colours = read_labels(tmp_path / name)
    assert (values.tolist(), colours[:3].tolist()) == ([[0, 2, 1]], palette.tolist())


@pytest.mark.parametrize(("name", "dtype"), [("a.jpg", "u1"), ("a.png", "f4")])
def test_formats_that_would_lose_data_are_refused(tmp_path, name, dtype):
    with pytest.raises(InputError, match=r"name it .*\.tif"):
        write_image(tmp_path / name, np.zeros((4, 4), dtype))
    assert not contents(tmp_path)


def test_a_failed_write_leaves_what_was_there(tmp_path):
    (tmp_path / "a").write_text("old")
    for target in (tmp_path / "a", tmp_path / "new" / "folder" / "b"):
        with pytest.raises(KeyboardInterrupt), atomic_file(target) as path:
            path.write_text("half")
            raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old"}


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_not_written_over_under_any_name(tmp_path, link):
    (tmp_path / "a").write_text("input")
    link(tmp_path / "b", tmp_path / "a")
    inputs = [None, np.zeros(2), str(tmp_path / "b")]
    with pytest.raises(InputError, match="is an input"), atomic_file(tmp_path / "a", inputs=inputs):
        pass
    with (
        pytest.raises(InputError, match="is an input"),
        atomic_folder(tmp_path, inputs=inputs, stale=["a"]) as staging,
    ):
        (staging / "c").write_text("new")
    assert contents(tmp_path) == {"a": "input", "b": "input"}


def test_a_folder_gets_new_files_loses_stale_ones_and_keeps_others(tmp_path):
    for name in ("a", "warped.tif", "notes"):
        (tmp_path / name).write_text("old")
    with atomic_folder(tmp_path, stale=["warped.*"]) as staging:
        for name in ("a", "warped.png"):
            (staging / name).write_text("new")
    assert contents(tmp_path) == {"a": "new", "warped.png": "new", "notes": "old"}


def test_a_folder_is_restored_if_one_file_cannot_move_in(tmp_path):
    for name in ("a", "z"):
        (tmp_path / name).write_text("old")
    with pytest.raises(OSError), atomic_folder(tmp_path) as staging:
        (staging / "z").mkdir()
        for name in ("a", "b", "z/c"):
            (staging / name).write_text("new")
    assert contents(tmp_path) == {"a": "old", "z": "old"}
