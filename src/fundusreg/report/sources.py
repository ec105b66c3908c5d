"""The way back from a result folder to its images: the one file there that holds paths."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fundusreg.errors import InputError
from fundusreg.io.image import Image, ImageSource
from fundusreg.io.records import reading_record, record_text

INPUTS = "inputs.json"
_VERSION = 1
_IMAGES, _MASKS = ("fixed", "moving"), ("ignore_fixed", "ignore_moving")


@dataclass(frozen=True)
class Sources:
    """What a pair was registered from."""

    fixed: Path
    moving: Path
    frames: tuple[int | None, int | None]


def describe(
    folder: Path,
    fixed: ImageSource,
    moving: ImageSource,
    frames: tuple[int | None, int | None],
    options: Mapping[str, Any],
) -> tuple[str, str]:
    """Return (the text of `folder`'s inputs.json, a digest of the two images)."""
    given = {"fixed": fixed, "moving": moving} | {name: options.get(name) for name in _MASKS}
    files = {name: _entry(folder, source) for name, source in given.items() if source is not None}
    fields = {"files": files, "frames": frames, "model": options.get("model") or "auto"}
    images = f"{files['fixed']['sha256']} {files['moving']['sha256']} {tuple(frames)}"
    return record_text("inputs", _VERSION, fields), hashlib.sha256(images.encode()).hexdigest()


def find_sources(folder: Path) -> Sources:
    """The files that a result came from. Raises InputError if one is gone or has changed."""
    with reading_record(folder / INPUTS, "inputs", _VERSION) as record:
        fixed, moving = (_locate(folder, name, record["files"][name]) for name in _IMAGES)
        return Sources(fixed, moving, tuple(record["frames"]))


def find_options(folder: Path) -> tuple[str, list[Path | None]]:
    """What a correction keeps of a result's options: the model, and the two ignore masks."""
    with reading_record(folder / INPUTS, "inputs", _VERSION) as record:
        files = record["files"]
        masks = [_locate(folder, name, files[name]) if name in files else None for name in _MASKS]
        return record["model"], masks


def ways_to(path: str | PathLike[str], folder: Path) -> list[str]:
    """A file's path from `folder`, which survives moving both, and then its absolute path."""
    path = Path(path).resolve()
    try:
        return [Path(os.path.relpath(path, folder.resolve())).as_posix(), str(path)]
    except ValueError:  # Windows has no relative path to another drive.
        return [str(path)]


def _entry(folder: Path, source: ImageSource) -> dict[str, Any]:
    paths = ways_to(source, folder) if isinstance(source, str | PathLike) else []
    return {"paths": paths, "sha256": digest(source)}


def digest(source: ImageSource) -> str:
    """The SHA-256 of a file, or of an image's pixels."""
    if isinstance(source, str | PathLike):
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    pixels = source.pixels if isinstance(source, Image) else source
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()


def _locate(folder: Path, name: str, entry: Mapping[str, Any]) -> Path:
    if not entry["paths"]:
        raise InputError(f"the {name} image was given as an array, so there is no file to open.")
    present = [path for text in entry["paths"] if (path := folder / text).is_file()]
    for path in present:
        if digest(path) == entry["sha256"]:
            return path.resolve()
    if present:
        raise InputError(f"the {name} image has changed since it was registered. Register again.")
    raise InputError(f"the {name} image is no longer at the place recorded here. Put it back.")
