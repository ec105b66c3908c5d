"""Pairs with landmarks, from a `pairs.csv` or from the FIRE release."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.points import read_landmarks
from fundusreg.io.tables import Row, read_table, row_ids

_MASKS = ("fixed_disc", "moving_disc", "fixed_lesion", "moving_lesion")


@dataclass(frozen=True, eq=False)
class Pair:
    """Two image files and their landmarks, (N, 2) each. Pairs of one `eye` belong in one fold."""

    id: str
    fixed: Path
    moving: Path
    fixed_points: Array = field(repr=False)
    moving_points: Array = field(repr=False)
    category: str = ""
    eye: str = ""
    fixed_disc: Path | None = None
    moving_disc: Path | None = None
    fixed_lesion: Path | None = None
    moving_lesion: Path | None = None
    where: str = ""
    """The table and line that name this pair, for messages."""

    def swapped(self) -> "Pair":
        """The same pair with the fixed and the moving image exchanged."""
        other = {"fixed": "moving", "moving": "fixed"}
        named = ((*name.partition("_"), value) for name, value in vars(self).items())
        return Pair(**{other.get(side, side) + _ + rest: value for side, _, rest, value in named})


def read_pairs(path: str | PathLike[str]) -> list[Pair]:
    """Read a table of pairs, a folder that holds `pairs.csv`, or the FIRE release's folder.

    Every file that is named must exist, and all landmarks are read, before this returns.
    """
    source = find_pairs(path)
    pairs = _from_fire(source) if source.is_dir() else _from_table(source)
    if not pairs:
        raise InputError(f"{source}: holds no pairs.")
    return pairs


def find_pairs(path: str | PathLike[str]) -> Path:
    """The table, or FIRE's own folder, that `path` stands for."""
    path = Path(path)
    if not path.is_dir():
        return path
    if (path / "pairs.csv").exists():
        return path / "pairs.csv"
    for folder in path, path / "FIRE":
        if (folder / "Ground Truth").is_dir():
            return folder
    raise InputError(f"{path}: holds neither pairs.csv nor FIRE's 'Images' and 'Ground Truth'.")


def _from_table(path: Path) -> list[Pair]:
    rows = read_table(path, ["fixed", "moving", "points"]).rows
    return [_from_row(row, name) for row, name in zip(rows, row_ids(rows), strict=True)]


def _from_row(row: Row, name: str) -> Pair:
    def file(column: str) -> Path:
        if not row.path(column).is_file():
            raise row.error(f"'{column}' names {row.path(column)}, which does not exist.")
        return row.path(column)

    fixed_points, moving_points = read_landmarks(file("points"))
    return Pair(
        name,
        file("fixed"),
        file("moving"),
        fixed_points,
        moving_points,
        row["category"],
        row["eye"] or name,
        **{column: file(column) if row[column] else None for column in _MASKS},
        where=f"{row.table.path}, line {row.line}",
    )


def _from_fire(folder: Path) -> list[Pair]:
    pairs = []
    for path in sorted((folder / "Ground Truth").glob("control_points_*_1_2.txt")):
        name = path.name.split("_")[2]
        fixed, moving = (folder / "Images" / f"{name}_{side}.jpg" for side in (1, 2))
        for image in fixed, moving:
            if not image.is_file():
                raise InputError(f"{image}: does not exist, though {path.name} does.")
        points = np.hstack(read_landmarks(path))
        if name == "P37" and len(points) == 10:  # Its sixth landmark is wrong in the release.
            points = np.delete(points, 5, axis=0)
        pair = Pair(name, fixed, moving, points[:, :2], points[:, 2:], name[0], name, where=name)
        pairs.append(pair)
    return pairs
