"""From the user's table to jobs. Whatever puts the whole table in doubt is refused here."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

from fundusreg.errors import InputError
from fundusreg.io.image import Laterality
from fundusreg.io.tables import Row, read_table, row_ids
from fundusreg.report import folder as pair_folder
from fundusreg.studies.batch.dates import read_dates
from fundusreg.studies.batch.jobs import EyeJob, Job, PairJob, Settings
from fundusreg.studies.ids import folder_names
from fundusreg.studies.rows import Cells, columns, frame_in
from fundusreg.studies.series import folder as series_folder
from fundusreg.studies.series.folder import Visit
from fundusreg.studies.stamps import STAMP

_PAIRS, _COHORT = ("fixed", "moving"), ("subject", "eye", "date", "path")
_FILE_OPTIONS = ("ignore_fixed", "ignore_moving", "landmarks")
_OUTPUTS = {*pair_folder.OUTPUTS, *series_folder.OUTPUTS}


@dataclass(frozen=True)
class Plan:
    """What a batch has to do."""

    columns: list[str]
    rows: dict[str, Cells]
    """The cells of results.csv that come from the table, by id and in its order."""
    jobs: list[Job]


def read_plan(path: Path, settings: Settings, dates: str | None) -> Plan:
    """Read a table of pairs, or of a cohort."""
    table = read_table(path, _PAIRS, _COHORT)
    if not table.rows:
        raise InputError(f"{path}: has no rows below its header.")
    if set(_PAIRS) <= set(table.columns):
        plan = _pairs(table.rows, settings)
    else:
        plan = _cohort(table.rows, settings, dates)
    _refuse_outputs_as_inputs(plan.jobs)
    # Rows that fail lose their earlier results, and an unplugged drive must not cost all of them.
    files = [file for job in plan.jobs for file in job.files]
    if any(settings.root.glob(f"*/{STAMP}")) and not any(map(os.path.isfile, files)):
        raise InputError(
            f"{path}: none of its images is there, such as {files[0]}. Has the table moved, or is "
            "a drive not connected? The earlier results are kept."
        )
    return plan


def _pairs(rows: list[Row], settings: Settings) -> Plan:
    ids = row_ids(rows)
    jobs: list[Job] = []
    for row, name, folder in zip(rows, ids, folder_names(ids), strict=True):
        frames = frame_in(row, "fixed_frame"), frame_in(row, "moving_frame")
        files: dict[str, Any] = {key: _file(row, key) for key in _FILE_OPTIONS if row[key]}
        if row["via"]:
            files["via"] = [_file(row, "via")]
        empty = [column for column in _PAIRS if not row[column]]
        fault = str(row.error(f"the column '{empty[0]}' is empty.")) if empty else ""
        fixed, moving = (_file(row, column) for column in _PAIRS)
        jobs.append(PairJob(settings, name, folder, fixed, moving, frames, files, fault))
    cells = {name: {key: row[key] for key in _PAIRS} for row, name in zip(rows, ids, strict=True)}
    return Plan(columns(_PAIRS), cells, jobs)


def _cohort(rows: list[Row], settings: Settings, order: str | None) -> Plan:
    _refuse_similar_subjects(rows)
    row_ids([row for row in rows if row["id"]])  # Refuses repeats.
    eyes: dict[tuple[str, Laterality], list[tuple[datetime, int]]] = defaultdict(list)
    for index, (row, date) in enumerate(zip(rows, read_dates(rows, order), strict=True)):
        if not (eye := Laterality.parse(row.text("eye"))):
            raise row.error(f"the eye is {row['eye']!r}. Write OD, R or right; or OS, L or left.")
        eyes[row.text("subject"), eye].append((date, index))

    jobs: list[Job] = []
    cells: dict[int, Cells] = {}
    folders = folder_names(f"{subject}_{eye}" for subject, eye in eyes)
    for ((subject, eye), dated), folder in zip(eyes.items(), folders, strict=True):
        visits, faults, days = [], {}, Counter[str]()
        for date, index in sorted(dated):
            row, day = rows[index], date.date().isoformat()
            days[day] += 1
            place = day if days[day] == 1 else f"{day}_{days[day]}"
            name = row["id"] or f"{subject}_{eye}_{place}"
            visits.append(Visit(_file(row, "path"), frame_in(row, "frame"), name, place, place))
            if not row["path"]:
                faults[name] = str(row.error("the column 'path' is empty."))
            written = day if date.time() == time() else date.isoformat(" ")
            cells[index] = {"id": name, "subject": subject, "eye": str(eye), "date": written}
            cells[index]["path"] = row["path"]
        jobs.append(EyeJob(settings, folder, visits, faults))
    header = columns([*_COHORT, "reference", "through"])
    return Plan(header, {cells[index]["id"]: cells[index] for index in sorted(cells)}, jobs)


def _refuse_similar_subjects(rows: list[Row]) -> None:
    """A subject typed in two ways would silently get two baselines."""
    spellings: dict[str, Row] = {}
    for row in rows:
        first = spellings.setdefault(row.text("subject").casefold().lstrip("0"), row)
        if first["subject"] != row["subject"]:
            raise row.error(
                f"the subject {row['subject']!r} is almost {first['subject']!r}, on line "
                f"{first.line}. Write one subject in one way, and two in clearly different ways."
            )


def _file(row: Row, column: str) -> Path:
    return row.path(column).absolute() if row[column] else Path()


def _refuse_outputs_as_inputs(jobs: list[Job]) -> None:
    """One row's input must not be what another row writes."""
    suspects = [file for job in jobs for file in job.files if file.name in _OUTPUTS]
    folders = {folder.resolve() for job in jobs if suspects for folder in job.folders}
    for file in suspects:
        if file.resolve().parent in folders:
            raise InputError(
                f"{file}: is an input, and would be written over. Choose another folder."
            )
