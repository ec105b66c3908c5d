import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundusreg.simulation.camera import Camera, shared_points

cameras = st.builds(
    Camera,
    st.integers(64, 3000),
    st.floats(20, 55),
    st.tuples(st.floats(-10, 10), st.floats(-10, 10)),
    st.floats(-180, 180),
    st.floats(-0.03, 0.03),
    st.floats(0.35, 0.55),
)


@given(cameras, st.floats(0, 1), st.floats(0, 1))
def test_a_pixel_lands_on_the_sphere_and_comes_back(camera, x, y):
    pixel = np.array([x, y]) * (camera.size - 1)
    eye = camera.to_eye(pixel)
    assert np.linalg.norm(eye) == pytest.approx(1)
    np.testing.assert_allclose(camera.to_pixels(eye), pixel, atol=1e-6)


def test_gaze_is_in_degrees_right_and_down():
    centre = Camera(101, 10, (2, -1)).carry(np.array([50.0, 50.0]), Camera(101, 10))
    np.testing.assert_allclose(centre, (70.2, 39.9), atol=0.1)


def test_two_directions_are_not_an_affine_map():
    fixed, moving = Camera(512, 55, (-10, 0)), Camera(512, 55, (10, 0))
    points = shared_points(fixed, moving)
    basis, landed = np.c_[points, np.ones(len(points))], fixed.carry(points, moving)
    assert np.abs(basis @ np.linalg.lstsq(basis, landed)[0] - landed).max() > 2
