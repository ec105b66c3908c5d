"""Measure `fundusreg batch --transforms-only`: its speed, and how it grows with the table.

    python benchmarks/batch.py FIRE --peer-python peer/bin/python

The table goes round the set's pairs until it is long enough. Every row is read and registered
anew, though from the system's file cache. Times are those of the whole command, from its start.

retinalysis-registration (see peers.py) gets the same cores in both ways that it could use them, as
one process and as one for each core, and the faster counts. Its start-up is not counted.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

from loky import cpu_count
from peers import run_tool
from resources import run_command

from fundusreg.evaluation.datasets import read_pairs
from fundusreg.evaluation.text import markdown_table
from fundusreg.io.tables import read_table, write_csv

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def spread(pairs, count):
    """`count` pairs that sample the set evenly, whether that is more or fewer than it holds."""
    return [pairs[index * len(pairs) // count] for index in range(count)]


def own_run(pairs, count):
    """(seconds, peak MB, seconds to resume when all is done, kB on disk a pair, verdicts)."""
    rows = [(n, p.fixed.resolve(), p.moving.resolve()) for n, p in enumerate(spread(pairs, count))]
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "pairs.csv"), Path(folder, "out")
        write_csv(table, ["id", "fixed", "moving"], rows)
        command = "batch", table, "-o", out, "--transforms-only"
        seconds, megabytes = run_command(*command)
        verdicts = Counter(row["verdict"] for row in read_table(out / "results.csv", ["id"]).rows)
        size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
        return seconds, megabytes, run_command(*command)[0], size / count / 1000, verdicts


def peer_rate(python, pairs, processes):
    """Pairs a second, with the pairs dealt out to processes that run at once."""

    def rate(share):
        return len(share) / sum(s.seconds for s in run_tool("retinalysis", python, share)[0])

    limits = dict.fromkeys(THREAD_LIMITS, str(cpu_count() // processes))
    with patch.dict(os.environ, limits), ThreadPoolExecutor(processes) as pool:
        return sum(pool.map(rate, [pairs[start::processes] for start in range(processes)]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pairs", type=Path, help="what `fundusreg evaluate` reads")
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--peer-python", help="without it, retinalysis-registration is left out")
    parser.add_argument("--peer-pairs", type=int, default=4 * cpu_count())
    args = parser.parse_args()
    pairs, cores, rows = read_pairs(args.pairs), cpu_count(), []
    for count in sorted(args.counts):
        print(f"fundusreg on {count} pairs", file=sys.stderr)
        seconds, megabytes, resume, kilobytes, verdicts = own_run(pairs, count)
        rate, figures = count / seconds, (seconds, count / seconds, resume)
        rows.append([count, verdicts["accept"], *(f"{x:.1f}" for x in figures), f"{megabytes:.0f}"])
    header = ["Pairs", "Accepted", "Seconds", "Pairs a second", "Seconds to resume", "Peak MB"]
    print(f"{cores} cores\n\n{markdown_table(header, rows)}\n")
    hours = 100_000 / rate / 3600
    cost = f"{hours:.1f} h ({hours * cores:.1f} core-hours) and {kilobytes / 10:.1f} GB of files"
    print(f"100,000 pairs, at the last row's rate: {cost}")
    if args.peer_python:
        sample = spread(pairs, args.peer_pairs)
        rates = {count: peer_rate(args.peer_python, sample, count) for count in sorted({1, cores})}
        for count, peer in rates.items():
            print(f"retinalysis-registration, {count} at once: {peer:.2f} pairs a second")
        print(f"fundusreg is {rate / max(rates.values()):.1f} times as fast as the better of these")


if __name__ == "__main__":
    main()
