import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundusreg.errors import InputError
from fundusreg.evaluation.statistics import as_mean, balanced_folds, mask_scores, paired_p


def test_mask_scores():
    found, truth = np.arange(10) < 4, (np.arange(10) > 0) & (np.arange(10) < 6)
    assert list(mask_scores(found, truth).values()) == pytest.approx([0.5, 6 / 9, 0.6, 0.8, 0.7])


@given(
    st.lists(st.integers(1, 9), min_size=5, max_size=20), st.sampled_from([[1] * 5, [381, 61, 50]])
)
def test_no_eye_is_split_and_no_fold_is_empty(sizes, shares):
    eyes = np.repeat(np.arange(len(sizes)), sizes).astype(str)
    folds = balanced_folds(eyes, np.arange(len(eyes)) % 7, shares, seed=0)
    assert set(folds) == set(range(len(shares)))
    assert len(set(zip(eyes, folds, strict=True))) == len(sizes)


def test_folds_have_the_papers_sizes_and_like_errors():
    errors = np.random.default_rng(0).uniform(0, 60, 492)
    eyes = np.arange(492).astype(str)
    folds = balanced_folds(eyes[:117], errors[:117], [1] * 5, seed=0)
    assert sorted(np.bincount(folds)) == [23, 23, 23, 24, 24]
    assert np.ptp([errors[:117][folds == fold].mean() for fold in range(5)]) < 3
    sizes = np.bincount(balanced_folds(eyes, errors, [381, 61, 50], seed=0))
    assert sizes == pytest.approx([381, 61, 50], abs=2)


def test_too_few_eyes_are_refused():
    with pytest.raises(InputError, match="come from 2"):
        balanced_folds(["a", "a", "b"], [1, 2, 3], [1] * 5, seed=0)


def test_summaries():
    values = np.arange(1.0, 7)
    assert paired_p(values, 2 * values) == pytest.approx(2 / 2**6)
    assert paired_p(values, values) == 1
    assert as_mean(values, 2) == "3.50 ± 1.87"
