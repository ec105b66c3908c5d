"""Stamps that tell whether a folder's outputs are whole, and were made from today's inputs."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from fundusreg.errors import InputError
from fundusreg.io.atomic import atomic_file, refuse_overwrite
from fundusreg.io.image import ImageSource
from fundusreg.io.records import reading_record, record_text
from fundusreg.registration.result import Registration
from fundusreg.report.decisions import result_in_force, standing
from fundusreg.report.folder import OUTPUTS, REPORT, write_result
from fundusreg.report.sources import digest

STAMP = "stamp.json"
_VERSION = 1


def key_of(value: object, folder: Path) -> str:
    """A digest of nested options and images. A file counts by its contents and its place.

    The place is relative to `folder`, so a study that is moved as a whole keeps its keys.
    """

    def spell(source: Any) -> object:
        if not isinstance(source, Path):
            return digest(source)
        if source.is_dir():
            return sorted(path for path in source.iterdir() if path.is_file())
        place = contents = None
        with suppress(OSError, ValueError):  # Whoever reads a missing file reports it.
            contents = digest(source) if source.is_file() else None
            place = Path(os.path.relpath(source.resolve(), folder.resolve())).as_posix()
        return place, contents

    return hashlib.sha256(json.dumps(value, default=spell, sort_keys=True).encode()).hexdigest()


def stamped_files(folder: Path, key: str) -> dict[str, int]:
    """The sizes of the files that were made for `key`, by name. Empty if there are none."""
    stamp = earlier_record(folder / STAMP, "stamp", _VERSION)
    return dict(stamp["files"]) if stamp.get("key") == key else {}


def earlier_record(path: Path, kind: str, version: int) -> dict[str, Any]:
    """The fields of a file that a rerun can make anew: none if it is missing or damaged.

    One from a newer release is refused, so that this release does not write over that one's work.
    """
    try:
        with reading_record(path, kind, sys.maxsize):
            pass
    except InputError:
        return {}
    with reading_record(path, kind, version) as record:
        return record


def is_current(folder: Path, key: str) -> bool:
    """Whether `folder` holds all that was made for `key`."""
    files = stamped_files(folder, key)
    with suppress(OSError):
        return bool(files) and all((folder / name).stat().st_size == files[name] for name in files)
    return False


@contextmanager
def stamping(folder: Path, key: str) -> Iterator[list[str]]:
    """Give a list for the names of the files that the block writes, and stamp them after it."""
    clear(folder, [STAMP])
    names: list[str] = []
    yield names
    files = {name: (folder / name).stat().st_size for name in names}
    with atomic_file(folder / STAMP) as path:
        text = record_text("stamp", _VERSION, {"key": key, "files": files})
        path.write_text(text, encoding="utf-8")


def clear(
    folder: Path, names: Iterable[str] = (STAMP, *OUTPUTS), inputs: Iterable[object] = ()
) -> None:
    """Remove an earlier run's outputs, and what a killed one left. Decisions stay."""
    if not folder.is_dir():
        return
    earlier_record(folder / STAMP, "stamp", _VERSION)  # Refuses a newer release's folder.
    inputs, paths = list(inputs), [folder / name for name in names]
    for path in paths:
        refuse_overwrite(path, inputs)
    for path in paths:
        path.unlink(missing_ok=True)
    for staging in folder.glob(".fundusreg-*"):
        shutil.rmtree(staging, ignore_errors=True)


def as_source(source: ImageSource) -> ImageSource:
    """An image, with any file name as a Path, which is how `key_of` knows a file."""
    return Path(source) if isinstance(source, str | PathLike) else source


@dataclass(frozen=True, eq=False)
class PairFolder:
    """The result folder of two images within a study."""

    folder: Path
    id: str
    fixed: ImageSource
    moving: ImageSource
    frames: tuple[int | None, int | None] = (None, None)
    options: Mapping[str, Any] = field(default_factory=dict)
    """The keywords of `register`."""

    @cached_property
    def key(self) -> str:
        """A digest of all that the result depends on."""
        return key_of([self.id, self.fixed, self.moving, self.frames, self.options], self.folder)

    def is_done(self, transforms_only: bool) -> bool:
        """Whether the folder holds this pair's result, with or without pictures as asked."""
        has_pictures = REPORT in stamped_files(self.folder, self.key)
        return has_pictures != transforms_only and is_current(self.folder, self.key)

    def decided(self) -> Registration | None:
        """The result as a person left it, if one has decided on this very pair."""
        if not stamped_files(self.folder, self.key):
            return None
        decision, stale = standing(self.folder)
        return result_in_force(self.folder) if decision and not stale else None

    def write(
        self, result: Registration, transforms_only: bool = False, inputs: Iterable[object] = ()
    ) -> None:
        """Write the result and stamp it. None of `inputs` is written over."""
        key = self.key
        with stamping(self.folder, key) as names:
            names += write_result(
                self.folder,
                result,
                self.fixed,
                self.moving,
                pair_id=self.id,
                frames=self.frames,
                options=self.options,
                transforms_only=transforms_only,
                inputs=inputs,
            )
