import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundusreg.errors import InputError
from fundusreg.geometry import fit_points
from fundusreg.geometry.transform import apply_matrix
from fundusreg.networks import disc, inputs, keypoint, model
from fundusreg.simulation.drawing import draw_pair

SIZES = st.tuples(st.integers(1, 5000), st.integers(1, 5000))


def error(transform, pair):
    return np.hypot(*(transform.to_fixed(pair.moving_points) - pair.fixed_points).T).mean()


@given(SIZES, SIZES)
def test_the_identity_lays_frame_on_frame(first, second):
    corners = np.array([[-0.5, -0.5], np.subtract(first, 0.5)])
    landed = apply_matrix(inputs.in_pixels(np.eye(3), first, second), corners)
    np.testing.assert_allclose(landed, [[-0.5, -0.5], np.subtract(second, 0.5)], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"shift": 0.3, "rotation": 10}, {"moving_size": 700}])
def test_keypoint_is_within_a_pixel_of_the_best_affine_fit(options):
    pair = draw_pair(0, **options)
    found = keypoint.propose(pair.fixed, pair.moving)
    sizes = {"fixed_size": found.fixed_size, "moving_size": found.moving_size}
    best = fit_points(pair.fixed_points, pair.moving_points, model="affine", **sizes)
    assert error(found, pair) < error(best, pair) + 1


def test_disc_recovers_a_drawn_pair():
    pair = draw_pair(0, shift=0.05)
    assert error(disc.propose(pair.fixed[..., 1], pair.moving), pair) < 8


def test_the_coarse_stage_is_equation_8():
    fixed, moving = np.zeros((2, 256, 256), np.uint8)
    cv2.circle(fixed, (100, 120), 20, 1, -1)
    cv2.circle(moving, (140, 90), 20, 1, -1)
    to_moving = disc.coarse(fixed, moving, 1 / np.array([1, 0.6]))
    to_fixed = np.linalg.inv(inputs.in_pixels(to_moving, (256, 256), (256, 256)))
    np.testing.assert_allclose(
        to_fixed[:2], [[1, 0, 100 - 140], [0, 0.6, 120 - 0.6 * 90]], atol=1e-6
    )


def test_the_discs_overrule_a_scale_that_they_contradict():
    stretch = disc.shape_scale((596, 496), (960, 496))
    assert stretch == pytest.approx([596 / 960, 1])
    area = np.array([1000.0])
    assert disc.checked_by_discs(stretch, area, area * 0.7) == pytest.approx(stretch)
    assert disc.checked_by_discs(stretch, area, area * stretch[0] / 4) == pytest.approx(stretch / 2)


@pytest.mark.parametrize("method", [disc, keypoint])
@pytest.mark.parametrize("level", [0, 90])
def test_a_blank_image_gives_no_estimate(method, level):
    assert method.propose(draw_pair(0).fixed, np.full((200, 200), level, np.uint8)) is None


@pytest.mark.parametrize("scale", [(1, 0), (1,), (1, float("nan"))])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(InputError, match="two numbers"):
        disc.propose(np.eye(9), np.eye(9), scale=scale)


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in model.SHIPPED.glob("*.onnx")) < 15e6


def test_a_folder_of_weights_is_checked(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        model.load("disc-fine", tmp_path / "missing")
    shutil.copy(model.SHIPPED / "disc-colour.onnx", tmp_path)
    assert model.load("disc-colour", tmp_path) is not model.load("disc-colour")
    assert model.load("disc-fine", tmp_path) is model.load("disc-fine")
    with pytest.raises(InputError, match="no network of the 'keypoint' method"):
        model.load("keypoint-rigid", tmp_path)
    shutil.copy(model.SHIPPED / "disc-colour.onnx", tmp_path / "disc-fine.onnx")
    with pytest.raises(InputError, match="holds the network disc-colour"):
        model.load("disc-fine", tmp_path)
    (tmp_path / "disc-angiography.onnx").write_text("not a network")
    with pytest.raises(InputError, match="is not a network"):
        model.load("disc-angiography", tmp_path)


def test_newer_weights_are_refused(tmp_path):
    data = (model.SHIPPED / "disc-fine.onnx").read_bytes()
    (tmp_path / "disc-fine.onnx").write_bytes(data.replace(b'"version": 1', b'"version": 9'))
    with pytest.raises(InputError, match="newer fundusreg"):
        model.load("disc-fine", tmp_path)
