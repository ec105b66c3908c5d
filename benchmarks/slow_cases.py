"""Time fundusreg's slowest cases beside retinalysis-registration (see peers.py), on real pairs.

    python benchmarks/slow_cases.py FIRE --peer-python peer/bin/python

The peer's time is always its bare call, from files to transform, in a process that has started.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median
from sys import executable

import cv2
from peers import run_tool
from resources import run_command

from fundusreg.evaluation.datasets import read_pairs
from fundusreg.evaluation.text import markdown_table


def seconds(tool, python, pairs):
    return median(score.seconds for score in run_tool(tool, python, pairs)[0])


def turned(pair, folder):
    path = folder / f"{pair.id}.jpg"
    cv2.imwrite(str(path), cv2.rotate(cv2.imread(str(pair.moving)), cv2.ROTATE_90_CLOCKWISE))
    return replace(pair, moving=path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path, help="what `fundusreg evaluate` reads, with eyes named")
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--count", type=int, default=5, help="pairs, each of another eye")
    args = parser.parse_args()
    eyes = list({pair.eye: pair for pair in read_pairs(args.pairs)}.values())
    pairs = eyes[:: max(1, len(eyes) // args.count)][: args.count]
    strangers = [replace(pair, moving=pairs[n - 1].moving) for n, pair in enumerate(pairs)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        whole = [run_command("register", p.fixed, p.moving, "-o", folder / p.id)[0] for p in pairs]
        cases = [("The whole `register` command", median(whole), pairs)]
        for case, its in (
            ("Turned 90°", [turned(p, folder) for p in pairs]),
            ("Two eyes", strangers),
        ):
            cases.append((case, seconds("fundusreg", executable, its), its))
        rows = [
            [case, f"{ours:.2f}", f"{seconds('retinalysis', args.peer_python, its):.2f}"]
            for case, ours, its in cases
        ]
    print(markdown_table(["Median seconds", "fundusreg", "retinalysis-registration"], rows))


if __name__ == "__main__":
    main()
