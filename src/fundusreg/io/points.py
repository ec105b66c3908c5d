"""Tables of points, and of landmark pairs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.tables import Table, find_table, parse_number, readings

_PAIRS = ("x_fixed", "y_fixed", "x_moving", "y_moving")
_PAIR_LAYOUTS = (
    _PAIRS,
    ("fixed_x", "fixed_y", "moving_x", "moving_y"),
    ("xfixed", "yfixed", "xmoving", "ymoving"),
    ("fixedx", "fixedy", "movingx", "movingy"),
)
_BIGWARP = ("name", "active", "x_moving", "y_moving", "x_fixed", "y_fixed")


def read_landmarks(path: str | PathLike[str]) -> tuple[Array, Array]:
    """Read landmark pairs as (fixed, moving), each (N, 2).

    The file has the columns x_fixed, y_fixed, x_moving and y_moving: in any order under a header,
    or in that order without one, as in FIRE. BigWarp's landmark files are read too.
    """
    table, columns = _headed(path, _PAIR_LAYOUTS)
    if table is None:
        table, columns = _bigwarp(path) or _bare(path, _PAIRS), _PAIRS
    if table is None or not table.rows:
        raise InputError(f"{path}: holds no landmarks in the columns {', '.join(_PAIRS)}.")
    values = np.array([[row.number(column) for column in columns] for row in table.rows])
    return values[:, :2], values[:, 2:]


def _headed(
    path: str | PathLike[str], layouts: Sequence[Sequence[str]]
) -> tuple[Table | None, Sequence[str]]:
    def matching(keys: list[str]) -> Sequence[str]:
        return next((layout for layout in layouts if set(layout) <= set(keys)), ())

    table = find_table(path, lambda keys: bool(matching(keys)))
    return table, matching(table.columns) if table else ()


def _bigwarp(path: str | PathLike[str]) -> Table | None:
    """BigWarp's rows, less those switched off or placed in one image only."""
    for lines in readings(path):
        if lines and all(len(c) == 6 and c[1].lower() in ("true", "false") for _, c in lines):
            used = [(n, c) for n, c in lines if c[1].lower() == "true" and "Infinity" not in c]
            return Table(Path(path), list(_BIGWARP), used)
    return None


def _bare(path: str | PathLike[str], columns: Sequence[str]) -> Table | None:
    """Rows of numbers with no header, below any titles."""
    for lines in readings(path):
        for position, (_, cells) in enumerate(lines):
            numbers = [parse_number(cell) is not None for cell in cells if cell]
            if len(numbers) == len(columns) and not any(numbers) and len(cells[0].split()) == 1:
                break  # a header with other names, which may stand for another order
            if any(numbers) and len(numbers) > 1:
                if len(numbers) == len(columns) and any(numbers):
                    return Table(Path(path), list(columns), lines[position:])
                break
    return None
