"""Starting points other than the search: discs, a chain, landmarks and the published methods."""

import subprocess
import sys

import numpy as np
import pytest

from fundusreg import InputError, register
from fundusreg.simulation.drawing import draw_pair, draw_retina


def test_a_disc_with_no_vessels_gives_an_estimate_for_review(pair, fade, miss):
    result = register(fade(pair.fixed, 0), pair.moving)
    assert result.verdict == "review"
    assert "optic disc" in result.reason
    assert result.transform.model == "affine"
    assert miss(result, pair) < result.error_px < np.inf


def test_traces_of_vessels_place_a_late_frame(pair, fade, miss):
    assert miss(register(fade(pair.fixed, 0.1), pair.moving), pair) < 2


def test_a_late_frame_of_another_eye_is_not_accepted(pair, fade):
    assert register(fade(draw_retina(1, 512), 0.1), pair.moving).verdict != "accept"


def test_an_easy_pair_loads_no_network():
    script = (
        "import sys, fundusreg; from fundusreg.simulation.drawing import draw_pair;"
        "p = draw_pair(0); print(fundusreg.register(p.fixed, p.moving).verdict,"
        "'onnxruntime' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "accept False\n"


def test_a_chain_joins_ends_that_share_nothing(pair, miss):
    # Each end keeps its own texture, and the frame in between shows both.
    other = draw_retina(1, 512)[::-1]
    between = pair.fixed // 2 + other // 2
    result = register(other, pair.moving, via=[between])
    assert (result.verdict, result.method) == ("accept", "chain")
    assert miss(result, pair) < result.error_px < 3


def test_a_chain_takes_frames_in_any_order_and_leaves_out_a_stranger(pair, miss):
    result = register(
        pair.fixed, pair.moving, via=[draw_retina(1, 512), draw_pair(0, shift=0.05).moving]
    )
    assert (result.verdict, result.method) == ("accept", "chain")
    assert result.transform.model != "composite"
    assert miss(result, pair) < 0.2


def test_a_broken_chain_says_so(pair):
    result = register(pair.fixed, pair.moving, via=np.zeros((200, 200)))
    assert result.method == "auto"
    assert "no chain" in result.reason


def test_two_rough_landmarks_are_refined(pair, miss):
    fixed = np.array([(150.0, 200), (380, 300)])
    result = register(pair.fixed, pair.moving, landmarks=(fixed, pair.to_moving(fixed) + 4))
    assert (result.verdict, result.method) == ("accept", "landmarks")
    assert miss(result, pair) < 0.2


def test_landmarks_alone_never_give_accept(pair):
    points = np.array([(150.0, 200), (380, 300), (250, 400)])
    result = register(pair.fixed, draw_retina(1, 512), landmarks=(points, points + 9))
    assert (result.verdict, result.error_px) == ("review", np.inf)
    assert result.transform.to_moving(points) == pytest.approx(points + 9)


def test_impossible_landmarks_are_refused(pair):
    points = np.array([(150.0, 200), (380, 300), (250, 400)])
    with pytest.raises(InputError, match="mirrored"):
        register(pair.fixed, pair.moving, landmarks=(points, points[:, ::-1]))
    with pytest.raises(InputError, match=r"Landmark 2 .* outside the moving image"):
        register(pair.fixed, pair.moving, landmarks=(points, points * 2))


@pytest.mark.parametrize("method", ["disc", "keypoint"])
def test_a_published_method_stays_affine_and_is_judged(method, miss):
    drawn = draw_pair(0, shift=0.05, rotation=2, zoom=1)
    result = register(drawn.fixed, drawn.moving, method=method)
    assert (result.method, result.transform.model) == (method, "affine")
    assert miss(result, drawn) < min(1.1 * result.error_px, 15)
    assert register(drawn.fixed, draw_retina(1, 512), method=method).verdict != "accept"
    assert register(drawn.fixed, np.zeros((300, 300)), method=method).verdict == "reject"
