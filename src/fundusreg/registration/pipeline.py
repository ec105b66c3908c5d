"""Register two images."""

import numpy as np

from fundusreg.parallel import both
from fundusreg.registration.judge import check
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import prepare
from fundusreg.registration.refine import P, polish, rough, settle
from fundusreg.registration.describe import vessels
from fundusreg.registration.result import Evidence, Registration, Verdict
from fundusreg.registration.search import Search

LOG = []


def register(fixed, moving, **options):
    a, b = both(
        lambda: prepare(fixed, ignore=options.get("ignore_fixed")),
        lambda: prepare(moving, ignore=options.get("ignore_moving")),
    )
    search = Search(a, b)
    LOG.clear()
    best = None
    for tier in search.near, search.upright, search.anywhere:
        for i, guess in enumerate(tier()):
            pair = Pair(a, b, guess)
            t = guess
            fit = rough(pair, t, vessels)
            if not fit or check(fit.comparison, fit.held_out).score < 8:
                continue
            if fit := settle(pair, fit.transform, vessels):
                c = check(fit.comparison, fit.held_out)
                if not best or c.score > best[0].score:
                    best = c, pair, fit.transform
            if best and best[0].score > 12:
                break
        if best and best[0].score > 12:
            break
    if not best or best[0].score < 8:
        return Registration(Verdict.REJECT, "The images do not match.")
    c, pair, t = best
    LOG.append(t)
    for _ in range(1):
        if fit := polish(pair, t):
            t = fit.transform
    verdict = Verdict.ACCEPT if c.score > 10 else Verdict.REVIEW
    evidence = Evidence(c.comparison.points, c.agrees, c.comparison.side * c.comparison.step)
    return Registration(
        verdict,
        "Vessels match.",
        t,
        pair.step,
        pair.overlap(t)[1],
        "auto",
        evidence,
        (a.preview, b.preview),
    )
