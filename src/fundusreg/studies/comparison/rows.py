"""From the rows of a study's table to the arguments of `compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from fundusreg.errors import InputError
from fundusreg.io.tables import Row
from fundusreg.registration.pipeline import check_options
from fundusreg.studies.comparison.settings import Settings
from fundusreg.studies.rows import frame_in

# Each keyword, with the column names that people give it.
_FILES = {
    "fixed_lesion": ("fixed_lesion", "fixed_mask"),
    "moving_lesion": ("moving_lesion", "moving_mask"),
    "ignore_fixed": ("ignore_fixed",),
    "ignore_moving": ("ignore_moving",),
    "landmarks": ("landmarks",),
}
_NUMBERS = {
    "spacing_mm": ("spacing_mm",),
    "axial_length": ("axial_length", "axial_length_mm"),
    "years": ("years",),
}


def arguments(rows: Sequence[Row], options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each row's keywords, over `options`. A slip in a cell is refused before any work starts."""
    jobs = [dict(options) | _cells(row) for row in rows]
    Settings.among(options)
    check_options(**{key: options[key] for key in ("method", "model", "weights") if key in options})
    if any(job.get("years") or job.get("fovea") for job in jobs):  # One study has one question.
        jobs = [job | {"between": job.get("between") or "visits"} for job in jobs]
    for row, job in zip(rows, jobs, strict=True):
        try:
            Settings.among(job)
        except InputError as error:
            raise row.error(str(error)) from None
    return jobs


def _cells(row: Row) -> dict[str, Any]:
    job: dict[str, Any] = {side: row.path(side) for side in ("fixed", "moving")}
    for names, convert in (_FILES, row.path), (_NUMBERS, row.number):
        job |= {key: convert(name) for key in names for name in names[key] if row[name]}
    has_masks = {*_FILES["fixed_lesion"], *_FILES["moving_lesion"]} & set(row.table.columns)
    if has_masks and not {"fixed_lesion", "moving_lesion"} <= set(job):
        raise row.error(
            "needs a mask in both fixed_lesion and moving_lesion. "
            "Where an image shows no lesion, give an empty mask."
        )
    if row["fovea_x"] or row["fovea_y"]:
        job["fovea"] = row.number("fovea_x"), row.number("fovea_y")
    if row["laterality"]:
        job["laterality"] = row["laterality"]
    if row["fixed_frame"] or row["moving_frame"]:
        job["frames"] = frame_in(row, "fixed_frame"), frame_in(row, "moving_frame")
    via = [name for name in row.table.columns if name.rstrip("_0123456789") == "via" and row[name]]
    if via:
        job["via"] = [row.path(name) for name in via]
    return job
