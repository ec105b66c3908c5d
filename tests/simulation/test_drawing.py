import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from fundusreg.simulation.drawing import draw_pair, draw_retina


def detail(image, points):
    green = image[..., 1].astype(float)
    return map_coordinates(green - gaussian_filter(green, 4), points.T[::-1], order=1)


def test_a_seed_gives_one_eye():
    pair = draw_pair(0, 256, moving_size=200)
    assert (pair.fixed.shape, pair.moving.shape) == ((256, 256, 3), (200, 200, 3))
    np.testing.assert_array_equal(pair.fixed, draw_retina(0, 256))
    ours, theirs = (detail(draw_retina(seed, 256), pair.fixed_points) for seed in (0, 1))
    assert np.corrcoef(ours, theirs)[0, 1] < 0.4


def test_the_mapping_is_true_of_the_pixels():
    pair = draw_pair(0, rotation=40, zoom=1.3)
    seen = detail(pair.fixed, pair.fixed_points)
    offsets = [(0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)]
    match = [np.corrcoef(seen, detail(pair.moving, pair.moving_points + o))[0, 1] for o in offsets]
    assert match[0] == max(match) > 0.9
    np.testing.assert_allclose(pair.to_fixed(pair.moving_points), pair.fixed_points, atol=1e-6)
