"""The result folders below one folder, worst first, and the table that lists them."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from fundusreg.errors import InputError
from fundusreg.io.tables import Row, Table, find_table, write_csv
from fundusreg.report.decisions import (
    CORRECTED,
    DECISION_COLUMNS,
    DECISIONS,
    decision_cells,
    standing,
)
from fundusreg.report.folder import RESULT, default_id, read_summary

TABLE = "results.csv"
_WORST_FIRST = ("error", "reject", "review", "accept")


class Study:
    """One result, or all those of a batch. A pair's key is its folder, relative to `root`."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: is not a folder. Give one that register or batch wrote.")
        self.root = root.resolve()
        self.folders = dict(self._find())
        if not self.folders:
            raise InputError(
                f"{root}: holds no {RESULT}. Give a folder that register or batch wrote."
            )

    def _find(self) -> Iterator[tuple[str, Path]]:
        for here, folders, files in os.walk(self.root):
            is_result = RESULT in files
            if is_result:
                yield os.path.relpath(here, self.root).replace(os.sep, "/"), Path(here)
            folders[:] = [
                name
                for name in folders
                if not name.startswith(".fundusreg-") and not (is_result and name == CORRECTED)
            ]

    def folder(self, key: str) -> Path:
        """A pair's folder. Only those that were found below the root can be named."""
        if key not in self.folders:
            raise InputError("This study has no such pair.")
        return self.folders[key]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each pair as it is now on the disk, and for each that could not run."""
        self.folders = dict(self._find())
        rows = [self.row(key) for key in self.folders]
        rows += [
            _error_row(row["id"], row["reason"])
            for row in self.table_rows()
            if row["verdict"] == "error" and row["folder"] not in self.folders
        ]
        return sorted(rows, key=_rank)

    def row(self, key: str) -> dict[str, Any]:
        """What the list shows of a pair. A damaged folder costs only its own row."""
        folder = self.folder(key)
        try:
            summary, (decision, stale) = read_summary(folder), standing(folder)
        except InputError as error:
            return _error_row(key, str(error))
        return {
            "key": key,
            "id": key if summary.id == default_id(summary.images) and key != "." else summary.id,
            "verdict": summary.verdict,
            "reason": summary.reason,
            "error_px": summary.error_px if math.isfinite(summary.error_px) else None,
            "decision": decision
            and {"choice": decision.choice, "time": decision.time, "note": decision.note},
            "stale": stale,
        }

    def table_rows(self) -> list[Row]:
        """The rows of the study's results.csv, if it has one."""
        table = _table(self.root, "id", "verdict")
        return table.rows if table else []

    def decided(self) -> list[str]:
        """The keys of the pairs on which someone has decided, now or earlier."""
        return [key for key, folder in self.folders.items() if (folder / DECISIONS).exists()]

    def update_tables(self, keys: Iterable[str]) -> None:
        """Copy the decisions on these pairs into each results.csv that lists them.

        That may be a table above the root, when part of a batch is reviewed.
        """
        folders = {self.folders[key] for key in keys if key in self.folders}
        homes = {home for folder in folders for home in (folder, *folder.parents)}
        for home in homes:
            # What cannot be read above the root is somebody else's table.
            with nullcontext() if home.is_relative_to(self.root) else suppress(InputError):
                if table := _table(home, "folder", *DECISION_COLUMNS):
                    _update_table(table, home, folders)


def _table(home: Path, *columns: str) -> Table | None:
    path = home / TABLE
    return find_table(path, lambda keys: set(columns) <= set(keys)) if path.is_file() else None


def _update_table(table: Table, home: Path, folders: set[Path]) -> None:
    wanted = {f.relative_to(home).as_posix(): f for f in folders if f.is_relative_to(home)}
    changed = False
    for row in table.rows:
        if folder := wanted.get(row["folder"]):
            with suppress(InputError):  # A damaged folder is listed as such, and stops no other.
                for column, text in decision_cells(folder, home).items():
                    changed |= row[column] != text
                    row.cells[table.index[column]] = text
    if changed:
        write_csv(home / TABLE, table.header, (row.cells for row in table.rows))


def _error_row(name: str, reason: str) -> dict[str, Any]:
    empty = {"error_px": None, "decision": None, "stale": False}
    return {"key": None, "id": name, "verdict": "error", "reason": reason, **empty}


def _rank(row: dict[str, Any]) -> tuple[int, float, str]:
    error = math.inf if row["error_px"] is None else row["error_px"]
    return _WORST_FIRST.index(row["verdict"]), -error, row["id"]
