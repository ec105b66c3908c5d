"""Run fundusreg beside retinalysis-registration 1.0.0 and OpenCV SIFT, on the same pairs.

retinalysis-registration needs OpenCV 4 and is AGPL, so it runs in an environment of its own:

    python -m venv peer
    peer/bin/pip install retinalysis-registration==1.0.0 "opencv-python-headless<5"
    python benchmarks/peers.py FIRE multimodal --peer-python peer/bin/python -o peers

Each tool runs in a fresh process, one after the other. Neither peer judges its result, so every
transform that one returns counts as accepted. Writes peers.md, success.png and a table of pairs
for each set and tool.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from fundusreg.evaluation.datasets import read_pairs
from fundusreg.evaluation.outputs import plot_success, write_scores
from fundusreg.evaluation.scoring import score_points
from fundusreg.evaluation.summary import by_category, summarise
from fundusreg.evaluation.text import markdown_table, pixels
from fundusreg.io.read import read_reduced

NAMES = {"fundusreg": "fundusreg", "retinalysis": "retinalysis-registration", "sift": "OpenCV SIFT"}


def run_tool(tool, python, pairs):
    """The tool's scores, and its peak memory in MB."""
    listed = [
        {"fixed": str(p.fixed), "moving": str(p.moving), "points": p.moving_points.tolist()}
        for p in pairs
    ]
    with tempfile.TemporaryDirectory() as folder:
        job, answer = Path(folder, "job.json"), Path(folder, "answer.json")
        job.write_text(json.dumps({"tool": tool, "pairs": listed}))
        worker = Path(__file__).with_name("worker.py")
        subprocess.run([python, worker, job, answer], check=True, stdout=subprocess.DEVNULL)
        outcome = json.loads(answer.read_text())
    sizes = [read_reduced(pair.fixed, min_side=64)[2] for pair in pairs]
    scores = [
        score_points(pair, np.array(result["landed"]), size, **result["told"])
        for pair, size, result in zip(pairs, sizes, outcome["results"], strict=True)
    ]
    return scores, outcome["peak_mb"]


def tabulate(runs):
    """A row for each measure, and a column for each tool."""
    ours = summarise(runs["fundusreg"][0]).seconds[1]
    columns = []
    for scores, peak in runs.values():
        total, groups = summarise(scores), by_category(scores)
        parts = groups.items() if len(groups) > 1 else ()
        columns.append(
            {
                "AUC": f"{total.auc:.3f}",
                **{f"AUC, {name} ({len(s)})": f"{summarise(s).auc:.3f}" for name, s in parts},
                "Median error, px": pixels(total.landmark_error_px[1]),
                "Worst error, px": pixels(total.worst_error_px),
                "Within 10 px": f"{round(total.within_10_px * total.pairs)} of {total.pairs}",
                "Median RMSE at 256": pixels(total.rmse_256[1]),
                "Accepted": total.verdicts["accept"],
                "Wrong accepts": len(total.wrong_accepts),
                "Median seconds": f"{total.seconds[1]:.3f}",
                "Time against fundusreg": f"{total.seconds[1] / ours:.1f}×",
                "Peak memory, MB": f"{peak:.0f}",
            }
        )
    rows = ([measure, *(column[measure] for column in columns)] for measure in columns[0])
    return markdown_table(["", *runs], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path, help="what `fundusreg evaluate` reads")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--peer-python", help="without it, retinalysis-registration is left out")
    parser.add_argument("--limit", type=int, help="at most this many pairs a set, evenly spaced")
    args = parser.parse_args()
    pythons = {"fundusreg": sys.executable, "retinalysis": args.peer_python, "sift": sys.executable}
    args.out.mkdir(parents=True, exist_ok=True)
    text = [f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"]
    panels = {}
    for source in args.sets:
        name = (source if source.is_dir() else source.parent).resolve().name
        pairs = read_pairs(source)
        count = min(args.limit or len(pairs), len(pairs))
        pairs = [pairs[index * len(pairs) // count] for index in range(count)]
        runs = {}
        for tool in filter(pythons.get, pythons):
            print(f"{name}: {NAMES[tool]} on {count} pairs", file=sys.stderr)
            runs[NAMES[tool]] = run_tool(tool, pythons[tool], pairs)
            write_scores(args.out / f"{name}-{tool}.csv", runs[NAMES[tool]][0])
        text += [f"## {name}", tabulate(runs)]
        panels[name] = [(tool, scores) for tool, (scores, _) in runs.items()]
        (args.out / "peers.md").write_text("\n\n".join(text) + "\n", encoding="utf-8")
        plot_success(args.out / "success.png", panels)
    print("\n\n".join(text))


if __name__ == "__main__":
    main()
