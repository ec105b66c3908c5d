"""The default method: search the common poses first, and widen only while nothing is confirmed."""

from collections.abc import Iterable

from fundusreg.geometry import Linear
from fundusreg.registration.describe import Describe, edges, vessels
from fundusreg.registration.check import CONFIRMED, PLAUSIBLE
from fundusreg.registration.judge import judge
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.refine import Fit, follow
from fundusreg.registration.result import Registration, Verdict
from fundusreg.registration.search import Search

_CERTAIN = 14.0  # A score at which the other guesses of a round need no trying.


class Contest:
    """The best fit so far among the guesses for a pair."""

    def __init__(self, fixed: Prepared, moving: Prepared) -> None:
        self.fixed, self.moving = fixed, moving
        self.best: Fit | None = None

    @property
    def score(self) -> float:
        return self.best.check.score if self.best else 0.0

    def enter(self, guesses: Iterable[Linear], describe: Describe = vessels) -> float:
        """Follow guesses until one is certain, and return the best score."""
        for guess in guesses:
            fit = follow(self.fixed, self.moving, guess, describe)
            if fit and fit.check.score > self.score:
                self.best = fit
                if self.score >= _CERTAIN and fit.check.weakest > 0.4:
                    break
        return self.score


def register_auto(fixed: Prepared, moving: Prepared, weights=None) -> Registration:
    """Register two prepared images with no help."""
    search, contest = Search(fixed, moving), Contest(fixed, moving)
    if contest.enter(search.near()) < _CERTAIN or (
        contest.best and contest.best.check.weakest < 0.4
    ):
        if contest.enter(search.upright()) < CONFIRMED:
            contest.enter(search.anywhere())
    if contest.best and contest.score >= PLAUSIBLE:
        return judge(contest.best)
    return Registration(Verdict.REJECT, "No match")
