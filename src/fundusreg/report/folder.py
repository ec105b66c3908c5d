"""A pair's result folder, described in docs/review.md."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fundusreg import __version__
from fundusreg.arrays import Array, Size
from fundusreg.io.atomic import atomic_folder
from fundusreg.io.image import ImageSource
from fundusreg.io.read import read, read_reduced
from fundusreg.io.records import reading_record, record_text
from fundusreg.io.text import blank_text
from fundusreg.io.transforms import load_transform, transform_text
from fundusreg.io.write import image_suffix, write_image
from fundusreg.parallel import both
from fundusreg.registration.result import Evidence, Registration, Verdict
from fundusreg.report import display, scene
from fundusreg.report.page import render_pair
from fundusreg.report.sources import INPUTS, describe

RESULT, TRANSFORM, REPORT = "result.json", "transform.json", "report.html"
_EVIDENCE, _CHECKERBOARD = "evidence.json", "checkerboard.jpg"
OUTPUTS = (RESULT, TRANSFORM, REPORT, INPUTS, _EVIDENCE, _CHECKERBOARD, "warped.png", "warped.tif")
_VERSION = 1


@dataclass(frozen=True)
class Summary:
    """What result.json says."""

    id: str
    verdict: Verdict
    reason: str
    error_px: float
    overlap: float
    method: str
    images: str
    """A digest of the two images."""
    files: list[str]
    """The other files that were written with it."""


def write_result(
    folder: str | PathLike[str],
    result: Registration,
    fixed: ImageSource,
    moving: ImageSource,
    *,
    pair_id: str | None = None,
    frames: tuple[int | None, int | None] = (None, None),
    options: Mapping[str, Any] | None = None,
    transforms_only: bool = False,
    inputs: Iterable[object] = (),
) -> list[str]:
    """Write a result's folder, all or nothing, and return the names of its files.

    `fixed`, `moving`, `frames` and `options` (its keywords) are what `register` was given; with
    paths, `fundusreg review` can open the images again. Without a `pair_id`, one is made from the
    images' contents. No input is written over, nor any of the further `inputs`.
    """
    folder, options = Path(folder), options or {}
    lists = (value for value in options.values() if isinstance(value, list | tuple))
    protected = chain((fixed, moving), options.values(), *lists, inputs)
    with atomic_folder(folder, inputs=protected, stale=OUTPUTS) as staging:
        sources, images = describe(folder, fixed, moving, frames, options)
        pair_id = pair_id or default_id(images)
        if not transforms_only:
            _write_pictures(staging, result, fixed, moving, frames, pair_id)
        texts = {INPUTS: sources}
        if result.estimate is not None:
            texts[TRANSFORM] = transform_text(result.estimate)
            evidence = scene.evidence_map(result)
            texts[_EVIDENCE] = record_text("evidence", _VERSION, evidence, indent=None)
        names = sorted([*texts, *(path.name for path in staging.iterdir())])
        fields = {
            "id": pair_id,
            "verdict": result.verdict,
            "reason": result.reason,
            "error_px": float(result.error_px) if math.isfinite(result.error_px) else None,
            "overlap": float(result.overlap),
            "method": result.method,
            "model": result.estimate and result.estimate.model,
            "fundusreg": __version__,
            "images": images,
            "files": names,
        }
        for name, text in (texts | {RESULT: record_text("result", _VERSION, fields)}).items():
            (staging / name).write_text(text, encoding="utf-8", newline="\n")
    return [RESULT, *names]


def default_id(images: str) -> str:
    """The id of a pair that was given none, from its images' digest."""
    return f"pair-{images[:8]}"


def _write_pictures(
    staging: Path,
    result: Registration,
    fixed: ImageSource,
    moving: ImageSource,
    frames: tuple[int | None, int | None],
    pair_id: str,
) -> None:
    transform = result.estimate

    def other_side() -> tuple[Array, Size]:
        if transform is None:
            return _preview(moving, frames[1])
        return transform.warp(
            blank_text(read(moving, frame=frames[1]).pixels)
        ), transform.fixed_size

    def write_page() -> None:
        second = display.preview(other)
        layers = [scene.layer("Fixed", first, size), scene.layer("Moving", second, other_size)]
        (staging / REPORT).write_text(render_pair(pair_id, result, layers), encoding="utf-8")
        if transform:
            (staging / _CHECKERBOARD).write_bytes(display.jpeg(display.checkerboard(first, second)))

    def write_warped() -> None:
        if transform:
            write_image(staging / f"warped{image_suffix(other.dtype)}", other)

    (first, size), (other, other_size) = both(lambda: _preview(fixed, frames[0]), other_side)
    both(write_page, write_warped)


def _preview(source: ImageSource, frame: int | None) -> tuple[Array, Size]:
    image, step, size = read_reduced(source, min_side=display.PREVIEW_SIDE, frame=frame)
    if size[0] % step or size[1] % step:  # A partial last pixel would shift the picture.
        image = read(source, frame=frame)
    return display.preview(blank_text(image.pixels)), size


def read_summary(folder: str | PathLike[str]) -> Summary:
    """Read result.json alone, which is quick."""
    with reading_record(Path(folder, RESULT), "result", _VERSION) as record:
        return Summary(
            id=str(record["id"]),
            verdict=Verdict(record["verdict"]),
            reason=str(record["reason"]),
            error_px=math.inf if record["error_px"] is None else float(record["error_px"]),
            overlap=float(record["overlap"]),
            method=str(record["method"]),
            images=str(record["images"]),
            files=list(record["files"]),
        )


def load_result(folder: str | PathLike[str]) -> Registration:
    """The result that `write_result` wrote. `decisions.result_in_force` adds a person's word."""
    summary, transform, evidence = read_summary(folder), None, Evidence()
    if summary.verdict != Verdict.REJECT:
        transform = load_transform(Path(folder, TRANSFORM))
        with reading_record(Path(folder, _EVIDENCE), "evidence", _VERSION) as record:
            points = np.array(record["points"], float).reshape(-1, 2)
            evidence = Evidence(points, np.array(record["agrees"], bool), record["block_px"])
    return Registration(
        verdict=summary.verdict,
        reason=summary.reason,
        estimate=transform,
        error_px=summary.error_px,
        overlap=summary.overlap,
        method=summary.method,
        evidence=evidence,
    )


def fingerprint(folder: Path) -> str:
    """A digest that changes whenever a result's images, verdict or transform do."""
    summary, transform = read_summary(folder), folder / TRANSFORM
    digest = hashlib.sha256(f"{summary.images} {summary.verdict}".encode())
    if transform.is_file():
        digest.update(transform.read_text("utf-8").encode())
    return digest.hexdigest()
