"""The two published methods: a network's estimate, left unrefined and judged like any other."""

from dataclasses import replace
from os import PathLike

import numpy as np

from fundusreg.geometry import Linear
from fundusreg.registration.check import CONFIRMED
from fundusreg.registration.judge import judge, judge_unrefined, unconfirmed
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.refine import refine
from fundusreg.registration.result import Registration, Verdict


def register_published(
    fixed: Prepared,
    moving: Prepared,
    method: str,
    weights: str | PathLike[str] | None,
    disc_scale: tuple[float, float] | None,
) -> Registration:
    """Run the "disc" or the "keypoint" method."""
    from fundusreg.networks import disc, keypoint

    pixels = fixed.painted_out(), moving.painted_out()
    if method == "disc":
        proposal = disc.propose(*pixels, weights=weights, scale=disc_scale)
        failure = "The optic disc was not found in both images."
    else:
        proposal = keypoint.propose(*pixels, weights=weights)
        failure = "The keypoint networks gave no estimate for these images."
    if proposal is None:
        return Registration(Verdict.REJECT, failure, method=method)
    estimate = _to_working(moving).inverse().then(proposal).then(_to_working(fixed))
    fit = refine(fixed, moving, estimate, passes=1)
    points, _ = Pair(fixed, moving, estimate).overlap(estimate)
    if fit and fit.check.score >= CONFIRMED and len(points):
        result = judge_unrefined(estimate, judge(fit), points, f"{method} method")
    else:
        reason = "The images do not confirm the network's estimate; check it by eye."
        result = unconfirmed(fixed, moving, estimate, reason)
    return replace(result, method=method)


def _to_working(image: Prepared) -> Linear:
    """The transform whose fixed image is the original, and whose moving image the working copy."""
    matrix = np.c_[np.eye(2), [0.5 - image.step / 2] * 2] / image.step
    return Linear(matrix, fixed_size=image.size, moving_size=image.working.size)
