"""The verdict on a fit, with its reason and its bound on the error."""

from dataclasses import replace

import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Transform
from fundusreg.registration.check import CONFIRMED
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.refine import SUPPLE, Fit, polish
from fundusreg.registration.result import Evidence, Registration, Verdict

TOLERANCE = 0.01
"""The largest bound on the error that is accepted, as a share of the fixed image's width."""

_WEAKEST = 0.25  # The least that a quarter of the overlap may match, compared with the rest.


def judge(fit: Fit) -> Registration:
    """Polish a plausible fit, and say how far it can be trusted."""
    check, comparison = fit.check, fit.comparison
    transform = polish(fit).transform
    points, overlap = fit.pair.overlap(transform)
    error_px = _bound(fit, points)
    verdict = Verdict.REVIEW
    if check.score < CONFIRMED:
        reason = "Too little matches to confirm this alignment; check it by eye."
    elif check.weakest < _WEAKEST:
        reason = "The images match in part of the overlap only; check the rest by eye."
    elif error_px > TOLERANCE * transform.fixed_size[0]:
        reason = f"The matches are too sparse to rule out an error of {error_px:.0f} px."
    else:
        verdict = Verdict.ACCEPT
        reason = (
            f"The images match across the overlap, in {check.agrees.sum()} of "
            f"{len(check.agrees)} blocks that were each left out of the fit."
        )
    evidence = Evidence(comparison.points, check.agrees, comparison.side * comparison.step)
    return Registration(verdict, reason, transform, error_px, overlap, evidence=evidence)


def unconfirmed(
    fixed: Prepared, moving: Prepared, transform: Transform, reason: str, error_px: float = np.inf
) -> Registration:
    """An estimate for review. By default the images set no bound on its error."""
    _, overlap = Pair(fixed, moving, transform).overlap(transform)
    return Registration(Verdict.REVIEW, reason, transform, error_px, overlap)


def judge_unrefined(
    transform: Transform, refined: Registration, points: Array, name: str
) -> Registration:
    """The verdict on a transform that must stay as it is, from its distance to a refined one."""
    gap = np.linalg.norm(transform.to_fixed(refined.transform.to_moving(points)) - points, axis=1)
    error_px = float(gap.mean() + refined.error_px)
    result = replace(refined, estimate=transform, error_px=error_px)
    if refined.verdict is Verdict.ACCEPT and error_px > TOLERANCE * transform.fixed_size[0]:
        reason = f"The {name} leaves the images about {gap.mean():.0f} px apart; the default fits."
        return replace(result, verdict=Verdict.REVIEW, reason=reason)
    return result


def _bound(fit: Fit, points: Array) -> float:
    """A bound on the mean error over the overlap's points, in fixed pixels.

    One part is how far held-out blocks miss, and the other how loosely the credible matches hold
    the transform between and beyond them. The factors make it cover about 95% of known errors.
    """
    near = fit.check.misses < 2.5
    if not (len(points) and near.any()):
        return float("inf")
    miss = np.average(fit.check.misses[near], weights=fit.comparison.trust[near])
    points = points[:: 1 + len(points) // 200]
    slack = fit.regression.uncertainty(points, SUPPLE[0], fit.check.credence)
    return float(np.hypot(2.2 * slack.mean(), 0.75 * miss * fit.comparison.step))
