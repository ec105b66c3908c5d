"""From fields to a mosaic."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from fundusreg.errors import InputError
from fundusreg.io.image import ImageSource
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.result import Verdict
from fundusreg.studies.images import listed, prepare_all
from fundusreg.studies.mosaic.blend import blend
from fundusreg.studies.mosaic.layout import Layout, Links, join, lay_out, magnification
from fundusreg.studies.mosaic.outputs import decided_links, write_mosaic
from fundusreg.studies.mosaic.result import Mosaic, Seam

MAX_FIELDS = 40


def mosaic(
    images: Iterable[ImageSource], out: str | PathLike[str] | None = None, *, scale: float = 1.0
) -> Mosaic:
    """Join overlapping fields of one eye, given in any order, into one picture.

    At `scale` 1, the middlemost field keeps its size. A field with no accepted overlap is left
    out. With `out`, that folder gets the picture, the coverage map, the transforms and a report.
    """
    sources = listed(images, "A mosaic", MAX_FIELDS)
    if not 0.05 <= scale <= 4:
        raise InputError(f"The scale must lie between 0.05 and 4; got {scale}.")
    fields = prepare_all(sources)
    decided = {} if out is None else decided_links(Path(out), sources)
    links = dict(decided)
    group = join(fields, links)
    if len(group) < 2:
        reason = "No two fields have a confirmed overlap. Check that they show one eye."
        result = Mosaic(Verdict.REJECT, reason, [None] * len(sources))
    else:
        layout = lay_out({index: fields[index] for index in group}, links, scale)
        transforms = [layout.transforms.get(index) for index in range(len(sources))]
        result = Mosaic(
            *_judge(layout, len(sources)),
            transforms,
            sorted(_seams(layout, links, fields), key=lambda seam: seam.fields),
            layout.conflicts,
            layout.anchor,
            blend([(sources[i], fields[i], layout.transforms[i]) for i in group]),
        )
    if out is not None:
        write_mosaic(Path(out), result, sources, fields, links, decided)
    return result


def _judge(layout: Layout, count: int) -> tuple[Verdict, str]:
    doubts = [
        f"The match of fields {min(pair) + 1} and {max(pair) + 1} does not fit on one eye with the "
        "others: check the vessels there."
        for pair in layout.conflicts
    ]
    if missing := [str(index + 1) for index in range(count) if index not in layout.transforms]:
        doubts.append(f"Left out, with no confirmed overlap: field {', '.join(missing)}.")
    if doubts:
        return Verdict.REVIEW, " ".join(doubts)
    return Verdict.ACCEPT, f"All {count} fields are joined by confirmed overlaps."


def _seams(layout: Layout, links: Links, fields: list[Prepared]) -> Iterable[Seam]:
    for (i, j), gap in layout.seams.items():
        zoom = magnification(fields[i], layout.transforms[i])
        yield Seam((min(i, j), max(i, j)), gap, zoom * links[i, j].error_px + gap)
