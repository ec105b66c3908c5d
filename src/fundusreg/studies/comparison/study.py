"""Compare every pair of a table, and pool them into the study's answer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from fundusreg.errors import InputError
from fundusreg.io.atomic import atomic_folder, refuse_overwrite
from fundusreg.io.tables import Row, read_table, row_ids, write_csv
from fundusreg.report.decisions import DECISION_COLUMNS, decision_cells
from fundusreg.report.folder import OUTPUTS
from fundusreg.report.study import TABLE
from fundusreg.studies.compare import compare
from fundusreg.studies.comparison import rows as table_rows
from fundusreg.studies.comparison.files import MEASURES, cells, rounded
from fundusreg.studies.comparison.pictures import draw_bland_altman
from fundusreg.studies.comparison.pooling import Answer, pool
from fundusreg.studies.comparison.result import Comparison
from fundusreg.studies.comparison.statistics import Estimate
from fundusreg.studies.ids import folder_names
from fundusreg.studies.rows import ERROR, error_cells
from fundusreg.studies.stamps import STAMP, clear

_ESTIMATES, _NOTES, _PLOT = "study.csv", "study.txt", "bland_altman.png"


@dataclass(frozen=True)
class Study:
    """The rows of results.csv, and what they say together."""

    rows: list[dict[str, object]]
    answer: Answer


def compare_study(
    table: str | PathLike[str],
    out: str | PathLike[str],
    *,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    **options: Any,
) -> Study:
    """Run `compare` on each row of a table, into a folder for each under `out`, and pool them.

    `options` are keywords of `compare`, which a row's own cells override. A row that cannot be
    run gets the verdict `error`. `progress` wraps the loop over the rows, as `tqdm` does.
    """
    out, rows = Path(out), read_table(table, ["fixed", "moving"]).rows
    if not rows:
        raise InputError(f"{table}: holds no pairs.")
    for name in TABLE, _ESTIMATES:
        refuse_overwrite(out / name, [table])
    ids = row_ids(rows)
    jobs = table_rows.arguments(rows, options)
    records, measured = [], []
    for row, pair_id, name, job in progress(
        list(zip(rows, ids, folder_names(ids), jobs, strict=True))
    ):
        folder = out / "pairs" / name
        record, comparison = _run(row, pair_id, folder, job)
        if comparison:
            record |= {"folder": f"pairs/{name}", **decision_cells(folder, out)}
        records.append(record | {"subject": row["subject"]})
        if comparison and comparison.measured:  # Without its images, so that memory stays flat.
            light = replace(comparison, lesions=None, change=None)
            measured.append((row["subject"] or f"pair {pair_id}", light))
    if all(record["verdict"] == ERROR for record in records):
        clear(out, (TABLE, _ESTIMATES, _NOTES, _PLOT), [table])
        raise InputError(f"No pair could be run. {records[0]['reason']}")
    study = Study(records, pool(measured, [str(record["verdict"]) for record in records]))
    _write(out, study, table)
    return study


def _run(
    row: Row, pair_id: str, folder: Path, job: dict[str, Any]
) -> tuple[dict[str, object], Comparison | None]:
    try:
        comparison = compare(**job, out=folder, pair_id=pair_id, inputs=[row.table.path])
    except InputError as error:
        clear(folder, (STAMP, *OUTPUTS, *MEASURES), job.values())
        return {"id": pair_id, **error_cells(f"Line {row.line}: {error}")}, None
    return cells(pair_id, comparison), comparison


def _write(out: Path, study: Study, table: object) -> None:
    answer, last = study.answer, ["subject", "folder", *DECISION_COLUMNS]
    names = ["id", "verdict", "reason", "error_px", *(name for row in study.rows for name in row)]
    header = [name for name in dict.fromkeys(names) if name not in last] + last
    with atomic_folder(out, inputs=[table], stale=[_PLOT]) as staging:
        write_csv(staging / TABLE, header, study.rows)
        estimates = ([rounded(value) for value in astuple(row)] for row in answer.estimates)
        write_csv(staging / _ESTIMATES, [field.name for field in fields(Estimate)], estimates)
        (staging / _NOTES).write_text(f"{answer}\n", encoding="utf-8")
        if answer.lengths:
            fixed, moving = zip(*answer.lengths, strict=True)
            levels = [row for row in answer.estimates if row.measure.startswith("length_")]
            (staging / _PLOT).write_bytes(draw_bland_altman(fixed, moving, levels, answer.unit))
