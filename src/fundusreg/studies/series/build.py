"""From images to a registered series."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from fundusreg.errors import InputError
from fundusreg.io.atomic import refuse_overwrite
from fundusreg.io.image import ImageSource
from fundusreg.io.tables import write_csv
from fundusreg.report.study import TABLE
from fundusreg.studies.images import label, listed, prepare_all
from fundusreg.studies.options import checked_options
from fundusreg.studies.rows import columns
from fundusreg.studies.series.align import Aligner
from fundusreg.studies.series.folder import SeriesFolder, Visit
from fundusreg.studies.series.result import Series

MAX_IMAGES = 500


def register_series(
    images: Iterable[ImageSource],
    out: str | PathLike[str] | None = None,
    *,
    reference: int | str | PathLike[str] = 0,
    method: str = "auto",
    model: str = "auto",
    weights: str | PathLike[str] | None = None,
    transforms_only: bool = False,
) -> Series:
    """Register all images of one eye to the `reference`: an index from 0, or one of the files.

    An image that fails directly goes through the others. With `out`, that folder gets a result
    folder for each image, an aligned TIFF stack, a flicker animation and a report; and what a
    person has decided there since an earlier run is taken into account.
    """
    sources = listed(images, "A series", MAX_IMAGES)
    home, options = _index(reference, sources), checked_options(method, model, weights)
    visits = [
        Visit(source, None, f"image-{number:02}", f"image-{number:02}", f"image {number}")
        for number, source in enumerate(sources, 1)
    ]
    if out is None:
        return Aligner(prepare_all(sources), [v.name for v in visits], home, options).align({})
    root = Path(out)
    refuse_overwrite(root / TABLE, sources)
    folder = SeriesFolder(root, visits, home, options, transforms_only)
    series = folder.register(prepare_all(sources))
    rows = [
        {"id": visit.id, "path": label(visit.source), **cells}
        for visit, cells in zip(visits, folder.cells(root), strict=True)
    ]
    write_csv(root / TABLE, columns(["path", "reference", "through"]), rows)
    return series


def _index(reference: int | str | PathLike[str], sources: list[ImageSource]) -> int:
    if not isinstance(reference, str | PathLike):
        if not -len(sources) <= reference < len(sources):
            raise InputError(f"The reference must be 0 to {len(sources) - 1}; got {reference}.")
        return reference % len(sources)
    for index, source in enumerate(sources):
        if isinstance(source, Path) and source.resolve() == Path(reference).resolve():
            return index
    raise InputError(f"{reference}: is named as the reference, but is not one of the images.")
