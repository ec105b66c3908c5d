"""The tables, picture and report that a comparison adds to a pair's result folder."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from math import isfinite
from pathlib import Path

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.atomic import atomic_folder
from fundusreg.io.tables import write_csv
from fundusreg.io.write import write_image
from fundusreg.registration.prepare import Prepared
from fundusreg.report.folder import REPORT
from fundusreg.report.page import Layer, Section, render_page
from fundusreg.studies.comparison.pictures import draw_comparison
from fundusreg.studies.comparison.result import Comparison
from fundusreg.studies.comparison.shared import SharedField

_FIGURES, _PICTURE = "comparison.csv", "comparison.png"
_LESIONS, _SECTORS, _MASK, _MAP = "lesions.csv", "etdrs.csv", "warped_lesion.png", "change.tif"
MEASURES = (_FIGURES, _PICTURE, _LESIONS, _SECTORS, _MASK, _MAP)
_ROWS_SHOWN = 200


def rounded(value: object) -> object:
    """A number to six significant digits, and anything else as it is."""
    if isinstance(value, float):
        return float(f"{value:.6g}") if isfinite(value) else None
    return value


def shown(value: object) -> str:
    """A value for a person to read."""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "–" if value is None else str(value)


def cells(pair_id: str, comparison: Comparison) -> dict[str, object]:
    """A comparison as one row of a table."""
    result = comparison.registration
    row: dict[str, object] = {"id": pair_id, "verdict": result.verdict, "reason": result.reason}
    row |= {"error_px": result.error_px, **comparison.figures}
    if comparison.measured:
        row |= {"overlap": result.overlap, "scale": comparison.scale.source}
    return {name: rounded(value) for name, value in row.items()}


def write_comparison(
    folder: Path,
    pair_id: str,
    comparison: Comparison,
    images: tuple[Prepared, Prepared],
    masks: Sequence[Array],
    inputs: Iterable[object],
) -> None:
    """Write the report and, where something was measured, the tables and the picture."""
    result, notes = comparison.registration, " ".join(comparison.notes)
    with atomic_folder(folder, inputs=inputs) as staging:
        sections = [Section("Not measured", notes)]
        if comparison.measured:
            row = cells(pair_id, comparison)
            write_csv(staging / _FIGURES, list(row), [row])
            picture = draw_comparison(comparison, SharedField(*images, result.transform))
            (staging / _PICTURE).write_bytes(picture)
            figures = [(name, shown(value)) for name, value in comparison.figures.items()]
            sections = [
                Section("Measures", notes, ("Measure", "Value"), figures),
                Section("Lesions" if masks else "Change", picture=_pixels(picture)),
                *_write_details(staging, comparison),
            ]
        outlined: Sequence[Array | None] = masks or (None, None)
        layers = [
            Layer("Fixed", images[0].working.pixels, None, outlined[0]),
            Layer("Moving", images[1].working.pixels, result.estimate, outlined[1]),
        ]
        page = render_page(pair_id, layers, size=images[0].size, result=result, sections=sections)
        (staging / REPORT).write_text(page, encoding="utf-8")


def _pixels(png: bytes) -> Array:
    """The page holds pixels as JPEG, which is a fraction of the size."""
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR))[
        ..., ::-1
    ].copy()


def _write_details(staging: Path, comparison: Comparison) -> list[Section]:
    unit = comparison.scale.unit
    if comparison.lesions:
        write_image(staging / _MASK, comparison.lesions.moving)
    if comparison.change:
        write_image(staging / _MAP, np.nan_to_num(comparison.change.log_ratio))
    rows: Sequence[Sequence[object]]
    if comparison.agreement:
        name, title = _LESIONS, "Each lesion"
        header = ["side", "seen_in", "x", "y", f"area_{unit}2", f"length_{unit}"]
        header.append(f"matched_length_{unit}")
        rows = [astuple(lesion) for lesion in comparison.agreement.lesions]
    elif comparison.growth and comparison.growth.sectors:
        name, title = _SECTORS, "ETDRS sectors"
        header = ["sector", "fixed_area_mm2", "moving_area_mm2", "growth_mm2", "share_shown"]
        rows = [
            (s.name, s.fixed_area, s.moving_area, s.moving_area - s.fixed_area, s.shown)
            for s in comparison.growth.sectors
        ]
    else:
        return []
    write_csv(staging / name, header, ([rounded(value) for value in row] for row in rows))
    text = f"The first {_ROWS_SHOWN}; {name} has them all." if len(rows) > _ROWS_SHOWN else ""
    return [Section(title, text, header, [list(map(shown, row)) for row in rows[:_ROWS_SHOWN]])]
