from dataclasses import replace

import numpy as np
import pytest

from fundusreg.simulation import devices
from fundusreg.simulation.camera import Camera
from fundusreg.simulation.clinic import CATEGORIES, clinic_pair
from fundusreg.simulation.drawing import draw_retina
from fundusreg.simulation.tissue import dissect


@pytest.fixture(scope="module")
def tissue():
    return dissect(draw_retina(0))


@pytest.mark.parametrize("category", CATEGORIES)
def test_landmarks_are_spread_inside_both_fields(tissue, category):
    pair = clinic_pair(tissue, category, np.random.default_rng(1))
    assert pair.overlap >= 0.15
    for frame, points in (pair.fixed, pair.fixed_points), (pair.moving, pair.moving_points):
        assert (frame.shape, frame.dtype, points.shape) == ((512, 512), np.uint8, (10, 2))
        assert points.min() > 0 and points.max() < 511 and np.ptp(points, axis=0).min() > 60
        assert frame[tuple(points.T[::-1].astype(int))].mean() > 2


@pytest.mark.parametrize("name", ["infrared", "autofluorescence", "angiogram", "octa"])
def test_rendered_sides_never_see_the_photographs_texture(tissue, name):
    plain = replace(tissue, detail=np.zeros_like(tissue.detail))
    render = getattr(devices, name)
    frames = [render(t, Camera(96, 30), np.random.default_rng(0)) for t in (tissue, plain)]
    np.testing.assert_array_equal(*frames)


def test_a_retina_without_vessels_gives_no_pair(tissue):
    bare = replace(tissue, vessels=np.zeros_like(tissue.vessels))
    assert clinic_pair(bare, "square", np.random.default_rng(0)) is None
