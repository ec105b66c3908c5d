"""The default method: search the common poses first, and widen only while nothing is confirmed."""

from collections.abc import Iterable
from os import PathLike

import numpy as np

from fundusreg.geometry import Transform
from fundusreg.parallel import both
from fundusreg.registration.check import CONFIRMED, PLAUSIBLE
from fundusreg.registration.faded import SUPPORTED, DiscEstimate, estimate_from_discs
from fundusreg.registration.judge import judge, unconfirmed
from fundusreg.registration.outline import find_outline, shows_tree
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.refine import Fit, follow, refine
from fundusreg.registration.result import Registration, Verdict
from fundusreg.registration.search import Search

SMALLEST_FIELD = 96
"""The narrowest field, in pixels, that holds enough blocks to be judged."""

_LONGEST_FIELD = 2.2  # In diameters. The search's cost grows with its square.
_CERTAIN = 14.0  # A score at which no other guess needs trying.
_BEYOND_MIRRORS = 11.5  # Against its mirror image, each chance match of a retina counts twice.
_FAINT = 0.016  # A clarity under which an image may be a late frame.


class Contest:
    """The best fit so far for a pair."""

    def __init__(self) -> None:
        self.best: Fit | None = None
        self._tried = self._best_turn = 0

    @property
    def score(self) -> float:
        return self.best.check.score if self.best else 0.0

    @property
    def certain(self) -> bool:
        return self.best is not None and self.score >= _CERTAIN and self.best.check.weakest > 0.4

    @property
    def plausible(self) -> bool:
        """Whether the best fit is worth a look. The more came before it, the likelier is luck."""
        return self.best is not None and self.score >= PLAUSIBLE + 0.2 * np.log(self._best_turn)

    def enter(self, fits: Iterable[Fit | None]) -> None:
        """Take fits until one is certain."""
        for fit in fits:
            self._tried += 1
            if fit and fit.check.score > self.score:
                self.best, self._best_turn = fit, self._tried
                if self.certain:
                    return

    def follow(self, search: Search, guesses: Iterable[Transform]) -> None:
        """Enter what a search's guesses lead to."""
        self.enter(follow(search.fixed, search.moving, guess) for guess in guesses)


def register_auto(
    fixed: Prepared, moving: Prepared, weights: str | PathLike[str] | None = None
) -> Registration:
    """Register two prepared images with no help."""
    for name, image in ("fixed", fixed), ("moving", moving):
        if image.diameter < SMALLEST_FIELD:
            reason = f"The {name} image shows too little: its field is under {SMALLEST_FIELD} px."
            return Registration(Verdict.REJECT, reason)
        if np.ptp(image.box, axis=0).max() > _LONGEST_FIELD * image.diameter:
            reason = f"The {name} image is a strip, over six times as long as it is wide."
            return Registration(Verdict.REJECT, reason)
        if not image.clarity:
            return Registration(Verdict.REJECT, f"The {name} image is blank, or wholly ignored.")

    search, contest = Search(fixed, moving), Contest()
    contest.follow(search, search.near())
    if not contest.certain:
        contest.follow(search, search.upright())
    from_discs = None
    if contest.score < _CERTAIN and min(fixed.clarity, moving.clarity) < _FAINT:
        from_discs = _from_discs(fixed, moving, weights, contest)
    if not contest.certain and not from_discs:
        # Sparse vessels rank low in the search, and a weak fit may be right in one corner only.
        contest.follow(search, search.upright(10))
    if contest.score < CONFIRMED and not from_discs:
        contest.follow(search, search.anywhere())
        if contest.score < CONFIRMED and (flipped := _flip_doubtful(fixed, moving)):
            search = Search(*flipped)
            contest.follow(search, search.upright())

    if contest.best and (contest.score >= CONFIRMED if from_discs else contest.plausible):
        if contest.score < _BEYOND_MIRRORS and _mirror_fits_better(fixed, moving, contest.score):
            reason = "The images match once one is mirrored; check how they were exported."
            return Registration(Verdict.REJECT, reason)
        result = judge(contest.best)
        if result.verdict is Verdict.ACCEPT or not from_discs:
            return result
    if from_discs:
        reason = (
            "Too few vessels show to confirm this alignment, which rests on the optic disc and "
            "faint traces; check the rotation, and that this is one eye."
        )
        return unconfirmed(fixed, moving, from_discs.transform, reason, from_discs.error_px)
    return Registration(
        Verdict.REJECT,
        "No pose makes the images match; check that they show one eye, unmirrored, and overlap, "
        "or give landmarks.",
    )


def _from_discs(
    fixed: Prepared, moving: Prepared, weights: str | PathLike[str] | None, contest: Contest
) -> DiscEstimate | None:
    """Enter the discs' proposal, and return it unless two vessel trees contradict it."""
    first, second = both(
        lambda: find_outline(fixed, weights), lambda: find_outline(moving, weights)
    )
    if not (first and second):
        return None
    estimate = estimate_from_discs(fixed, moving, (first, second))
    if estimate.support > SUPPORTED / 2:
        contest.enter([refine(fixed, moving, estimate.transform)])
        if contest.score < CONFIRMED and (flipped := _flip_doubtful(fixed, moving)):
            contest.enter([follow(*flipped, estimate.transform)])
    if estimate.support < SUPPORTED and shows_tree(fixed, first) and shows_tree(moving, second):
        return None
    return estimate


def _mirror_fits_better(fixed: Prepared, moving: Prepared, score: float) -> bool:
    search, contest = Search(fixed, moving.mirrored()), Contest()
    contest.follow(search, search.near())
    if not contest.certain:
        contest.follow(search, search.anywhere(4))
    return contest.score > max(score, CONFIRMED)


def _flip_doubtful(fixed: Prepared, moving: Prepared) -> tuple[Prepared, Prepared] | None:
    """The pair with one image's vessels taken the other way, if that is in doubt for either."""
    if max(fixed.doubt, moving.doubt) < 0.7:
        return None
    return (fixed.flipped(), moving) if fixed.doubt > moving.doubt else (fixed, moving.flipped())
