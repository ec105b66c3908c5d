"""The figures for a whole set of scored pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fundusreg.evaluation import metrics
from fundusreg.evaluation.scoring import Score


@dataclass(frozen=True)
class Summary:
    """Errors are given as quartiles, and shares from 0 to 1."""

    pairs: int
    auc: float
    landmark_error_px: tuple[float, float, float]
    worst_error_px: float
    within_10_px: float
    rmse_256: tuple[float, float, float]
    within_10_at_256: float
    verdicts: dict[str, int]
    wrong_accepts: list[str]
    bounded: int
    """How many pairs were given a bound. The next two figures are over those."""
    bound_holds: float | None
    bound_to_error: float | None
    """The median of the bound over the true error."""
    seconds: tuple[float, float, float]


def summarise(scores: Sequence[Score]) -> Summary:
    """Summarise one or more scores."""
    errors = [score.landmark_error_px for score in scores]
    at_256 = [score.rmse_256 for score in scores]
    verdicts = [score.verdict for score in scores]
    bounded = [score for score in scores if score.bound_holds is not None]
    ratios = [score.error_px / max(score.landmark_error_px, 1e-9) for score in bounded]
    return Summary(
        pairs=len(scores),
        auc=metrics.auc(errors),
        landmark_error_px=metrics.quartiles(errors),
        worst_error_px=max(errors),
        within_10_px=metrics.success_curve(errors, 10).item(),
        rmse_256=metrics.quartiles(at_256),
        within_10_at_256=metrics.success_curve(at_256, 10).item(),
        verdicts={name: verdicts.count(name) for name in ("accept", "review", "reject", "error")},
        wrong_accepts=[score.id for score in scores if score.wrong_accept],
        bounded=len(bounded),
        bound_holds=sum(bool(s.bound_holds) for s in bounded) / len(bounded) if bounded else None,
        bound_to_error=float(np.median(ratios)) if bounded else None,
        seconds=metrics.quartiles([s.seconds for s in scores if s.verdict != "error"] or [0]),
    )


def by_category(scores: Sequence[Score]) -> dict[str, list[Score]]:
    """The scores of each category, or nothing if no pair has one."""
    groups: dict[str, list[Score]] = {}
    if any(score.category for score in scores):
        for score in scores:
            groups.setdefault(score.category or "(none)", []).append(score)
    return dict(sorted(groups.items()))


def mean_category_auc(scores: Sequence[Score]) -> float:
    """The mean of the categories' AUCs, in which a large, easy category counts only once."""
    return float(np.mean([summarise(s).auc for s in by_category(scores).values() or [scores]]))
