"""The papers' statistics: mask scores, balanced folds, summaries and paired tests."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import wilcoxon

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.evaluation.metrics import quartiles


def mask_scores(found: Array, truth: Array) -> dict[str, float]:
    """The five columns of Luo's Table 1, for two boolean masks. The truth must not be empty."""
    hits, extra, missed = (found & truth).sum(), (found & ~truth).sum(), (~found & truth).sum()
    rest = truth.size - hits - extra - missed
    return {
        "IoU": hits / (hits + extra + missed),
        "Dice": 2 * hits / (2 * hits + extra + missed),
        "Sensitivity": hits / (hits + missed),
        "Specificity": rest / (rest + extra),
        "Accuracy": (hits + rest) / truth.size,
    }


def balanced_folds(
    groups: Sequence[str], errors: Sequence[float], shares: Sequence[float], seed: int
) -> Array:
    """Each pair's fold. No group is split, and each fold spans the range of `errors`.

    Groups are dealt in order of their mean error, each to the fold furthest below its share.
    """
    names, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(names) < len(shares):
        raise InputError(
            f"{len(shares)} separate sets need as many eyes, and the pairs come from {len(names)}."
        )
    rng = np.random.default_rng(seed)
    counts, fold_of = np.zeros(len(shares)), np.zeros(len(names), int)
    for left, group in zip(
        range(len(names), 0, -1), np.argsort(np.bincount(group_of, errors) / sizes), strict=True
    ):
        fullness = (counts + rng.random(len(shares))) / shares
        if left <= (counts == 0).sum():
            fullness[counts > 0] = np.inf
        fold_of[group] = np.argmin(fullness)
        counts[fold_of[group]] += sizes[group]
    return fold_of[group_of]


def paired_p(first: Array, second: Array) -> float:
    """The two-sided p-value of Wilcoxon's signed-rank test; 1 where nothing differs."""
    differ = first != second
    return float(wilcoxon(first[differ], second[differ]).pvalue) if differ.any() else 1.0


def as_quartiles(values: Array, digits: int) -> str:
    """`[25th, 50th, 75th]`."""
    return f"[{', '.join(f'{value:.{digits}f}' for value in quartiles(values))}]"


def as_mean(values: Array, digits: int) -> str:
    """`mean ± SD`."""
    spread = values.std(ddof=1) if len(values) > 1 else 0
    return f"{values.mean():.{digits}f} ± {spread:.{digits}f}"
