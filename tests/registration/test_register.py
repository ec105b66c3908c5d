from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from fundusreg import Image, InputError, RejectedError, prepare, register
from fundusreg.geometry import MODELS
from fundusreg.io.transforms import transform_text
from fundusreg.registration.auto import Contest
from fundusreg.simulation.drawing import draw_pair, draw_retina


@pytest.mark.parametrize(
    "pose",
    [
        {},
        {"rotation": 137},
        {"rotation": -95, "zoom": 2.4, "moving_size": 400},
        {"size": 700, "moving_size": 300},
        {"shift": 0.72},
    ],
    ids=str,
)
def test_a_known_warp_is_recovered_within_its_bound(pose, miss):
    drawn = draw_pair(0, **pose)
    result = register(drawn.fixed, drawn.moving)
    assert result.verdict == "accept"
    assert miss(result, drawn) < min(result.error_px, 0.6)


def test_bright_vessels_match_dark_ones_in_a_square_field(pair, miss):
    square = (255 - pair.moving[100:400, 100:400, 1]).astype(np.uint16) * 200
    result = register(pair.fixed, square)
    inside = (np.abs(pair.moving_points - 250) < 150).all(axis=1)
    cropped = SimpleNamespace(
        fixed_points=pair.fixed_points[inside], moving_points=pair.moving_points[inside] - 100
    )
    assert result.verdict == "accept"
    assert result.overlap > 0.95
    assert miss(result, cropped) < 0.3


def test_the_same_input_gives_the_same_file_however_many_threads(pair):
    first = prepare(pair.fixed)
    texts = {transform_text(register(first, pair.moving).transform) for _ in range(3)}
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        texts.add(transform_text(register(pair.fixed, pair.moving).transform))
    finally:
        cv2.setNumThreads(threads)
    assert len(texts) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda image: np.zeros_like(image),
        lambda image: np.full((300, 300), 0.5),
        lambda image: np.random.default_rng(0).integers(0, 255, image.shape, dtype=np.uint8),
        lambda image: draw_retina(1, 512),
        lambda image: image[:1, :1],
        lambda image: image[200:230],
        lambda image: np.tile(image[180:300, 100:400], (1, 30, 1)),
    ],
    ids=["black", "grey", "noise", "another eye", "one pixel", "sliver", "strip"],
)
def test_what_does_not_match_is_rejected_and_has_no_transform(pair, make):
    result = register(pair.fixed, make(pair.moving))
    assert result.verdict == "reject"
    with pytest.raises(RejectedError) as error:
        _ = result.transform
    assert str(error.value) == result.reason


def test_a_mirror_image_is_not_accepted(pair):
    assert register(pair.fixed, pair.fixed[:, ::-1]).verdict != "accept"


@pytest.mark.parametrize("axis", [0, 1])
def test_a_chance_fit_to_a_mirror_image_is_found_out(pair, axis, monkeypatch):
    monkeypatch.setattr(Contest, "plausible", True)  # as luck makes it for one eye in six
    result = register(pair.fixed, np.flip(pair.moving, axis))
    assert result.verdict == "reject"
    assert "once one is mirrored" in result.reason


def test_a_match_in_half_of_the_overlap_is_not_accepted(pair):
    torn = pair.moving.copy()
    torn[:, 290:] = draw_retina(1, 512)[:, 290:]
    result = register(pair.fixed, torn)
    assert result.verdict == "review"
    assert "part of the overlap" in result.reason


def test_chance_matches_in_a_bare_region_do_not_tighten_the_bound(pair, miss):
    y, x = np.mgrid[:512, :512]
    green = pair.fixed[..., 1]
    bare = np.where(np.hypot(x - 380, y - 200) < 150, green, cv2.medianBlur(green, 31))
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 8, green.shape), (0, 0), 1)
    result = register((bare + grain) * (pair.fixed.max(axis=2) > 20), pair.moving)
    assert result.verdict == "review"
    assert miss(result, pair) < result.error_px


def test_what_is_ignored_has_no_say(pair, miss):
    mask = np.zeros((512, 512), bool)
    mask[180:330, 150:300] = True
    # A patch that is the same in both files, and so matches in the wrong place.
    fixed, moving = (
        np.where(mask[..., None], draw_retina(1, 512), i) for i in (pair.fixed, pair.moving)
    )
    result = register(fixed, moving, ignore_fixed=mask, ignore_moving=mask)
    assert miss(result, pair) < 0.2
    assert not (np.abs(result.evidence.points - (225, 255)) < 70).all(axis=1).any()
    assert register(fixed, moving, ignore_fixed=mask | True).verdict == "reject"
    with pytest.raises(InputError, match="10×10 px"):
        register(fixed, moving, ignore_moving=mask[:10, :10])


@pytest.mark.parametrize("model", MODELS)
def test_a_chosen_model_is_kept_and_its_misfit_is_in_the_bound(model, miss):
    drawn = draw_pair(0, zoom=1.2)
    result = register(drawn.fixed, drawn.moving, model=model)
    assert result.transform.model == model
    assert miss(result, drawn) < 1.1 * result.error_px
    assert result.verdict == ("review" if model == "rigid" else "accept")


def test_headers_that_name_different_eyes_lower_the_verdict(pair):
    result = register(Image(pair.fixed, laterality="L"), Image(pair.moving, laterality="R"))
    assert result.verdict == "review"
    assert "left eye" in result.reason


@pytest.mark.parametrize(
    "options",
    [
        {"method": "sift"},
        {"model": "homography"},
        {"method": "disc", "model": "deformable"},
        {"weights": "no such folder"},
        {"method": "disc", "landmarks": "points.csv"},
        {"disc_scale": (1, 1)},
    ],
    ids=str,
)
def test_bad_options_are_refused(pair, options):
    with pytest.raises(InputError):
        register(pair.fixed, pair.moving, **options)
