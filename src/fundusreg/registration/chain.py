"""Registration through frames that lie between the two, such as earlier phases of an angiogram."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import product

import numpy as np

from fundusreg.geometry import Transform
from fundusreg.registration.judge import TOLERANCE, judge, unconfirmed
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.refine import refine
from fundusreg.registration.result import Registration, Verdict
from fundusreg.registration.search import likeness

_COVERED = 0.8  # The share of the end pair's overlap that every link must show.


def register_chain(
    links: Sequence[Registration], fixed: Prepared, moving: Prepared
) -> Registration:
    """Compose accepted links, listed from `fixed` to `moving`, and refine on the end pair.

    Where the end pair has too little in common to refine on, the composition stands.
    """
    composed = reduce(Transform.then, [link.transform for link in reversed(links)])
    fit = refine(fixed, moving, composed)
    refined = judge(fit) if fit else None
    if refined and refined.verdict is Verdict.ACCEPT:
        return replace(refined, method="chain")

    points, _ = Pair(fixed, moving, composed).overlap(composed)
    error_px, zoom, covered = 0.0, 1.0, np.ones(len(points), bool)
    for link in links if len(points) else ():
        error_px += link.error_px * zoom
        covered &= link.evidence.covers(points)
        zoom *= float(np.sqrt(np.median(link.transform.area_change(points))))
        points = link.transform.to_moving(points)
    verdict = Verdict.REVIEW
    if any(link.verdict is not Verdict.ACCEPT for link in links):
        reason = "A step of the chain is not confirmed."
    elif not len(points) or covered.mean() < _COVERED:
        reason = "The frames in between show only part of this overlap; check the rest by eye."
        error_px = float("inf")
    elif error_px > TOLERANCE * fixed.size[0]:
        reason = f"The steps of the chain may add up to an error of {error_px:.0f} px."
    else:
        verdict = Verdict.ACCEPT
        reason = f"Each of the {len(links)} steps of the chain is confirmed across the overlap."
    result = unconfirmed(fixed, moving, composed, reason)
    return replace(
        result, verdict=verdict, error_px=error_px, method="chain", evidence=links[0].evidence
    )


def find_links(
    images: Sequence[Prepared], register: Callable[[Prepared, Prepared], Registration]
) -> list[Registration] | None:
    """Accepted steps from the first image to the last through the others, in any order.

    The likeliest step is tried first. The two ends are never registered directly.
    """
    last = len(images) - 1
    alike = cache(lambda step: likeness(images[step[0]], images[step[1]]))
    paths: dict[int, list[Registration]] = {0: []}
    tried = {(0, last)}
    while last not in paths:
        left = [index for index in range(len(images)) if index not in paths]
        if not (steps := [step for step in product(paths, left) if step not in tried]):
            return None
        start, end = max(steps, key=alike)
        tried.add((start, end))
        link = register(images[start], images[end])
        if link.verdict is Verdict.ACCEPT:
            paths[end] = [*paths[start], link]
    return paths[last]
