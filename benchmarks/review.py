"""Time a result's folder, and the review server's answers on a study of many copies of it.

    python benchmarks/review.py FIXED MOVING --pairs 10000

Times are medians of the wall clock and of the processor time, without the browser's share.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import fundusreg
from fundusreg.evaluation.text import markdown_table
from fundusreg.io.tables import write_csv
from fundusreg.report.decisions import DECISION_COLUMNS, decision_cells
from fundusreg.report.desk import Desk
from fundusreg.report.folder import fingerprint, write_result
from fundusreg.report.server import create_app
from fundusreg.report.study import Study


def timed(name, call, repeats=5):
    """A row of the table. `call` is given the number of the repeat."""
    spans = []
    for repeat in range(repeats):
        wall, processor = time.perf_counter(), time.process_time()
        call(repeat)
        spans.append((time.perf_counter() - wall, time.process_time() - processor))
    return [name, *(f"{statistics.median(column):.2f}" for column in zip(*spans, strict=True))]


def fill(root, count, result, images):
    write_result(root / "0", result, *images, transforms_only=True)
    for number in range(1, count):
        shutil.copytree(root / "0", root / str(number))
    row = {"verdict": result.verdict, "reason": result.reason, **decision_cells(root / "0", root)}
    rows = (row | {"id": number, "folder": number} for number in range(count))
    write_csv(root / "results.csv", ["id", "verdict", "reason", "folder", *DECISION_COLUMNS], rows)


def serve(root, transform):
    desk = Desk(Study(root), "token")
    http = create_app(desk).test_client()

    def ask(route, key=4, body=None, **query):
        query |= {"token": "token", "key": key}
        method = "POST" if body else "GET"
        answer = http.open(f"/api/{route}", method=method, query_string=query, json=body)
        assert answer.status_code == 200, answer.text
        return answer.json

    yield timed("list all pairs", lambda _: ask("pairs"), 3)
    yield timed("open a pair", lambda number: ask("pair", number))
    width, height = transform.fixed_size
    patch = {"side": 1, "view": ask("pair")["automatic"]["name"]}
    box = f"{width // 3},{height // 3},{width // 3},{height // 3}"
    yield timed("zoom to full resolution", lambda _: ask("patch", box=box, **patch))
    points = np.array([[0.4, 0.4], [0.6, 0.4], [0.5, 0.6]]) * (width, height)
    fit = {"landmarks": np.c_[points, transform.to_moving(points)].tolist()}
    yield timed("fit to landmarks", lambda _: ask("fit", body=fit))
    yield timed("refine", lambda _: ask("fit", body=fit | {"refine": True}))
    decision = {"choice": "rejected", "fingerprint": fingerprint(root / "0")}
    yield timed("save a decision", lambda number: ask("decide", number, decision))
    desk.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", nargs=2, type=Path)
    parser.add_argument("--pairs", type=int, default=10_000, help="5 or more")
    args = parser.parse_args()
    result = fundusreg.register(*args.images)
    with tempfile.TemporaryDirectory() as scratch:
        one, study = Path(scratch, "one"), Path(scratch, "study")
        rows = [timed("write a result's folder", lambda _: write_result(one, result, *args.images))]
        fill(study, args.pairs, result, args.images)
        rows += serve(study, result.transform)
        print(markdown_table(["Step", "Seconds", "Processor seconds"], rows))
        print(f"\nreport.html: {(one / 'report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
