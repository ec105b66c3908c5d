import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundusreg.studies.comparison.agreement import measure_agreement
from fundusreg.studies.comparison.lines import centre_line
from fundusreg.studies.comparison.scale import Scale


def cracks(*lines, width=1):
    mask = np.zeros((260, 260), np.uint8)
    for x0, y0, x1, y1 in lines:
        cv2.line(mask, (x0, y0), (x1, y1), 1, width)
    return mask > 0


@given(st.floats(0, 2 * np.pi), st.sampled_from([1, 2, 4]))
def test_length_does_not_depend_on_direction_or_width(angle, width):
    dx, dy = round(120 * np.cos(angle)), round(120 * np.sin(angle))
    _, lengths = centre_line(cracks((130 - dx, 130 - dy, 130 + dx, 130 + dy), width=width), (1, 1))
    assert lengths.sum() == pytest.approx(2 * np.hypot(dx, dy), rel=0.02)


def test_length_of_a_ring_and_with_oblong_pixels():
    ring = cv2.circle(np.zeros((99, 99), np.uint8), (49, 49), 40, 1, 2) > 0
    assert centre_line(ring, (1, 1))[1].sum() == pytest.approx(80 * np.pi, rel=0.02)
    assert centre_line(cracks((0, 5, 100, 5)), (0.02, 0.01))[1].sum() == pytest.approx(2)


def test_cracks_on_one_side_only():
    fixed = cracks((20, 20, 120, 20), (20, 100, 70, 100))
    moving = cracks((20, 22, 120, 22), (200, 50, 200, 75), (20, 200, 45, 200))
    found = measure_agreement(fixed, moving, Scale(), 3)
    assert found.dice == 0
    assert (found.recall, found.precision) == pytest.approx((100 / 150, 100 / 150))
    assert [(lesion.seen_in, lesion.x, lesion.y) for lesion in found.lesions] == [
        ("both", 70, 20),
        ("fixed", 45, 100),
        ("both", 70, 22),
        ("moving", 200, 62.5),
        ("moving", 32.5, 200),
    ]
    assert measure_agreement(fixed, moving, Scale(), 2).recall == found.recall
    assert measure_agreement(fixed, moving, Scale(), 1.9).recall == 0


def test_a_crossing_is_no_match_but_a_part_is():
    long, across, part = (20, 50, 220, 50), (60, 10, 60, 30), (100, 51, 140, 51)
    crossing = measure_agreement(cracks(long), cracks((60, 10, 60, 90)), Scale(), 3)
    assert [lesion.seen_in for lesion in crossing.lesions] == ["fixed", "moving"]
    found = measure_agreement(cracks(long, across), cracks(part), Scale(), 3)
    assert [lesion.seen_in for lesion in found.lesions] == ["fixed", "both", "both"]
    assert (found.recall, found.precision) == pytest.approx((45 / 220, 1))


def test_dice_and_millimetres():
    fixed, moving = np.zeros((2, 50, 50), bool)
    fixed[10:20, 10:30] = moving[10:20, 15:35] = True
    found = measure_agreement(fixed, moving, Scale((0.01, 0.02), "mm"), 0.01)
    assert found.dice == 0.75
    assert found.figures("mm")["moving_area_mm2"] == pytest.approx(0.04)


def test_a_share_of_nothing_is_not_a_number():
    neither = measure_agreement(cracks(), cracks(), Scale(), 3)
    assert (neither.dice, neither.recall, neither.precision) == (None, None, None)
    missed = measure_agreement(cracks((5, 5, 50, 5)), cracks(), Scale(), 3)
    assert (missed.dice, missed.recall, missed.precision) == (0, 0, None)


def test_a_rough_outline_adds_no_length():
    rng, mask = np.random.default_rng(0), cracks((30, 40, 230, 190), width=9).astype(np.uint8)
    for along in rng.random(40):
        centre = (
            np.array([30, 40])
            + along * np.array([200, 150])
            + rng.choice([-1, 1]) * np.array([3, -4])
        )
        cv2.circle(mask, np.rint(centre).astype(int), 2, 1, -1)
    assert centre_line(mask > 0, (1, 1))[1].sum() == pytest.approx(250, rel=0.02)


def test_a_true_branch_counts():
    fork = cracks((20, 50, 220, 50), (120, 50, 120, 80), width=3)
    assert centre_line(fork, (1, 1))[1].sum() == pytest.approx(230, rel=0.02)


def test_a_thick_band_beside_a_thin_crack():
    mask = cv2.line(np.zeros((400, 900), np.uint8), (100, 150), (800, 250), 1, 130) > 0
    mask[390, 20:121] = True
    band, crack = measure_agreement(mask, mask, Scale(), 1).lesions[:2]
    assert (band.length, crack.length) == pytest.approx((np.hypot(700, 100), 100), rel=0.05)
    assert band.matched_length == band.length
