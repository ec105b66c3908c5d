"""A study's answer, pooled over its pairs, with 95% confidence intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from fundusreg.arrays import Array
from fundusreg.studies.comparison.agreement import Agreement

_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% confidence interval. None where the data cannot give one."""

    measure: str
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    """How many lesions or pairs it rests on."""


def proportion(
    measure: str, hits: ArrayLike, totals: ArrayLike, subjects: Sequence[str], n: int | None = None
) -> Estimate:
    """The sum of `hits` over the sum of `totals`, which count or measure `n` lesions.

    Lesions of one subject are not independent. So this is Wilson's interval, on the number of
    independent lesions that would give the variance seen between subjects. That number is held
    between the count of subjects and of lesions, and is the former if all or none are hits.
    """
    hit, total = _by_subject(hits, subjects), _by_subject(totals, subjects)
    hit, total = hit[total > 0], total[total > 0]
    n, clusters = round(total.sum()) if n is None else n, len(total)
    if not clusters:
        return Estimate(measure, None)
    share = float(np.clip(hit.sum() / total.sum(), 0, 1))
    effective = float(clusters)
    if clusters > 1 and 0 < share < 1:
        variance = _variance(hit - share * total, total) * (stdtrit(clusters - 1, 0.975) / _Z) ** 2
        effective = float(np.clip(share * (1 - share) / max(variance, 1e-12), clusters, n))
    pull = _Z**2 / effective
    centre = (share + pull / 2) / (1 + pull)
    half = float(np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull))
    return Estimate(measure, share, max(0.0, centre - half), min(1.0, centre + half), n)


def mean(measure: str, values: ArrayLike, subjects: Sequence[str]) -> Estimate:
    """The mean over pairs, with a t interval that takes each subject's pairs together."""
    total, count = _by_subject(values, subjects), _by_subject(np.ones(len(subjects)), subjects)
    if not len(count):
        return Estimate(measure, None)
    value = float(total.sum() / count.sum())
    if len(count) == 1:
        return Estimate(measure, value, n=len(subjects))
    half = float(stdtrit(len(count) - 1, 0.975) * np.sqrt(_variance(total - value * count, count)))
    return Estimate(measure, value, value - half, value + half, len(subjects))


def _by_subject(values: ArrayLike, subjects: Sequence[str]) -> Array:
    return np.bincount(np.unique(subjects, return_inverse=True)[1], np.asarray(values, float))


def _variance(residuals: Array, totals: Array) -> float:
    """That of a ratio of two sums over subjects."""
    return float(len(totals) / (len(totals) - 1) * (residuals**2).sum() / totals.sum() ** 2)


def detection(pairs: Sequence[Agreement], subjects: Sequence[str]) -> list[Estimate]:
    """The moving modality against the fixed one, counted by lesion and by pair, and mean Dice."""
    counts = [
        (p.fixed.lesions, p.fixed.matched_lesions, p.moving.lesions, p.moving.matched_lesions)
        for p in pairs
    ]
    fixed, found, moving, true = np.reshape(counts, (-1, 4)).T
    marked = [index for index, pair in enumerate(pairs) if pair.dice is not None]
    return [
        proportion("lesion_sensitivity", found, fixed, subjects),
        proportion("lesion_precision", true, moving, subjects),
        proportion("pair_sensitivity", found > 0, fixed > 0, subjects),
        proportion("pair_specificity", (fixed == 0) & (moving == 0), fixed == 0, subjects),
        mean("mean_dice", [pairs[i].dice or 0 for i in marked], [subjects[i] for i in marked]),
    ]


def lengths(pairs: Sequence[Agreement], subjects: Sequence[str], unit: str) -> list[Estimate]:
    """The centre lines' pooled agreement, then the Bland-Altman bias and limits of total length."""
    estimates = []
    for name, sides in (
        ("line_sensitivity", [pair.fixed for pair in pairs]),
        ("line_precision", [pair.moving for pair in pairs]),
    ):
        matched, whole = [s.matched_length for s in sides], [s.length for s in sides]
        estimates.append(proportion(name, matched, whole, subjects, sum(s.lesions for s in sides)))
    differences = [pair.moving.length - pair.fixed.length for pair in pairs]
    estimates.append(mean(f"length_bias_{unit}", differences, subjects))
    for name, sign in ("lower", -1), ("upper", 1):
        measure, n = f"length_{name}_limit_{unit}", len(differences)
        if n < 2:
            estimates.append(Estimate(measure, None, n=n))
            continue
        deviation = float(np.std(differences, ddof=1))
        limit = float(np.mean(differences)) + sign * _Z * deviation
        half = float(stdtrit(n - 1, 0.975) * deviation * np.sqrt(1 / n + _Z**2 / (2 * n - 2)))
        estimates.append(Estimate(measure, limit, limit - half, limit + half, n))
    return estimates
