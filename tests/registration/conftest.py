import cv2
import numpy as np
import pytest

from fundusreg import segment_disc
from fundusreg.simulation.drawing import draw_pair


@pytest.fixture(scope="session")
def pair():
    return draw_pair(0)


@pytest.fixture(scope="session")
def miss():
    """The true mean error of a result on a drawn pair, in fixed pixels."""

    def measure(result, drawn):
        landed = result.transform.to_fixed(drawn.moving_points)
        return np.linalg.norm(landed - drawn.fixed_points, axis=1).mean()

    return measure


@pytest.fixture(scope="session")
def fade():
    """A drawn retina as a late angiogram shows it: a dark disc, and a share of its vessels."""

    def make(image, vessels, seed=0):
        green = image[..., 1].astype(np.float32)
        field = cv2.erode((image.max(axis=2) > 20).astype(np.uint8), np.ones((9, 9))) > 0
        ground = cv2.medianBlur(image[..., 1], 21).astype(np.float32)
        disc = cv2.GaussianBlur(segment_disc(image).astype(np.float32), (0, 0), 2)
        grain = np.random.default_rng(seed).normal(0, 12, green.shape)
        late = 150 - 110 * disc + vessels * (green - ground) + cv2.GaussianBlur(grain, (0, 0), 0.8)
        return (late * field).clip(0, 255).astype(np.uint8)

    return make
