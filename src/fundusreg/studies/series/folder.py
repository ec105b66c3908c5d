"""A series' folder, described in docs/series.md."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fundusreg.errors import InputError
from fundusreg.io.atomic import atomic_folder
from fundusreg.io.image import ImageSource
from fundusreg.io.records import record_text
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.result import Registration
from fundusreg.report.decisions import DECISIONS
from fundusreg.report.folder import REPORT, RESULT, load_result
from fundusreg.studies.rows import Cells, result_cells
from fundusreg.studies.series.align import Aligner
from fundusreg.studies.series.pictures import Shown, page, write_flicker, write_stack
from fundusreg.studies.series.result import Series
from fundusreg.studies.stamps import (
    STAMP,
    PairFolder,
    clear,
    earlier_record,
    is_current,
    key_of,
    stamping,
)

_SUMMARY, _STACK, _FLICKER = "series.json", "stack.tif", "flicker.gif"
OUTPUTS = (STAMP, _SUMMARY, _STACK, _FLICKER, REPORT)
_VERSION = 1


@dataclass(frozen=True, eq=False)
class Visit:
    """One image of a series."""

    source: ImageSource
    frame: int | None
    id: str
    folder: str
    """The name of its result folder."""
    name: str
    """What reasons and pictures call it, so never a file name."""


class SeriesFolder:
    """A result folder for each visit, and the files that show them together."""

    def __init__(
        self,
        folder: Path,
        visits: Sequence[Visit],
        reference: int,
        options: Mapping[str, Any],
        transforms_only: bool,
    ) -> None:
        self._folder, self._visits, self._reference = folder, visits, reference
        self._options, self._transforms_only = options, transforms_only
        self._inputs = [visit.source for visit in visits]
        home = visits[reference]
        self._pairs = [
            PairFolder(
                folder / v.folder, v.id, home.source, v.source, (home.frame, v.frame), options
            )
            for v in visits
        ]

    def is_done(self) -> bool:
        """Whether all is written, and no image, option or decision has changed since."""
        return is_current(self._folder, self._key()) and all(
            pair.is_done(self._transforms_only) for pair in self._pairs
        )

    def register(self, images: Sequence[Prepared]) -> Series:
        """Align the visits' prepared `images`, and write everything."""
        if (self._folder / RESULT).exists():
            raise InputError(f"{self._folder}: holds a pair's result. Choose another folder.")
        names = [visit.name for visit in self._visits]
        aligner = Aligner(images, names, self._reference, self._options)
        earlier, decided = self._entries(), None
        with stamping(self._folder, self._key()) as files:
            # A result that comes out as it did before brings its decision back with it.
            while (found := self._decided(earlier)).keys() != decided:
                series, decided = aligner.align(found), found.keys()
                for index, pair in enumerate(self._pairs):
                    result = load_result(pair.folder) if index in found else series.results[index]
                    if index not in found or not pair.is_done(self._transforms_only):
                        pair.write(result, self._transforms_only, self._inputs)
            for gone in self._folder.iterdir():
                if gone.name in earlier.keys() - {visit.folder for visit in self._visits}:
                    clear(gone, inputs=self._inputs)
                    with suppress(OSError):
                        gone.rmdir()
            files += self._write_overview(series, images)
        return series

    def cells(self, root: Path) -> list[Cells]:
        """Each visit's part of the results.csv in `root`."""
        entries, ids = self._entries(), {visit.folder: visit.id for visit in self._visits}
        return [
            {
                **result_cells(pair.folder, root),
                "reference": self._visits[self._reference].id,
                "through": " > ".join(ids[name] for name in entries[pair.folder.name][1:-1]),
            }
            for pair in self._pairs
        ]

    def _key(self) -> str:
        pairs = [(pair.key, pair.folder / DECISIONS) for pair in self._pairs]
        return key_of([pairs, [visit.name for visit in self._visits]], self._folder)

    def _entries(self) -> dict[str, list[str]]:
        """The path of each image in the summary on the disk, all as folder names."""
        record = earlier_record(self._folder / _SUMMARY, "series", _VERSION)
        return {image["folder"]: list(image["path"]) for image in record.get("images", ())}

    def _decided(
        self, earlier: Mapping[str, list[str]]
    ) -> dict[int, tuple[Registration, tuple[int, ...]]]:
        place = {visit.folder: index for index, visit in enumerate(self._visits)}
        decided = {}
        for index, pair in enumerate(self._pairs):
            if index != self._reference and (result := pair.decided()):
                steps = earlier.get(pair.folder.name, [])[1:-1] if result.method == "chain" else []
                between = (place[step] for step in steps if step in place)
                decided[index] = result, (index, *between, self._reference)
        return decided

    def _write_overview(self, series: Series, images: Sequence[Prepared]) -> list[str]:
        visits = self._visits
        shown = [
            Shown(visit.name, visit.source, visit.frame, image, transform)
            for visit, image, transform in zip(visits, images, series.transforms, strict=True)
            if transform
        ]
        stacked = [] if self._transforms_only or len(shown) < 2 else shown
        summary = {
            "reference": visits[series.reference].folder,
            "images": [
                {"id": v.id, "folder": v.folder, "path": [visits[step].folder for step in path]}
                for v, path in zip(visits, series.paths, strict=True)
            ],
            "stack": [
                v.folder for v, t in zip(visits, series.transforms, strict=True) if stacked and t
            ],
            "loops": [
                vars(loop) | {"images": [visits[index].folder for index in loop.images]}
                for loop in series.loops
            ],
        }
        with atomic_folder(self._folder, inputs=self._inputs, stale=OUTPUTS) as staging:
            texts = {_SUMMARY: record_text("series", _VERSION, summary)}
            if not self._transforms_only:
                texts[REPORT] = page(series, [visit.name for visit in visits], images)
            if stacked:
                write_stack(staging / _STACK, stacked, images[series.reference].spacing_mm)
                write_flicker(staging / _FLICKER, stacked)
            for name, text in texts.items():
                (staging / name).write_text(text, encoding="utf-8", newline="\n")
            return [path.name for path in staging.iterdir()]
