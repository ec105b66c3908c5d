"""Register each image to the reference, directly or through others, and check closed loops."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fundusreg.geometry import Linear
from fundusreg.registration.chain import register_chain
from fundusreg.registration.judge import TOLERANCE
from fundusreg.registration.pipeline import conclude, register
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.result import Registration, Verdict
from fundusreg.registration.search import likeness
from fundusreg.studies.overlap import shared_points
from fundusreg.studies.series.result import Loop, Series

# Bounds on the work for each image, which keep a series' time linear in its length.
_BRIDGES = 3  # Tried as a way to the reference: this many of the nearest, and of the most alike.
_PARTNERS = 3  # Tried to close a loop.
_LOOP_POINTS = 120  # Of the 800 on a field: with less in common, two images are not tried.
_LOOP_SLACK = 0.002  # Of the reference's width. A smaller gap is never held against an image.


class Aligner:
    """The registration of one series.

    `names` are what reasons call the images, and `options` are keywords of `register`.
    """

    def __init__(
        self,
        images: Sequence[Prepared],
        names: Sequence[str],
        reference: int,
        options: Mapping[str, Any],
    ) -> None:
        self._images, self._names, self._reference = images, names, reference
        self._model = options["model"]
        self._link = cache(lambda i, j: register(images[i], images[j], **options))
        self._likeness = cache(lambda i, j: likeness(images[i], images[j]))
        others = set(range(len(images))) - {reference}
        self._order = sorted(others, key=lambda index: (abs(index - reference), index))

    def align(self, decided: Mapping[int, tuple[Registration, tuple[int, ...]]]) -> Series:
        """Align the series. `decided` holds the results, and paths, that a person has settled."""
        settled = dict(decided)
        loops: dict[tuple[int, int], Loop] = {}
        while True:
            self._place(settled)
            checked = self._close_loops()
            doubted = self._doubted(list(checked.values()), settled)
            if not doubted:
                loops |= checked
                break
            loops |= {pair: loop for pair, loop in checked.items() if doubted.keys() & set(pair)}
            settled |= doubted  # What went through these must find another way.
        indices = range(len(self._images))
        return Series(
            self._reference,
            [self._results[index] for index in indices],
            [self._paths[index] if self._results[index].estimate else () for index in indices],
            list(loops.values()),
        )

    def _place(self, settled: Mapping[int, tuple[Registration, tuple[int, ...]]]) -> None:
        home, size = self._reference, self._images[self._reference].size
        same = Linear(np.eye(2, 3), fixed_size=size, moving_size=size, model="rigid")
        self._results = {home: Registration(Verdict.ACCEPT, "This is the reference.", same, 0, 1)}
        self._paths: dict[int, tuple[int, ...]] = {home: (home,)}
        for index in self._order:
            self._results[index], self._paths[index] = settled.get(index) or (
                self._link(home, index),
                (index, home),
            )
        waiting = [i for i in self._order if i not in settled and not self._is_accepted(i)]
        while (left := [index for index in waiting if not self._bridge(index)]) != waiting:
            waiting = left

    def _is_accepted(self, index: int) -> bool:
        return self._results[index].verdict == Verdict.ACCEPT

    def _neighbours(self, index: int) -> list[int]:
        """The other accepted images but the reference, the nearest in the series first."""
        accepted = (other for other in self._order if other != index and self._is_accepted(other))
        return sorted(accepted, key=lambda other: abs(other - index))

    def _bridge(self, index: int) -> bool:
        """Look for a way through accepted images. Return whether it leads to an accept."""
        near = self._neighbours(index)
        alike = sorted(near[: 8 * _BRIDGES], key=lambda other: -self._likeness(other, index))
        for other in dict.fromkeys(alike[:_BRIDGES] + near[:_BRIDGES] + alike[: 2 * _BRIDGES]):
            if self._link(other, index).verdict != Verdict.ACCEPT:
                continue
            # Errors add up along a path, so it is cut short where that is possible.
            for earlier in self._paths[other][1:-1]:
                if not self._is_accepted(earlier):
                    break
                if self._link(earlier, index).verdict != Verdict.ACCEPT:
                    break
                other = earlier
            links = [self._results[other], self._link(other, index)]
            ends = self._images[self._reference], self._images[index]
            result = conclude(register_chain(links, *ends), *ends, self._model)
            if result.verdict == Verdict.ACCEPT or (
                result.estimate and not self._results[index].estimate
            ):
                path = (index, *self._paths[other])
                through = ", then ".join(self._names[step] for step in path[1:-1])
                self._results[index] = replace(result, reason=f"Through {through}. {result.reason}")
                self._paths[index] = path
            if self._is_accepted(index):
                return True
        return False

    def _close_loops(self) -> dict[tuple[int, int], Loop]:
        """Put each accepted image into a loop that closes, if one of its neighbours allows it."""
        loops: dict[tuple[int, int], Loop] = {}
        for index in filter(self._is_accepted, self._order):
            others = [o for o in self._neighbours(index) if self._can_loop(index, o)]
            for other in others[:_PARTNERS]:
                if any(loop.closed and index in pair for pair, loop in loops.items()):
                    break
                pair = min(index, other), max(index, other)
                if pair not in loops and (loop := self._loop(*pair)):
                    loops[pair] = loop
        return loops

    def _can_loop(self, index: int, other: int) -> bool:
        return other not in self._paths[index] and index not in self._paths[other]

    def _loop(self, first: int, second: int) -> Loop | None:
        home = self._images[self._reference]
        to_first, to_second = (self._results[index] for index in (first, second))
        expected = to_second.transform.then(to_first.transform.inverse())
        if (
            len(shared_points(self._images[first], self._images[second], expected)[0])
            < _LOOP_POINTS
        ):
            return None
        link = self._link(first, second)
        if link.verdict != Verdict.ACCEPT:
            return None
        points, partners = shared_points(self._images[first], self._images[second], link.transform)
        landed = to_first.transform.to_fixed(points)
        seen = home.shows(landed)  # The bounds say nothing of what the reference does not show.
        if seen.sum() < _LOOP_POINTS / 2:
            return None
        gaps = np.linalg.norm(landed - to_second.transform.to_fixed(partners), axis=1)
        zoom = np.sqrt(to_first.transform.area_change(landed[seen]).mean())
        # What a person confirmed may have no bound, and is held to that of any other accept.
        bounds = (min(r.error_px, TOLERANCE * home.size[0]) for r in (to_first, to_second))
        allowed = sum(bounds) + zoom * link.error_px
        gap = float(gaps[seen].mean())
        return Loop((first, second), gap, bool(gap <= max(allowed, _LOOP_SLACK * home.diameter)))

    def _doubted(
        self, loops: list[Loop], settled: Mapping[int, object]
    ) -> dict[int, tuple[Registration, tuple[int, ...]]]:
        """The images of loops that do not close, except those that another loop confirms."""
        confirmed = {index for loop in loops if loop.closed for index in loop.images}
        doubted = {}
        for loop in loops:
            # Two confirmed images that disagree are two camps, and either may be the wrong one.
            suspects = set() if loop.closed else set(loop.images) - confirmed or set(loop.images)
            for index in suspects - settled.keys():
                other = self._names[sum(loop.images) - index]
                result = replace(
                    self._results[index],
                    verdict=Verdict.REVIEW,
                    reason=f"The way through {other} lands {loop.gap_px:.0f} px from this one, "
                    "so one of the two is wrong: check the vessels.",
                    error_px=self._results[index].error_px + loop.gap_px,
                )
                doubted[index] = result, self._paths[index]
        # An image that went through a doubted one is judged again, on its next path.
        return {i: d for i, d in doubted.items() if not doubted.keys() & set(self._paths[i][1:])}
