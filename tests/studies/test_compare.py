from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.ndimage import label

import fundusreg
from fundusreg import Image, InputError, Registration, Verdict
from fundusreg.geometry import Linear
from fundusreg.report.decisions import Choice, decide
from fundusreg.simulation.drawing import draw_pair, draw_retina

SIZE = (512, 512)
SAME = Registration(Verdict.ACCEPT, "", Linear(np.eye(2, 3), fixed_size=SIZE, moving_size=SIZE), 1)


@pytest.fixture(scope="module")
def eye():
    return draw_retina(0)


def box(x0, y0, x1, y1):
    mask = np.zeros(SIZE, bool)
    mask[y0:y1, x0:x1] = True
    return mask


def atrophy(points, area_ratio):
    """A lobed lesion over the macula, as a function of fixed points."""
    x, y = np.moveaxis(points - (225, 250), -1, 0)
    lobes = 1 + 0.15 * np.sin(3 * np.arctan2(y, x)) + 0.07 * np.cos(7 * np.arctan2(y, x))
    return np.hypot(x, y) < 62 * lobes * np.sqrt(area_ratio)


def painted(image, mask):
    return np.where(mask[..., None], 0.45 * image + np.array([135, 125, 80]), image).astype(
        np.uint8
    )


@pytest.mark.parametrize("use_lesions", [False, True])
@pytest.mark.parametrize("growth", [0.05, 0.2, 0.5])
def test_registration_does_not_absorb_growth(growth, use_lesions):
    pair = draw_pair(0, shift=0.2, rotation=8, zoom=1.15)
    before = atrophy(pair.fixed_camera.grid(), 1)
    after = atrophy(pair.to_fixed(pair.moving_camera.grid()), 1 + growth)
    images = painted(pair.fixed, before), painted(pair.moving, after)
    found = fundusreg.compare(*images, before, after, between="visits", use_lesions=use_lesions)
    assert found.figures["growth_percent"] == pytest.approx(100 * growth, abs=1)


@pytest.mark.parametrize(("fixed_size", "moving_size"), [(512, 512), (400, 1000), (800, 400)])
def test_a_thin_crack_stays_in_one_piece(fixed_size, moving_size):
    pair = draw_pair(0, fixed_size, moving_size=moving_size, zoom=1)
    along = np.linspace(0, 1, 400)
    path = fixed_size * np.c_[0.3 + 0.35 * along, 0.35 + 0.25 * along + 0.04 * np.sin(14 * along)]
    masks = [
        cv2.polylines(
            np.zeros((size, size), np.uint8), [np.rint(points[::8]).astype("i4")], False, 1
        )
        for size, points in ((fixed_size, path), (moving_size, pair.to_moving(path)))
    ]
    found = fundusreg.compare(pair.fixed, pair.moving, *masks, tolerance=2)
    assert label(found.lesions.moving, np.ones((3, 3)))[1] == 1
    assert min(found.agreement.recall, found.agreement.precision) > 0.99
    length = np.hypot(*np.diff(path[:393], axis=0).T).sum()
    assert found.agreement.moving.length == pytest.approx(length, rel=0.03)


def test_lesions_stay_out_of_the_fit_with_any_further_mask(eye, monkeypatch):
    seen = {}
    monkeypatch.setattr(
        "fundusreg.studies.compare.register", lambda *_, **options: seen.update(options) or SAME
    )
    first, second, label = box(99, 99, 120, 120), box(200, 99, 220, 120), box(0, 0, 9, 9)
    fundusreg.compare(eye, eye, first, second, ignore_moving=label)
    np.testing.assert_array_equal(seen["ignore_fixed"], first)
    np.testing.assert_array_equal(seen["ignore_moving"], second | label)


def test_only_the_shared_field_counts(eye):
    shifted = Linear([[1, 0, -200], [0, 1, 0]], fixed_size=SIZE, moving_size=SIZE)
    fixed = box(300, 250, 320, 260) | box(60, 250, 120, 260)
    moving = box(100, 250, 120, 260) | box(400, 250, 420, 260)
    found = fundusreg.compare(eye, eye, fixed, moving, registration=replace(SAME, estimate=shifted))
    assert (found.agreement.dice, found.agreement.fixed.lesions) == (1, 1)
    assert (found.lesions.fixed_left_out, found.lesions.moving_left_out) == (0.75, 0.5)
    assert "75% of the fixed lesion and 50%" in " ".join(found.notes)


def test_nothing_is_measured_until_confirmed(eye, tmp_path):
    mask, unsure = box(200, 200, 240, 240), replace(SAME, verdict=Verdict.REVIEW)

    def measured(result=unsure, **options):
        found = fundusreg.compare(eye, eye, mask, mask, registration=result, **options)
        if "out" in options:
            assert (tmp_path / "comparison.csv").exists() == found.measured
        return bool(found.figures)

    assert not measured() and measured(confirm=True)
    assert not measured(Registration(Verdict.REJECT, ""), confirm=True)
    assert not measured(out=tmp_path)
    decide(tmp_path, Choice.ACCEPTED)
    assert measured(out=tmp_path)
    decide(tmp_path, Choice.REJECTED)
    assert not measured(out=tmp_path, confirm=True)


def test_scales(eye):
    mask = box(200, 200, 300, 300)
    stated = Image(eye, (0.02, 0.01), scale_source="DICOM PixelSpacing")

    def area(fixed, moving, registration=SAME, **options):
        found = fundusreg.compare(fixed, moving, mask, mask, registration=registration, **options)
        return pytest.approx(found.agreement.fixed.area), found.scale.unit, found.scale.source

    assert area(eye, eye)[:2] == area(Image(eye, (1, 1)), eye)[:2] == (10_000, "px")
    assert area(stated, eye) == (2, "mm", "nominal, from the fixed image's DICOM PixelSpacing")
    assert area(stated, eye, spacing_mm=0.01) == (1, "mm", "nominal, as given")
    myopic, _, source = area(stated, eye, axial_length=30)
    assert myopic == 2 * (28.18 / 22.18) ** 2 and "nominal" not in source
    zoom = Linear([[1.5, 0, -128], [0, 1.5, -128]], fixed_size=SIZE, moving_size=SIZE)
    assert area(eye, stated, replace(SAME, estimate=zoom))[0] == 2 * 1.5**2


@pytest.mark.parametrize(("side", "right"), [("OD", "inner_nasal"), ("left", "inner_temporal")])
def test_etdrs_sectors(eye, side, right):
    before = box(245, 245, 255, 255)
    after = before | box(290, 245, 310, 255) | box(245, 130, 255, 160) | box(450, 245, 460, 255)
    settings = {"fovea": (250, 250), "laterality": side, "spacing_mm": 0.02, "years": 2}
    found = fundusreg.compare(eye, eye, before, after, registration=SAME, **settings)
    areas = {s.name: s.moving_area for s in found.growth.sectors if s.moving_area}
    expected = {"central": 0.04, right: 0.08, "outer_superior": 0.12, "beyond": 0.04}
    assert areas == pytest.approx(expected)
    assert [s.shown for s in found.growth.sectors] == [1] * 9 + [None]
    assert found.figures["growth_mm2_per_year"] == pytest.approx(0.12)
    assert found.figures["sqrt_growth_mm"] == pytest.approx(0.28**0.5 - 0.2)


def test_the_change_map_shows_lesions_and_not_lighting():
    pair = draw_pair(0)
    grid = pair.moving_camera.grid()
    shadow = np.exp(-np.sum((grid - (330, 350)) ** 2, -1, keepdims=True) / 90**2)
    light = (0.5 + 0.5 * grid[..., :1] / 512) * (1 - 0.35 * shadow)
    relit = (255 * (pair.moving / 255 * light) ** 0.8).astype(np.uint8)
    still = fundusreg.compare(pair.fixed, relit).change
    assert still.brighter_area + still.darker_area < 0.002 * still.compared_area
    grown = fundusreg.compare(pair.fixed, painted(relit, atrophy(pair.to_fixed(grid), 1))).change
    assert grown.brighter_area == pytest.approx(atrophy(grid, 1).sum(), rel=0.04)
    assert grown.darker_area < 0.002 * grown.compared_area


def test_a_change_map_needs_one_modality(eye):
    angiogram = np.where(eye[..., 0] > 0, 255 - eye[..., 1], 0).astype(np.uint8)
    with pytest.raises(InputError, match="opposite contrast"):
        fundusreg.compare(eye, angiogram, registration=SAME)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moving_lesion": None}, "for both images"),
        ({"moving_lesion": np.zeros((9, 9), bool)}, "9 × 9 px, but its image is 512"),
        ({"moving_lesion": ~box(9, 9, 30, 30)}, "white on black"),
        ({"axial_length": 28}, "needs a scale"),
        ({"spacing_mm": 11.5}, "millimetres a pixel"),
        ({"tolerance": float("nan")}, "positive"),
        ({"fovea": (250, 250), "spacing_mm": 0.02}, "need the laterality"),
        ({"fovea": (600, 250), "spacing_mm": 0.02, "laterality": "R"}, "inside the fixed image"),
        ({"between": "modalities", "years": 1}, "only between visits"),
    ],
)
def test_bad_input_writes_nothing(eye, tmp_path, options, message):
    masks = dict.fromkeys(["fixed_lesion", "moving_lesion"], box(200, 200, 210, 210))
    with pytest.raises(InputError, match=message):
        fundusreg.compare(eye, eye, out=tmp_path, **masks | options)
    assert not list(tmp_path.iterdir())
