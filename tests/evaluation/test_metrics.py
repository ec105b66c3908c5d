from math import inf

import numpy as np
import pytest

from fundusreg.evaluation import metrics
from fundusreg.evaluation.datasets import Pair
from fundusreg.evaluation.scoring import Score, score_points
from fundusreg.evaluation.summary import mean_category_auc, summarise


def test_auc_counts_errors_strictly_under_each_whole_pixel():
    assert [metrics.auc([error]) for error in (0.99, 1, 24.5, 25, inf)] == [1, 0.96, 0.04, 0, 0]


def test_each_axis_is_scaled_by_its_own_side():
    landed, truth = np.array([[8.0, 0], [0, 8]]), np.zeros((2, 2))
    assert metrics.mean_error(landed, truth, (1024, 512)) == 8
    assert metrics.mean_error(landed, truth, (1024, 512), 512) == 6
    assert metrics.rmse(landed, truth, (1024, 512)) == pytest.approx(np.sqrt(10))
    assert metrics.mean_error(landed * np.nan, truth, (1024, 512)) == inf


def test_failures_stay_in_the_quartiles():
    assert metrics.quartiles([1, 2, 3, 4, inf]) == (2, 3, 4)
    assert metrics.quartiles([1, 3, inf, inf]) == (2.5, inf, inf)


@pytest.mark.parametrize(
    ("verdict", "error", "wrong"),
    [("accept", 19, False), ("accept", 21, True), ("review", 99, False)],
)
def test_a_wrong_accept_does_not_depend_on_the_scale_shown(verdict, error, wrong):
    truth = np.zeros((3, 2))
    pair, landed = Pair("a", None, None, truth, truth), truth + np.array([error, 0])
    score = score_points(pair, landed, (1000, 500), side=100, bound=20, verdict=verdict)
    assert (score.wrong_accept, score.bound_holds) == (wrong, error < 20)
    assert (score.landmark_error_px, score.error_px) == pytest.approx((error / 10, 2))


def test_summary():
    good = Score("a", "accept", "", 1.0, "S", 0.5, 0.1, bound_holds=True)
    scores = [good, good, good, Score("b", "reject", category="P")]
    total = summarise(scores)
    assert (total.auc, mean_category_auc(scores)) == (0.75, 0.5)
    assert (total.bounded, total.bound_holds, total.bound_to_error) == (3, 1, 2)
    assert total.verdicts == {"accept": 3, "review": 0, "reject": 1, "error": 0}
