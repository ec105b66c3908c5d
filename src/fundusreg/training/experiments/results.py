"""An experiment's scores, and the files that present them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fundusreg.arrays import Array
from fundusreg.evaluation.datasets import Pair
from fundusreg.evaluation.metrics import distances
from fundusreg.evaluation.statistics import paired_p
from fundusreg.geometry.transform import apply_matrix
from fundusreg.io.atomic import atomic_file
from fundusreg.io.tables import write_csv
from fundusreg.training.plots import write_box_plots

BEFORE = "Before"


class Scores:
    """Measures of each method on each pair."""

    def __init__(self, pairs: Sequence[Pair], sets: Sequence[object]) -> None:
        self.pairs, self.sets = pairs, sets
        self.methods: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)

    def of(self, method: str, measure: str, among: Array | None = None) -> Array:
        """One measure in the order of the pairs, for all or for those marked in `among`."""
        rows = sorted(self.methods[method].items())
        return np.array([row[measure] for index, row in rows if among is None or among[index]])

    def tests(
        self, rivals: Iterable[tuple[str, str]], measures: Sequence[str], among: Array | None = None
    ) -> str:
        """A table of paired tests between methods."""
        rows = []
        for first, second in rivals:
            found = (
                paired_p(self.of(first, name, among), self.of(second, name, among))
                for name in measures
            )
            rows.append([f"{first} against {second}", *(f"{p:.2g}" for p in found)])
        return table("Paired Wilcoxon signed-rank tests (p)", ["Comparison", *measures], rows)

    def write(self, path: Path) -> None:
        """One row for each method and pair."""
        rows = [
            {"id": self.pairs[index].id, "set": self.sets[index], "method": method, **measures}
            for method, found in self.methods.items()
            for index, measures in sorted(found.items())
        ]
        write_csv(path, list(rows[0]), rows)

    def plot(self, labels: dict[str, str], path: Path, among: Array | None = None) -> None:
        """Box plots of the measures that `labels` names."""
        panels = {
            label: {method: self.of(method, measure, among) for method in self.methods}
            for measure, label in labels.items()
        }
        write_box_plots(panels, path)


def misses(matrix: Array, fixed_points: Array, moving_points: Array, side: int) -> Array:
    """How far moving points land from their partners, in a fixed image resized to `side`."""
    return distances(apply_matrix(np.linalg.inv(matrix), moving_points), fixed_points, (2, 2), side)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table under a heading."""
    lines = [header, ["---"] * len(header), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def write_tables(tables: Sequence[str], folder: Path) -> str:
    """Write `tables.md`, and return its text."""
    text = "\n".join(tables)
    with atomic_file(folder / "tables.md") as draft:
        draft.write_text(text, encoding="utf-8")
    return text
