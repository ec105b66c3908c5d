"""Find which fields overlap, and where each one lies in the mosaic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fundusreg.errors import InputError
from fundusreg.geometry import Chain, Transform, fit_points
from fundusreg.io.image import MAX_PIXELS
from fundusreg.registration.pipeline import register
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.result import Registration, Verdict
from fundusreg.registration.search import likeness
from fundusreg.report.sources import digest
from fundusreg.studies.mosaic.eye import Eye, Tie
from fundusreg.studies.overlap import shared_points

Links = dict[tuple[int, int], Registration]
"""Results by (fixed, moving) field."""

_FEWEST_POINTS = 40  # Of the 800 on a field: a smaller overlap holds too few blocks to be checked.
_MOST_STRAIN = 0.01  # Real fields miss the sphere by a tenth of this share of their width.
_MOST_GAP = 0.003  # Of a field's width, about a vessel's: with more, vessels would double.
_NEIGHBOURS = 6  # Overlaps that are measured for each field, the largest first.


@dataclass(frozen=True)
class Layout:
    """Where the fields that hold together lie."""

    transforms: dict[int, Transform]
    """From each placed field to the mosaic."""
    anchor: int
    seams: dict[tuple[int, int], float]
    """The mean gap, in mosaic pixels, between two fields' places and their match as a pair."""
    conflicts: list[tuple[int, int]]
    """Accepted pairs whose match does not fit on one eye with the others."""


def join(fields: Sequence[Prepared], links: Links) -> list[int]:
    """Register pairs, into `links`, until no more fields can be joined. Return the largest group.

    A rejection costs several times a match, so the pairs that look most alike go first, and no
    pair is searched whose fields are joined already. Nothing depends on the order of the fields.
    """
    from scipy.cluster.hierarchy import DisjointSet

    order = sorted(range(len(fields)), key=lambda index: digest(fields[index].preview))
    groups = DisjointSet(order)
    for pair, result in links.items():
        if result.verdict == Verdict.ACCEPT:
            groups.merge(*pair)
    for i, j in sorted(combinations(order, 2), key=lambda p: -likeness(*(fields[k] for k in p))):
        if not groups.connected(i, j) and not {(i, j), (j, i)} & links.keys():
            links[i, j] = register(fields[i], fields[j])
            if links[i, j].verdict == Verdict.ACCEPT:
                groups.merge(i, j)
    largest = max(groups.subsets(), key=len)
    return [index for index in order if index in largest]


def lay_out(fields: dict[int, Prepared], links: Links, scale: float) -> Layout:
    """Measure the other overlaps of joined fields, into `links`, and adjust all of them at once."""
    rough = _transforms(fields, Eye(fields, _ties(fields, links)), 1)
    expected = {
        (i, j): shared_points(fields[i], fields[j], Chain([rough[j], rough[i].inverse()]))
        for i, j in combinations(fields, 2)
    }
    counts = dict.fromkeys(fields, 0)
    for (i, j), points in sorted(expected.items(), key=lambda item: -len(item[1][0])):
        if len(points[0]) >= _FEWEST_POINTS and min(counts[i], counts[j]) < _NEIGHBOURS:
            counts[i], counts[j] = counts[i] + 1, counts[j] + 1
            if not {(i, j), (j, i)} & links.keys():
                links[i, j] = register(fields[i], fields[j], landmarks=points)

    ties, conflicts = _ties(fields, links), []
    eye = Eye(fields, ties)
    while eye.strains().max() > _MOST_STRAIN:
        worst = ties[int(eye.strains().argmax())]
        conflicts.append(worst.fields)
        ties = [tie for tie in ties if tie is not worst]
        if not _joins(fields, ties):
            ties.append(worst)
            break
        eye = Eye(fields, ties)

    transforms = _transforms(fields, eye, scale)
    width, height = transforms[eye.anchor].fixed_size
    if width * height > MAX_PIXELS:
        fitting = np.floor(100 * scale * np.sqrt(MAX_PIXELS / (width * height))) / 100
        raise InputError(
            f"The mosaic would be {width} × {height} px, over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels. Set its scale to {fitting} or less."
        )
    seams = {tie.fields: _gap(tie, transforms) for tie in ties}
    for (i, j), gap in seams.items():
        width = min(fields[k].diameter * magnification(fields[k], transforms[k]) for k in (i, j))
        if gap > _MOST_GAP * width and (i, j) not in conflicts:
            conflicts.append((i, j))
    return Layout(transforms, eye.anchor, seams, conflicts)


def magnification(field: Prepared, transform: Transform) -> float:
    """Mosaic pixels to one pixel of a field, on average."""
    return float(np.sqrt(transform.area_change(transform.to_fixed(field.field_points(8))).mean()))


def _ties(fields: Mapping[int, Prepared], links: Links) -> list[Tie]:
    return [
        Tie((i, j), shared_points(fields[i], fields[j], result.transform))
        for (i, j), result in links.items()
        if result.verdict == Verdict.ACCEPT and i in fields and j in fields
    ]


def _joins(fields: Mapping[int, Prepared], ties: list[Tie]) -> bool:
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(fields)
    for tie in ties:
        groups.merge(*tie.fields)
    return bool(groups.n_subsets == 1)


def _transforms(fields: Mapping[int, Prepared], eye: Eye, scale: float) -> dict[int, Transform]:
    """Ordinary transforms that follow the eye's model, onto a grid that just holds all fields."""
    points = {index: field.field_points() for index, field in fields.items()}
    placed = {index: scale * eye.place(index, points[index]) for index in fields}
    margin = 0.025 * max(np.ptp(part, axis=0).max() for part in placed.values())
    everything = np.vstack(list(placed.values()))
    low = everything.min(axis=0) - margin
    width, height = np.ceil(everything.max(axis=0) + margin - low).astype(int)
    return {
        index: fit_points(
            placed[index] - low,
            points[index],
            model="deformable",
            fixed_size=(width, height),
            moving_size=field.size,
        )
        for index, field in fields.items()
    }


def _gap(tie: Tie, transforms: Mapping[int, Transform]) -> float:
    first, second = (transforms[i].to_fixed(p) for i, p in zip(tie.fields, tie.points, strict=True))
    return float(np.linalg.norm(first - second, axis=1).mean())
