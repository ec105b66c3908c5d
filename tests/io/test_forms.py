"""One image in any form registers alike, and nothing about its patient comes out."""

import base64
import json
import re

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from pydicom import uid

from fundusreg import Image, load_transform, read, register
from fundusreg.report.decisions import Choice, decide
from fundusreg.simulation.drawing import draw_pair


@pytest.fixture(scope="module")
def pair():
    return draw_pair(0)


@pytest.fixture(scope="module")
def reference(pair):
    return register(pair.fixed, pair.moving[..., 1]).transform.to_fixed(pair.moving_points)


def with_bar(pixels):
    bar = np.zeros((100, *pixels.shape[1:]), np.uint8)
    for line, text in enumerate(["Private, Person  24.07.1931", "PRIVATE-ID-0001  IR 30 ART  OD"]):
        cv2.putText(bar, text, (8, 24 + 34 * line), 0, 0.8, (255, 255, 255), 2)
    return np.vstack([pixels, bar])


@pytest.fixture(scope="module")
def forms(tmp_path_factory, pair, write_dicom, write_vol, write_heyex):
    folder, grey = tmp_path_factory.mktemp("forms"), pair.moving[..., 1].copy()
    deep, outside = grey * np.uint16(16), pair.moving.max(axis=2) < 20
    turned = Pillow.Exif()
    turned[0x0112] = 6
    Pillow.fromarray(np.rot90(grey)).save(folder / "turned.jpg", quality=97, exif=turned)
    Pillow.fromarray(pair.moving).convert("CMYK").save(folder / "cmyk.tif")
    cv2.imwrite(str(folder / "deep.png"), deep)
    cv2.imwrite(str(folder / "bar.png"), with_bar(grey))
    cv2.imwrite(str(folder / "white.bmp"), np.where(outside, 255, grey))
    tifffile.imwrite(folder / "float.tif", grey / np.float32(255))
    write_dicom(folder / "inverse.dcm", ~deep, PhotometricInterpretation="MONOCHROME1")
    streams = [imagecodecs.jpeg8_encode(grey, lossless=True)]
    write_dicom(folder / "lossless.dcm", grey, uid.JPEGLosslessSV1, streams, ImageLaterality="L")
    write_vol(folder / "a.vol", grey)
    write_heyex(folder / "a.xml", (grey, "R"))
    return folder


EXACT = ["deep.png", "float.tif", "inverse.dcm", "lossless.dcm", "a.vol", "a.xml", "cmyk.tif"]


@pytest.mark.parametrize("name", [*EXACT, "turned.jpg", "bar.png", "white.bmp"])
def test_every_form_gives_the_same_transform(pair, forms, reference, name):
    result = register(pair.fixed, forms / name)
    apart = np.linalg.norm(result.transform.to_fixed(pair.moving_points) - reference, axis=1)
    assert result.verdict == "accept"
    assert apart.mean() < (0.05 if name in EXACT else 0.15)


def test_pixels_that_are_not_square(pair, write_dicom, tmp_path):
    squashed = cv2.resize(pair.moving, None, fx=1, fy=0.5, interpolation=cv2.INTER_AREA)
    result = register(pair.fixed, write_dicom(tmp_path / "a", squashed, PixelSpacing=[0.04, 0.02]))
    landed = result.transform.to_fixed((pair.moving_points + 0.5) * [1, 0.5] - 0.5)
    assert result.verdict == "accept"
    assert np.linalg.norm(landed - pair.fixed_points, axis=1).mean() < 0.5


def test_scales_that_are_wrong_do_not_spoil_a_match(pair):
    result = register(Image(pair.fixed, (0.3528, 0.3528)), Image(pair.moving, (0.02, 0.02)))
    landed = result.transform.to_fixed(pair.moving_points)
    assert np.linalg.norm(landed - pair.fixed_points, axis=1).mean() < 0.5


def test_the_same_bar_and_label_do_not_match_different_eyes(pair):
    exports = [with_bar(pixels[100:-100, 100:-100]) for pixels in (pair.fixed, draw_pair(1).fixed)]
    for export in exports:
        cv2.putText(export, "OD 0:32", (8, 24), 0, 0.6, (255, 255, 255), 2)
    assert register(*exports).verdict == "reject"


def test_left_against_right_lowers_the_verdict(forms):
    result = register(forms / "a.vol", forms / "lossless.dcm")
    assert result.verdict != "accept"
    assert "left" in result.reason and "right" in result.reason


@pytest.mark.parametrize("names", [("a.vol", "a.xml"), ("inverse.dcm", "lossless.dcm")])
def test_patient_fields_reach_no_output(run, forms, tmp_path, names):
    status, *printed = run("register", *(forms / name for name in names), "-o", tmp_path)
    assert status == 0
    for text in [*printed, *(path.read_text("latin-1") for path in tmp_path.iterdir())]:
        assert not re.search("PRIVATE-ID|Private|19310724", text)


def test_a_bar_is_blanked_in_every_picture_written(run, pair, forms, tmp_path):
    cv2.imwrite(str(tmp_path / "fixed.png"), with_bar(pair.moving[..., 1]))
    folder = tmp_path / "out"
    assert run("register", tmp_path / "fixed.png", forms / "bar.png", "-o", folder)[0] == 0
    assert run("apply", folder, forms / "bar.png", "-o", folder / "applied.png")[0] == 0
    page = (folder / "report.html").read_text("utf-8")
    embedded = re.findall(r"data:image/(?:png|jpeg|webp);base64,([\w+/=]+)", page)
    pictures = [cv2.imdecode(np.frombuffer(base64.b64decode(e), np.uint8), 0) for e in embedded]
    assert len(pictures) >= 2
    for picture in [*pictures, *(read(path).pixels for path in folder.glob("*.png"))]:
        assert picture[int(0.86 * len(picture)) :].max() < 30


def test_exported_landmarks_start_a_registration(run, pair, forms, reference, tmp_path):
    cv2.imwrite(str(tmp_path / "fixed.png"), pair.fixed[..., ::-1])
    images = tmp_path / "fixed.png", forms / "a.vol"
    run("register", *images, "-o", tmp_path / "first")
    run("export", tmp_path / "first", "-o", tmp_path / "bigwarp.csv")
    assert run("register", *images, "--landmarks", tmp_path / "bigwarp.csv", "-o", tmp_path)[0] == 0
    landed = load_transform(tmp_path / "transform.json").to_fixed(pair.moving_points)
    assert np.linalg.norm(landed - reference, axis=1).mean() < 0.15


@pytest.mark.parametrize(("verdict", "status"), [("accept", 0), ("review", 3), ("reject", 1)])
def test_apply_and_export_follow_the_verdict(run, forms, tmp_path, verdict, status):
    moving = "lossless.dcm" if verdict == "review" else "a.xml"
    run("register", forms / "a.vol", forms / moving, "-o", tmp_path)
    if verdict == "reject":
        decide(tmp_path, Choice.REJECTED)
    (tmp_path / "p.json").write_text(json.dumps({"type": "Point", "coordinates": [250, 250]}))
    assert run("apply", tmp_path, tmp_path / "p.json", "-o", tmp_path / "q.json")[0] == status
    assert run("export", tmp_path / "transform.json", "-o", tmp_path / "a.mha")[0] == status
    assert (tmp_path / "q.json").exists() == (tmp_path / "a.mha").exists() == (status != 1)
