from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image

import fundusreg
from fundusreg import Verdict
from fundusreg.geometry import Linear
from fundusreg.io.write import write_image
from fundusreg.report.decisions import Choice, decide
from fundusreg.simulation.camera import Camera, shared_points
from fundusreg.simulation.drawing import draw_retina, draw_view
from fundusreg.studies.mosaic import layout

RING = [(18 * np.cos(turn), 18 * np.sin(turn)) for turn in np.arange(6) * np.pi / 3]
CAMERAS = [Camera(384, 36, gaze, n - 3, 0.02) for n, gaze in enumerate([*RING, (0, 0)])]
THREE = [0, 1, 6]


@pytest.fixture(scope="module")
def views():
    return [draw_view(0, camera, visit) for visit, camera in enumerate(CAMERAS)]


@pytest.fixture(scope="module")
def seven(views):
    return fundusreg.mosaic(views)


@pytest.fixture
def files(views, tmp_path):
    paths = [tmp_path / f"Jane Doe {index}.png" for index in THREE]
    for path, index in zip(paths, THREE, strict=True):
        write_image(path, views[index])
    return paths


def test_seven_fields_meet_in_every_overlap(seven):
    assert (seven.verdict, seven.anchor, seven.left_out) == ("accept", 6, [])
    assert len(seven.seams) >= 12
    for i, j in combinations(range(7), 2):
        if len(points := shared_points(CAMERAS[i], CAMERAS[j], margin=0.05)):
            first = seven.transforms[i].to_fixed(points)
            second = seven.transforms[j].to_fixed(CAMERAS[i].carry(points, CAMERAS[j]))
            assert np.linalg.norm(first - second, axis=1).mean() < 0.5


def test_the_picture_and_its_coverage_follow_the_transforms(seven, views):
    inside = CAMERAS[0].sees(CAMERAS[0].grid(), margin=0.045)  # To the middle of the fade.
    masks = [transform.warp(inside) for transform in seven.transforms]
    assert (seven.coverage == np.sum(masks, axis=0)).mean() > 0.95
    for transform, view in zip(seven.transforms, views, strict=True):
        back = transform.inverse().warp(seven.pixels)
        slopes = [np.gradient(np.log1p(p[..., 1] * 1.0))[0][inside] for p in (back, view)]
        assert np.corrcoef(*np.clip(slopes, -0.3, 0.3))[0, 1] > 0.75


def test_order_and_exposure_do_not_matter(views):
    fields = [views[index] for index in THREE]
    plain = fundusreg.mosaic(fields)
    assert np.array_equal(fundusreg.mosaic(fields[::-1]).pixels, plain.pixels)
    dim = fundusreg.mosaic([(fields[0] * 0.5).astype(np.uint8), *fields[1:]])
    points = shared_points(CAMERAS[0], CAMERAS[0], margin=0.2)
    ratios = []
    for index in range(3):
        spots = [np.rint(m.transforms[index].to_fixed(points)).astype(int).T for m in (dim, plain)]
        greens = [m.pixels[y, x, 1].mean() for m, (x, y) in zip((dim, plain), spots, strict=True)]
        ratios.append(greens[0] / greens[1])
    assert np.ptp(ratios) < 0.03


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_grey_fields_keep_their_type_and_range(views, dtype):
    fields = [views[index][..., 1].astype(dtype) * 100 for index in (0, 6)]
    result = fundusreg.mosaic(fields, scale=0.5)
    assert (result.pixels.dtype, result.pixels.ndim) == (dtype, 2)
    assert 250 < max(result.pixels.shape) < 350
    usual = np.median(fields[0][fields[0] > 0])
    assert np.median(result.pixels[result.coverage > 0]) == pytest.approx(usual, rel=0.15)


def test_unequal_pixels_still_meet_at_the_finer_scale(views):
    squashed = cv2.resize(views[0], (320, 310), interpolation=cv2.INTER_AREA)
    result = fundusreg.mosaic([squashed, views[6]])
    assert (result.verdict, result.anchor) == ("accept", 1)
    assert result.seams[0].gap_px < 0.2


def test_a_wrong_match_is_reported(views, monkeypatch):
    calls = []

    def register(*images, **options):
        calls.append(result := fundusreg.register(*images, **options))
        shift = Linear([[1, 0, 40], [0, 1, 0]], fixed_size=(384, 384), moving_size=(384, 384))
        return replace(result, estimate=result.transform.then(shift)) if len(calls) == 3 else result

    monkeypatch.setattr(layout, "register", register)
    result = fundusreg.mosaic([views[index] for index in THREE])
    assert (result.verdict, len(result.conflicts)) == ("review", 1)


def test_the_command_writes_everything_and_names_a_stranger(files, run, tmp_path):
    out, stranger = tmp_path / "out", tmp_path / "other.png"
    write_image(stranger, draw_retina(1, 384))
    status, printed, _ = run("mosaic", stranger, *files[1:], "-o", out)
    assert (status, f"field 1 ({stranger})" in printed) == (3, True)
    assert sorted(path.stem for path in out.glob("field-*")) == ["field-02", "field-03"]
    size = fundusreg.load_transform(out / "field-02.json").fixed_size
    with Image.open(out / "mosaic.png") as picture, Image.open(out / "coverage.png") as coverage:
        assert picture.size == coverage.size == size
        assert np.asarray(coverage).max() == 2
    assert not any("Jane" in page.read_text("utf-8") for page in out.rglob("report.html"))

    assert run("mosaic", stranger, files[0], "-o", out)[0] == 1
    assert not [*out.glob("field-*"), *out.glob("*.png")]


def test_an_unconfirmed_overlap_joins_once_a_person_confirms_it(files, monkeypatch, tmp_path):
    def unconfirmed(*images, **options):
        return replace(fundusreg.register(*images, **options), verdict=Verdict.REVIEW)

    monkeypatch.setattr(layout, "register", unconfirmed)
    with pytest.raises(fundusreg.RejectedError, match="confirmed overlap"):
        _ = fundusreg.mosaic(files[:2], tmp_path / "out").pixels
    (pair,) = (tmp_path / "out/pairs").iterdir()
    decide(pair, Choice.ACCEPTED)
    assert fundusreg.mosaic(files[:2], tmp_path / "out").verdict == "accept"


def test_limits_get_a_message(views, monkeypatch):
    for fields, options, cause in (
        (views[:1], {}, "2 to 40"),
        (views * 6, {}, "2 to 40"),
        (views, {"scale": 0}, "scale"),
    ):
        with pytest.raises(fundusreg.InputError, match=cause):
            fundusreg.mosaic(fields, **options)
    monkeypatch.setattr(layout, "MAX_PIXELS", 100_000)
    with pytest.raises(fundusreg.InputError, match=r"Set its scale to 0\.\d"):
        fundusreg.mosaic(views[:2])
