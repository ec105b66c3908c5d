"""A mosaic's folder, described in docs/mosaic.md."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.atomic import atomic_folder
from fundusreg.io.image import ImageSource
from fundusreg.io.records import record_text
from fundusreg.io.tables import write_csv
from fundusreg.io.transforms import transform_text
from fundusreg.io.write import image_suffix, write_image
from fundusreg.parallel import both
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.result import Verdict
from fundusreg.report.display import PREVIEW_SIDE, shrink
from fundusreg.report.folder import REPORT
from fundusreg.report.page import Layer, Section, render_page
from fundusreg.report.study import TABLE
from fundusreg.studies.images import label
from fundusreg.studies.mosaic.layout import Links
from fundusreg.studies.mosaic.result import Mosaic
from fundusreg.studies.rows import pixels_cell
from fundusreg.studies.stamps import PairFolder, clear

_VERSION = 1
_PAIRS = "pairs"
_OUTPUTS = ("mosaic.png", "mosaic.tif", "coverage.png", "field-[0-9][0-9].json", REPORT)
_COLUMNS = ("id", "verdict", "reason", "error_px", "path", "transform")
# The coverage map's colours for no field, one, two, three, and four or more.
_COLOURS = np.array(
    [(0, 0, 0), (59, 82, 139), (33, 145, 140), (94, 201, 98), *[(253, 231, 37)] * 252]
)


def decided_links(out: Path, sources: Sequence[ImageSource]) -> Links:
    """The pairs of an earlier run on which a person has decided."""
    links = {}
    for folder in sorted((out / _PAIRS).glob("[0-9][0-9]-[0-9][0-9]")):
        i, j = (int(number) - 1 for number in folder.name.split("-"))
        if max(i, j) < len(sources) and (result := _pair(out, sources, i, j).decided()):
            links[i, j] = result
    return links


def _pair(out: Path, sources: Sequence[ImageSource], i: int, j: int) -> PairFolder:
    folder = out / _PAIRS / f"{i + 1:02}-{j + 1:02}"
    return PairFolder(folder, f"fields {i + 1} and {j + 1}", sources[i], sources[j])


def write_mosaic(
    out: Path,
    mosaic: Mosaic,
    sources: Sequence[ImageSource],
    fields: Sequence[Prepared],
    links: Links,
    decided: Links,
) -> None:
    """Write the mosaic's files, and a pair for each field left out, which a person can rescue."""
    rows = [_row(mosaic, index, source) for index, source in enumerate(sources)]
    summary = {
        "verdict": mosaic.verdict,
        "reason": mosaic.reason,
        "anchor": None if mosaic.anchor is None else mosaic.anchor + 1,
        "left_out": [index + 1 for index in mosaic.left_out],
        "seams": [
            {"fields": [index + 1 for index in seam.fields], "gap_px": seam.gap_px}
            for seam in mosaic.seams
        ],
    }
    with atomic_folder(out, inputs=sources, stale=_OUTPUTS) as staging:
        write_csv(staging / TABLE, _COLUMNS, rows)
        texts = {"mosaic.json": record_text("mosaic", _VERSION, summary)}
        for row, transform in zip(rows, mosaic.transforms, strict=True):
            if transform:
                texts[row["transform"]] = transform_text(transform)
        if mosaic.pictures:
            name = f"mosaic{image_suffix(mosaic.pixels.dtype)}"
            texts[REPORT], _ = both(
                lambda: _page(mosaic, fields, rows),
                lambda: write_image(staging / name, mosaic.pixels),
            )
            write_image(staging / "coverage.png", mosaic.coverage, palette=_COLOURS)
        for name, text in texts.items():
            (staging / name).write_text(text, encoding="utf-8", newline="\n")
    _write_pairs(out, mosaic, sources, links, decided)


def _write_pairs(
    out: Path, mosaic: Mosaic, sources: Sequence[ImageSource], links: Links, decided: Links
) -> None:
    kept = {_pair(out, sources, *pair).folder for pair in decided}
    missing = set(mosaic.left_out)
    for index in missing:
        # Links are in the order of likeness, so the first is the likeliest.
        tried = [p for p in links if index in p and p not in decided]
        tried = [p for p in tried if mosaic.pictures is None or not missing.issuperset(p)]
        if best := min(tried, key=lambda p: links[p].verdict == Verdict.REJECT, default=None):
            pair = _pair(out, sources, *best)
            if pair.folder not in kept:
                pair.write(links[best], inputs=sources)
                kept.add(pair.folder)
    for folder in set((out / _PAIRS).glob("[0-9][0-9]-[0-9][0-9]")) - kept:
        clear(folder, inputs=sources)
        with suppress(OSError):
            folder.rmdir()


def _row(mosaic: Mosaic, index: int, source: ImageSource) -> dict[str, str]:
    row = {"id": f"field-{index + 1:02}", "path": label(source)}
    if index in mosaic.left_out:
        return row | {"verdict": Verdict.REJECT, "reason": "No confirmed overlap with the mosaic."}
    seams = [seam for seam in mosaic.seams if index in seam.fields]
    others = sorted(sum(seam.fields) - index + 1 for seam in seams)
    return row | {
        "verdict": Verdict.REVIEW if mosaic.conflicts else Verdict.ACCEPT,
        "reason": f"Overlaps field {', '.join(map(str, others))}.",
        "error_px": pixels_cell(max(seam.error_px for seam in seams)),
        "transform": f"{row['id']}.json",
    }


def _page(mosaic: Mosaic, fields: Sequence[Prepared], rows: list[dict[str, str]]) -> str:
    height, width = mosaic.coverage.shape
    layers = [Layer("Mosaic", shrink(mosaic.pixels, PREVIEW_SIDE))] + [
        Layer(f"Field {index + 1}", field.working.pixels, transform)
        for index, (field, transform) in enumerate(zip(fields, mosaic.transforms, strict=True))
        if transform
    ]
    seams = [
        (f"{s.fields[0] + 1} and {s.fields[1] + 1}", f"{s.gap_px:.2f}", pixels_cell(s.error_px))
        for s in mosaic.seams
    ]
    sections = [
        Section(
            "Fields",
            header=("Field", "Verdict", "Reason"),
            rows=[(number, row["verdict"], row["reason"]) for number, row in enumerate(rows, 1)],
        ),
        Section("Overlaps", header=("Fields", "Mean gap, px", "Error bound, px"), rows=seams),
        Section(
            "Coverage",
            "Blue: one field. Teal: two. Green: three. Yellow: four or more.",
            picture=_coverage_picture(mosaic.coverage),
        ),
    ]
    return render_page(
        "Mosaic",
        layers,
        size=(width, height),
        verdict=mosaic.verdict,
        reason=mosaic.reason,
        facts={"Fields": f"{len(layers) - 1} of {len(rows)}", "Size": f"{width} × {height} px"},
        sections=sections,
    )


def _coverage_picture(coverage: Array) -> bytes:
    step = 1 + max(coverage.shape) // 700
    colours = _COLOURS[coverage[::step, ::step], ::-1].astype(np.uint8)
    return cv2.imencode(".png", colours)[1].tobytes()
