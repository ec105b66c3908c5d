import numpy as np
import pytest

from fundusreg.geometry.fit import spans_plane
from fundusreg.geometry.transform import apply_matrix, homogeneous
from fundusreg.networks import inputs
from fundusreg.networks.disc import find_disc
from fundusreg.simulation import looks
from fundusreg.simulation.drawing import draw_retina
from fundusreg.simulation.pairs import _landmarks, angiogram_pair
from fundusreg.simulation.scene import Scene
from fundusreg.simulation.views import disc_frame


@pytest.fixture(scope="module")
def scene():
    image = draw_retina(0)
    return Scene.of(image, find_disc(image).mask)


@pytest.mark.parametrize("look", [*looks.COLOUR_LOOKS, *looks.ANGIOGRAPHY_LOOKS, looks.as_is])
def test_a_look_is_seeded_and_in_range(look, scene):
    view = scene.view(np.eye(3), (80, 64))
    first, again, other = (look(view, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first.shape[:2], first.dtype) == ((64, 80), np.float32)
    assert 0 == first.min() < 0.5 < first.max() <= 1
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_vessels_are_bright_in_fluorescein_and_dark_in_autofluorescence(scene):
    view, rng = scene.view(np.eye(3), (256, 256)), np.random.default_rng(0)
    vessels, ground = view.vessels > 0.8, (view.vessels == 0) & (view.field == 1)
    for look, sign in (looks.fluorescein, 1), (looks.autofluorescence, -1):
        image = np.mean([look(view, rng) for _ in range(5)], axis=0)
        assert sign * (image[vessels].mean() - image[ground].mean()) > 0.05


def test_some_frames_have_no_disc(scene):
    rng = np.random.default_rng(0)
    shown = [disc_frame(scene, "angiography", 64, rng)[1].any() for _ in range(100)]
    assert 0.6 < np.mean(shown) < 0.99


@pytest.mark.parametrize("seed", range(4))
def test_a_pairs_landmarks_and_discs_agree(seed, scene):
    pair = angiogram_pair(scene, 128, np.random.default_rng(seed))
    ones = np.ones((5, 1))
    matrix = homogeneous(np.linalg.lstsq(np.c_[pair.fixed_points, ones], pair.moving_points)[0].T)
    landed = apply_matrix(matrix, inputs.centroid(pair.fixed_disc))
    assert landed == pytest.approx(inputs.centroid(pair.moving_disc), abs=0.02)


def test_simulated_landmarks_are_never_collinear():
    # One set of five in a few thousand is, and would end a long run of training.
    rng = np.random.default_rng(0)
    assert all(spans_plane(_landmarks(np.eye(3), np.eye(3), 3, rng)[0]) for _ in range(300))
