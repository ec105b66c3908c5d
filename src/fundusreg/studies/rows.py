"""The rows of a study's tables."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from fundusreg.io.tables import Row
from fundusreg.report.decisions import DECISION_COLUMNS, decision_cells
from fundusreg.report.folder import REPORT, TRANSFORM, read_summary

Cells: TypeAlias = dict[str, str]
ERROR = "error"
"""The verdict of a row that could not run."""


def columns(inputs: Iterable[str]) -> list[str]:
    """The table's header, with the columns that name a row's `inputs`."""
    first = ("id", "verdict", "reason", "error_px", "overlap", "method")
    return [*first, *inputs, "folder", "transform", "warped", "report", *DECISION_COLUMNS]


def result_cells(folder: Path, root: Path) -> Cells:
    """What a result folder below `root` puts into its row."""
    summary, place = read_summary(folder), folder.relative_to(root).as_posix()
    by_stem = {Path(name).stem: f"{place}/{name}" for name in summary.files}
    return {
        "verdict": str(summary.verdict),
        "reason": summary.reason,
        "error_px": pixels_cell(summary.error_px),
        "overlap": f"{summary.overlap:.2f}" if TRANSFORM in summary.files else "",
        "method": summary.method,
        "folder": place,
        "transform": by_stem.get(Path(TRANSFORM).stem, ""),
        "warped": by_stem.get("warped", ""),
        "report": by_stem.get(Path(REPORT).stem, ""),
        **decision_cells(folder, root),
    }


def pixels_cell(bound: float) -> str:
    """An error bound as text, which is empty if there is none."""
    return f"{bound:.2f}" if math.isfinite(bound) else ""


def error_cells(reason: str) -> Cells:
    """The row of something that could not run."""
    return {"verdict": ERROR, "reason": reason, "final_verdict": ERROR}


def frame_in(row: Row, column: str) -> int | None:
    """The frame that a cell of the input table chooses, if it is not empty."""
    if row[column] and not row.number(column).is_integer():
        raise row.error(f"'{column}' is {row[column]!r}, where a whole number is needed.")
    return int(row.number(column)) if row[column] else None
