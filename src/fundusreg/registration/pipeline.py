"""Register two images."""

import numpy as np

from fundusreg.parallel import both
from fundusreg.registration.judge import check
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import prepare
from fundusreg.registration.refine import P, polish, rough, settle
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
            for _ in range(3):
                fit = rough(pair, t)
                if not fit:
                    break
                t = fit.transform
                s = check(fit.comparison, fit.held_out).score
                LOG.append(f"{tier.__name__[0]}{i}r{s:.1f}")
                if fit.moved < 2 or s < 0.6:
                    break
            if not fit or s < 0.6:
                continue
            for _ in range(4):
                fit = settle(pair, t)
                if not fit:
                    break
                t = fit.transform
                c = check(fit.comparison, fit.held_out)
                LOG.append(f"s{c.score:.1f}({c.agrees.sum()}/{len(c.agrees)})")
                if fit.moved < 2 or c.score < 0.5:
                    break
            if fit and (not best or c.score > best[0].score):
                best = c, pair, t
            if best and best[0].score > 2:
                break
        if best and best[0].score > 2:
            break
    if not best or best[0].score < 1:
        return Registration(Verdict.REJECT, "The images do not match.")
    c, pair, t = best
    LOG.append(t)
    for _ in range(P["frounds"]):
        if fit := polish(pair, t):
            t = fit.transform
    verdict = Verdict.ACCEPT if c.score > 1.5 else Verdict.REVIEW
    evidence = Evidence(c.comparison.points, c.agrees, c.comparison.side * pair.step)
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
