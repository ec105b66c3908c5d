"""The units of work that a worker takes: one pair, or all images of one eye.

A job looks after its own folder, and leaves alone what is done already. So it can be run again,
anywhere, after any interruption.
"""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from fundusreg.errors import InputError
from fundusreg.parallel import both
from fundusreg.registration.pipeline import register
from fundusreg.registration.prepare import Prepared, prepare
from fundusreg.studies.rows import Cells, error_cells, result_cells
from fundusreg.studies.series.folder import OUTPUTS, SeriesFolder, Visit
from fundusreg.studies.stamps import STAMP, PairFolder, clear

CRASHED = "The worker crashed twice on this row. A file may be damaged, or too large for memory."
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Settings:
    """What all jobs of a batch share."""

    root: Path
    options: Mapping[str, Any]
    """Keywords of `register`."""
    transforms_only: bool


@dataclass(frozen=True)
class Outcome:
    """A job's part of results.csv, by id."""

    rows: dict[str, Cells]
    kept: bool = False
    """Whether an earlier run had done the work."""


@dataclass(frozen=True)
class PairJob:
    """One row of a table of pairs."""

    settings: Settings
    id: str
    name: str
    """That of its folder."""
    fixed: Path
    moving: Path
    frames: tuple[int | None, int | None]
    options: Mapping[str, Any]
    """The row's own keywords of `register`, all files."""
    fault: str = ""
    """Why the row cannot run, if the table shows that already."""

    @property
    def files(self) -> list[Path]:
        """All inputs."""
        others = (value if isinstance(value, list) else [value] for value in self.options.values())
        return [self.fixed, self.moving, *(file for files in others for file in files)]

    @property
    def folders(self) -> list[Path]:
        """All folders that it writes to."""
        return [self.settings.root / self.name]

    def __call__(self) -> Outcome:
        if self.fault:
            return self.failed(self.fault)
        (folder,), settings = self.folders, self.settings
        options = {**settings.options, **self.options}
        with _faults() as faults:
            pair = PairFolder(folder, self.id, self.fixed, self.moving, self.frames, options)
            if not (kept := pair.is_done(settings.transforms_only)):
                fixed, moving = both(
                    partial(prepare, self.fixed, frame=self.frames[0]),
                    partial(prepare, self.moving, frame=self.frames[1]),
                )
                pair.write(register(fixed, moving, **options), settings.transforms_only)
            return Outcome({self.id: result_cells(folder, settings.root)}, kept)
        return self.failed(faults[0])

    def failed(self, reason: str) -> Outcome:
        """Give up, and remove an earlier result, which is no longer this row's."""
        with _faults():
            clear(self.folders[0], inputs=self.files)
        return Outcome({self.id: error_cells(reason)})

    def after_crash(self, survives: Callable[[Callable[[], object]], bool]) -> "PairJob":
        """The job for the second attempt."""
        return self


@dataclass(frozen=True)
class EyeJob:
    """One eye of a cohort. Its baseline is the first of the `visits` that can be read."""

    settings: Settings
    name: str
    visits: Sequence[Visit]
    faults: Mapping[str, str] = field(default_factory=dict)
    """Why rows cannot run, by id, where that is known already."""

    @property
    def files(self) -> list[Path]:
        """All inputs."""
        return [visit.source for visit in self.visits if isinstance(visit.source, Path)]

    @property
    def folders(self) -> list[Path]:
        """All folders that it writes to: the eye's, then each visit's."""
        eye = self.settings.root / self.name
        return [eye, *(eye / visit.folder for visit in self.visits)]

    def __call__(self) -> Outcome:
        eye, settings, faults = self.folders[0], self.settings, dict(self.faults)
        images: dict[Visit, Prepared] = {}

        def readable(untried: list[Visit]) -> list[Visit]:
            for visit in untried:
                if visit not in images and visit.id not in faults:
                    with _faults() as found:
                        images[visit] = prepare(visit.source, frame=visit.frame)
                    faults.update((visit.id, fault) for fault in found)
            return [visit for visit in self.visits if visit.id not in faults]

        def series(visits: list[Visit]) -> SeriesFolder:
            return SeriesFolder(eye, visits, 0, settings.options, settings.transforms_only)

        with _faults() as found:
            # Images that have a result are not read again, unless there is work to do.
            visits = readable([v for v in self.visits if not (eye / v.folder / STAMP).exists()])
            if not (kept := bool(visits) and series(visits).is_done()):
                if not (visits := readable(visits)):
                    return replace(self, faults=faults).failed("")
                series(visits).register([images[visit] for visit in visits])
            cells = series(visits).cells(settings.root)
            rows = {visit.id: row for visit, row in zip(visits, cells, strict=True)}
            if (first := self.visits[0]).id in faults:
                for row in rows.values():
                    row["reason"] += (
                        f" The baseline is {visits[0].name}: {first.name} cannot be read."
                    )
            return Outcome(rows | self._error_rows(faults), kept)
        return replace(self, faults=faults).failed(found[0])

    def failed(self, reason: str) -> Outcome:
        """Give up, and remove earlier results, which are no longer these rows'."""
        with _faults():
            clear(self.folders[0], OUTPUTS, self.files)
        return Outcome(self._error_rows({v.id: self.faults.get(v.id, reason) for v in self.visits}))

    def after_crash(self, survives: Callable[[Callable[[], object]], bool]) -> "EyeJob":
        """The job for the second attempt, without the images that crash a worker by themselves."""
        fatal = {v.id: CRASHED for v in self.visits if not survives(partial(_try_reading, v))}
        return replace(self, faults={**self.faults, **fatal})

    def _error_rows(self, faults: Mapping[str, str]) -> dict[str, Cells]:
        for visit, folder in zip(self.visits, self.folders[1:], strict=True):
            if visit.id in faults:
                with _faults():
                    clear(folder, inputs=self.files)
        return {name: error_cells(reason) for name, reason in faults.items()}


Job: TypeAlias = PairJob | EyeJob


def _try_reading(visit: Visit) -> None:
    with _faults():
        prepare(visit.source, frame=visit.frame)


@contextmanager
def _faults() -> Iterator[list[str]]:
    """Turn an error in the block into a row's reason. Only a full disk ends the batch."""
    reasons: list[str] = []
    try:
        yield reasons
    except Exception as error:
        for cause in error, error.__cause__:
            if isinstance(cause, OSError) and cause.errno in _FULL:
                raise cause from None
        is_expected = isinstance(error, InputError | OSError)
        reasons.append(str(error) if is_expected else f"{type(error).__name__}: {error}")
