"""Register a pair, and score the result against its landmarks."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.evaluation import metrics
from fundusreg.evaluation.datasets import Pair
from fundusreg.registration.pipeline import register


@dataclass(frozen=True)
class Score:
    """How one pair went. Errors are infinite where there is no transform."""

    id: str
    verdict: str
    """accept, review or reject; or error, if the pair could not be run."""
    reason: str = ""
    error_px: float = inf
    """The registration's own bound on its error."""
    category: str = ""
    landmark_error_px: float = inf
    """The landmarks' mean error."""
    rmse_256: float = inf
    wrong_accept: bool = False
    bound_holds: bool | None = None
    """None where no bound was given."""
    seconds: float = 0.0


def score_pairs(pairs: Iterable[Pair], **options: Any) -> Iterator[Score]:
    """`score_pair` for each. A pair that cannot be run fails with the verdict `error`."""
    for pair in pairs:
        try:
            yield score_pair(pair, **options)
        except InputError as error:
            yield Score(pair.id, "error", str(error), category=pair.category)


def score_pair(
    pair: Pair, *, side: int | None = None, ignore_lesions: bool = False, **options: Any
) -> Score:
    """Time `register` from files to transform, with its `options`, and score it.

    With `side`, errors are given as if the fixed image were `side` × `side`. With `ignore_lesions`,
    the pair's lesion masks are kept out of the fit.
    """
    if ignore_lesions:
        options |= {"ignore_fixed": pair.fixed_lesion, "ignore_moving": pair.moving_lesion}
    start = time.perf_counter()
    result = register(pair.fixed, pair.moving, **options)
    seconds = time.perf_counter() - start
    told: dict[str, Any] = {"verdict": result.verdict, "reason": result.reason, "seconds": seconds}
    if result.estimate is None:
        return Score(pair.id, category=pair.category, **told)
    size = result.transform.fixed_size
    _check_inside(pair, pair.fixed_points, size, "fixed")
    _check_inside(pair, pair.moving_points, result.transform.moving_size, "moving")
    landed = result.transform.to_fixed(pair.moving_points)
    return score_points(pair, landed, size, side=side, bound=result.error_px, **told)


def score_points(
    pair: Pair,
    landed: Array,
    size: Size,
    *,
    side: int | None = None,
    bound: float = inf,
    **told: Any,
) -> Score:
    """Score where any tool put a pair's moving landmarks, in a fixed image of `size`."""
    error = metrics.mean_error(landed, pair.fixed_points, size)
    scaled = metrics.mean_error(landed, pair.fixed_points, size, side)
    return Score(
        pair.id,
        category=pair.category,
        error_px=bound * (scaled / error if 0 < error < inf else 1),
        landmark_error_px=scaled,
        rmse_256=metrics.rmse(landed, pair.fixed_points, size),
        wrong_accept=told["verdict"] == "accept" and error > metrics.WRONG_SHARE * size[0],
        bound_holds=error <= bound if bound < inf else None,
        **told,
    )


def _check_inside(pair: Pair, points: Array, size: Size, which: str) -> None:
    """Landmarks well outside an image were placed on another image, or at another size."""
    if (np.abs(points / size - 0.5) > 0.55).any():
        raise InputError(
            f"{pair.where}: some {which} landmarks lie outside that image, "
            f"which is {size[0]} × {size[1]} px."
        )
