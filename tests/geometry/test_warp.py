import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundusreg import InputError
from fundusreg.geometry import Linear
from fundusreg.geometry.resample import grid

seeds = st.integers(0, 10_000)


def linear(scale=1.0, shift=(0, 0), size=(64, 48)):
    fixed_size = (round(size[0] / scale), round(size[1] / scale))
    return Linear(np.c_[np.eye(2) * scale, shift], fixed_size=fixed_size, moving_size=size)


def spot(size, centre, radius):
    return np.linalg.norm(grid(*map(np.arange, size)) - centre, axis=-1) <= radius


def centroid(mask):
    return np.argwhere(mask).mean(axis=0)[::-1]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (5,)])
def test_the_identity_changes_nothing(dtype, channels):
    image = np.random.default_rng(0).integers(0, 4, (48, 64, *channels)).astype(dtype)
    if channels:
        image[:] = image[..., :1] * 30
    for labels in False, True:
        out = linear().warp(image, labels=labels)
        assert out.dtype == image.dtype
        assert np.array_equal(out, image)


@pytest.mark.parametrize("model", ["affine", "deformable"])
def test_pixels_go_where_points_go(known, model):
    transform = known(model)
    xy = grid(np.arange(400.0), np.arange(400.0))
    expected = transform.to_moving(grid(np.arange(300), np.arange(240)))
    inside = ((expected > 6) & (expected < 393)).all(axis=-1)
    assert np.abs(transform.warp(xy) - expected)[inside].max() < 0.05


def test_a_large_image_has_no_seams_between_strips():
    transform = linear(shift=(3, -2), size=(1500, 1300))
    image = np.random.default_rng(0).integers(0, 255, (1300, 1500), dtype=np.uint8)
    assert np.array_equal(transform.warp(image)[2:, :-3], image[:-2, 3:])


def test_shrinking_does_not_alias():
    stripes = np.tile(np.float32([0, 1]), (300, 150))
    assert linear(2.7, size=(300, 300)).warp(stripes)[5:-5, 5:-5].std() < 0.01


def test_an_image_of_another_size_is_refused():
    with pytest.raises(InputError, match="10×20 px"):
        linear().warp(np.zeros((20, 10)))


@given(seeds, st.sampled_from([0.5, 1, 1.5, 2.5]))
def test_a_crack_one_pixel_wide_stays_connected(known, seed, scale):
    transform = known("deformable", seed, scale)
    path = np.random.default_rng(seed).uniform(0.3, 0.7, (4, 2)) * transform.moving_size
    mask = np.zeros(transform.moving_size, np.uint8)
    cv2.polylines(mask, [path.astype(np.int32)], False, 7)
    out = transform.warp(mask, labels=True)
    assert set(np.unique(out)) == {0, 7}
    assert cv2.connectedComponents(out)[0] == 2


@given(seeds, st.sampled_from([0.5, 1, 2.5]))
def test_a_lesion_keeps_its_area(known, seed, scale):
    transform = known("similarity", seed, scale)
    mask = spot(transform.moving_size, np.array([203.3, 190.6]) * scale, 30 * scale)
    expected = mask.sum() * transform.area_change([(150, 120)])[0]
    assert transform.warp(mask).sum() == pytest.approx(expected, rel=0.01)


def test_a_mask_follows_a_shift_of_less_than_a_pixel():
    misses = []
    for shift, centre in np.random.default_rng(0).uniform(0, 1, (50, 2, 2)):
        mask = spot((64, 48), centre + 24, 10)
        misses.append(
            np.hypot(*(centroid(linear(shift=shift).warp(mask)) - centroid(mask) + shift))
        )
    assert np.median(misses) < 0.1  # The nearest pixel gives 0.4.


def test_labels_that_meet_leave_no_gap():
    mask = np.ones((48, 64), np.int32)
    mask[:24, 32:], mask[24:, :32], mask[24:, 32:] = 70_000, -3, 9
    out = linear(shift=(0.5, 0.5)).warp(mask, labels=True)
    assert set(np.unique(out[2:-2, 2:-2])) == {1, 70_000, -3, 9}
