import numpy as np
import pytest
from scipy import stats

from fundusreg.studies.comparison.agreement import Agreement, Lesion
from fundusreg.studies.comparison.statistics import detection, lengths, mean, proportion


@pytest.mark.parametrize("hits", [0, 17, 20])
def test_one_lesion_a_subject_gives_wilsons_interval(hits):
    found = proportion("", np.arange(20) < hits, np.ones(20), list(map(str, range(20))))
    wilson = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert (found.value, found.low, found.high) == pytest.approx((hits / 20, *wilson), abs=1e-6)


def test_the_interval_covers_the_truth_when_lesions_go_together():
    rng, subjects, covered = np.random.default_rng(0), list(map(str, range(25))), []
    for _ in range(600):
        totals = rng.integers(1, 12, 25)
        found = proportion("", rng.binomial(totals, rng.beta(1.6, 0.4, 25)), totals, subjects)
        covered.append(found.low <= 0.8 <= found.high)
    assert 0.93 <= np.mean(covered) <= 0.99


def test_a_mean_has_students_interval_and_a_second_eye_alike_adds_nothing():
    values = [1.0, 4.0, 2.0, 7.0]
    for found in mean("", values, list("abcd")), mean("", values * 2, list("abcd") * 2):
        student = stats.ttest_1samp(values, 0).confidence_interval()
        assert (found.low, found.high) == pytest.approx(tuple(student))


def test_a_study():
    def pair(*lesions):
        parts = [Lesion(s, seen, 0, 0, 1, n, n * (seen == "both")) for s, seen, n in lesions]
        return Agreement(0.5 if parts else None, 1, parts)

    both = ("fixed", "both", 10), ("moving", "both", 8)
    pairs = [pair(*both), pair(*both, ("fixed", "fixed", 4)), pair(("moving", "moving", 2)), pair()]
    found = detection(pairs, list("abcd")) + lengths(pairs[:3], list("abc"), "mm")
    assert {e.measure: e.value for e in found} == pytest.approx(
        {
            "lesion_sensitivity": 2 / 3,
            "lesion_precision": 2 / 3,
            "pair_sensitivity": 1,
            "pair_specificity": 0.5,
            "mean_dice": 0.5,
            "line_sensitivity": 20 / 24,
            "line_precision": 16 / 18,
            "length_bias_mm": -2,
            "length_lower_limit_mm": -2 - 1.96 * 4,
            "length_upper_limit_mm": -2 + 1.96 * 4,
        },
        abs=1e-3,
    )
    assert all(e.value is None for e in detection([], []) + lengths([], [], "px"))
