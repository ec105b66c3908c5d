"""The landmarks clicked in a study, as a `pairs.csv` for `train` and `evaluate`."""

from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fundusreg.errors import InputError
from fundusreg.geometry.fit import spans_plane
from fundusreg.io.atomic import atomic_folder
from fundusreg.io.read import read
from fundusreg.io.tables import write_csv
from fundusreg.io.text import blank_text
from fundusreg.io.write import image_suffix, write_image
from fundusreg.report.decisions import Choice, read_decisions
from fundusreg.report.folder import read_summary
from fundusreg.report.sources import find_sources, ways_to
from fundusreg.report.study import Study

_FOLDER, _PAIRS, _SPARSE = "clicked-landmarks", "pairs.csv", "pairs-too-few-to-train.csv"
_COLUMNS = ("id", "fixed", "moving", "points", "category", "eye")
_OUTPUTS = (_PAIRS, _SPARSE, "points/*.txt", "frames/*.png", "frames/*.tif")


def export_landmarks(study: Study) -> str:
    """Write the landmarks of all corrected pairs below the study's root, and say what was done."""
    corrected = _corrected(study)
    if not corrected:
        raise InputError("No pair has been corrected with landmarks yet.")
    target = study.root / _FOLDER
    ids = [read_summary(study.folder(key)).id for key in corrected]
    if len(set(ids)) < len(ids):  # Several studies below one root may use the same ids.
        ids = list(corrected)
    sources = [find_sources(study.folder(key)) for key in corrected]
    eyes = _eyes(study, list(corrected), [(found.fixed, found.moving) for found in sources])
    tables: dict[str, list[list[str]]] = {}
    images = [path for found in sources for path in (found.fixed, found.moving)]
    with atomic_folder(target, inputs=images, stale=_OUTPUTS) as staging:
        (staging / "points").mkdir()
        for index, (landmarks, found) in enumerate(zip(corrected.values(), sources, strict=True)):
            stem, points = f"{index + 1:04}", np.array(landmarks)
            np.savetxt(staging / "points" / f"{stem}.txt", points, fmt="%.3f")
            fixed = _image(found.fixed, found.frames[0], target, staging, f"{stem}-fixed")
            moving = _image(found.moving, found.frames[1], target, staging, f"{stem}-moving")
            enough = spans_plane(points[:, :2]) and spans_plane(points[:, 2:])
            row = [ids[index], fixed, moving, f"points/{stem}.txt", "corrected", ids[eyes[index]]]
            tables.setdefault(_PAIRS if enough else _SPARSE, []).append(row)
        if _PAIRS not in tables:  # Then no table could train, and evaluate finds this one.
            tables = {_PAIRS: tables[_SPARSE]}
        for name, rows in tables.items():
            write_csv(staging / name, _COLUMNS, rows)
    return " ".join(
        f"Wrote {len(rows)} {'pair' if len(rows) == 1 else 'pairs'} to {target / name}."
        for name, rows in tables.items()
    )


def _corrected(study: Study) -> dict[str, list[list[float]]]:
    """The landmarks of each corrected pair. They hold as long as the images stay the same."""
    latest = {key: read_decisions(study.folder(key))[-1] for key in sorted(study.decided())}
    return {
        key: last.landmarks
        for key, last in latest.items()
        if last.choice == Choice.CORRECTED and last.images == read_summary(study.folder(key)).images
    }


def _eyes(study: Study, keys: list[str], images: list[tuple[Path, Path]]) -> list[int]:
    """For each pair, the index of one that stands for its eye, which then stays in one fold."""
    named = {row["folder"]: (row["subject"], row["eye"]) for row in study.table_rows()}
    groups, first_with = DisjointSet(range(len(keys))), dict[object, int]()
    for index, key in enumerate(keys):
        eye = named.get(key, ("", ""))
        for shared in (*images[index], *([eye] if any(eye) else [])):
            groups.merge(first_with.setdefault(shared, index), index)
    return [groups[index] for index in range(len(keys))]


def _image(path: Path, frame: int | None, target: Path, staging: Path, stem: str) -> str:
    """How the table names an image. It cannot name a frame, so that gets a file of its own."""
    if frame is None:
        return ways_to(path, target)[0]
    pixels = blank_text(read(path, frame=frame).pixels)
    name = f"frames/{stem}{image_suffix(pixels.dtype)}"
    write_image(staging / name, pixels)
    return name
