"""Check that different eyes, and mirrored images, are never accepted.

    python benchmarks/strangers.py SINGLES --count 500

Half of the pairings are drawn within one set, where the device is the same. Each one that is
accepted is listed, to be looked at: public sets hold a few eyes twice.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from rich.progress import track
from singles import eye_of, name_of, photographs

import fundusreg
from fundusreg.evaluation.text import markdown_table


def pairings(singles, count, rng):
    """Distinct pairs of different eyes. Each set is as likely as any other, whatever its size."""
    sets = [photographs(singles, d.parent.name) for d in sorted(singles.glob("*/images"))]
    chosen = {}
    for _ in range(100 * count):
        first, other = rng.integers(len(sets), size=2)
        second = first if len(chosen) % 2 else other
        fixed, moving = (sets[index][rng.integers(len(sets[index]))] for index in (first, second))
        if eye_of(fixed) != eye_of(moving) and len(chosen) < count:
            chosen.setdefault(frozenset((fixed, moving)), (fixed, moving))
    return list(chosen.values())


def judge(title, pairs, *, mirror):
    """Print each pair that is not rejected, and return the table's row."""
    verdicts, seconds = Counter(), []
    for fixed, moving in track(pairs, title, transient=True):
        image = fundusreg.read(moving).pixels[:, ::-1] if mirror else moving
        start = time.perf_counter()
        result = fundusreg.register(fixed, image)
        seconds.append(time.perf_counter() - start)
        verdicts[result.verdict] += 1
        if result.verdict != "reject":
            print(f"{result.verdict}: {title}, {name_of(fixed)} and {name_of(moving)}")
    counts = (verdicts[verdict] for verdict in ("accept", "review", "reject"))
    return [title, len(pairs), *counts, f"{np.median(seconds):.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("singles", type=Path, help="holds <set>/images/*.jpg")
    parser.add_argument("--count", type=int, default=500, help="pairings of different eyes")
    parser.add_argument("--mirrored", type=int, default=100, help="images against their mirror")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    strangers = pairings(args.singles, args.count, rng)
    images = dict.fromkeys(fixed for fixed, _ in pairings(args.singles, 3 * args.mirrored, rng))
    mirrored = [(image, image) for image in list(images)[: args.mirrored]]
    runs = ("different eyes", strangers, False), ("mirrored", mirrored, True)
    rows = [judge(title, pairs, mirror=mirror) for title, pairs, mirror in runs if pairs]
    print(markdown_table(["", "Pairs", "Accept", "Review", "Reject", "Median seconds"], rows))


if __name__ == "__main__":
    main()
