"""Tables of points, and of landmark pairs."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.outlines import FARTHEST_PX, Carrier, ellipse
from fundusreg.io.tables import Row, Table, find_table, parse_number, readings, write_csv

_PAIRS = ("x_fixed", "y_fixed", "x_moving", "y_moving")
_PAIR_LAYOUTS = (
    _PAIRS,
    ("fixed_x", "fixed_y", "moving_x", "moving_y"),
    ("xfixed", "yfixed", "xmoving", "ymoving"),
    ("fixedx", "fixedy", "movingx", "movingy"),
)
_BIGWARP = ("name", "active", "x_moving", "y_moving", "x_fixed", "y_fixed")
# Each is (x, y). napari's last two axes are the row and the column.
_POINT_LAYOUTS = (
    *((f"axis_{last}", f"axis_{last - 1}") for last in (4, 3, 2, 1)),
    *((f"x{unit}", f"y{unit}") for unit in ("", "_px", "_pixel", "_pixels")),
    ("column", "row"),
    ("col", "row"),
    ("xm", "ym"),
)
_NO_VALUE = ("", "nan", "na", "n/a")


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
    values = _numbers(table.rows, columns)
    return values[:, :2], values[:, 2:]


def carry_table(carrier: Carrier, source: Path, target: Path, corner: bool | None) -> None:
    """Write a table of points with its coordinates carried and its other columns kept.

    With `corner=None`, coordinates count from a pixel's centre, except ImageJ's centroids of areas.
    """
    table, columns = _headed(source, _POINT_LAYOUTS)
    header = table.header if table else []
    if table is None:
        table, columns = _bare(source, ("x", "y")), ("x", "y")
    if table is None:
        raise InputError(
            f"{source}: needs the columns x and y, or row and column, or axis-0 and axis-1."
        )
    is_shapes = {"index", "shape_type", "vertex_index"} <= set(table.columns)
    rows = (_shapes if is_shapes else _points)(carrier, table, columns, corner)
    write_csv(target, header, rows, separator="," if target.suffix.lower() == ".csv" else "\t")


def _points(
    carrier: Carrier, table: Table, columns: Sequence[str], corner: bool | None
) -> Iterator[list[str]]:
    placed = [row for row in table.rows if any(row[c].lower() not in _NO_VALUE for c in columns)]
    points = _numbers(placed, columns)
    corners = np.full(len(placed), bool(corner))
    if corner is None and not table.header[0] and "Area" in table.header:  # ImageJ's Results
        corners[:] = [bool(parse_number(row["area"])) for row in placed]
    for is_corner in (False, True):
        points[corners == is_corner] = carrier.points(
            points[corners == is_corner], corner=is_corner
        )
    landed = dict(zip((row.line for row in placed), points.tolist(), strict=True))
    for row in table.rows:
        yield _with(row, columns, landed[row.line]) if row.line in landed else row.cells


def _shapes(
    carrier: Carrier, table: Table, columns: Sequence[str], corner: bool | None
) -> Iterator[list[str]]:
    """napari's shapes, one vertex a row. Rectangles and ellipses become polygons."""
    for _, group in groupby(table.rows, lambda row: row["index"]):
        rows = list(group)
        vertices, kind = _numbers(rows, columns), rows[0]["shape_type"]
        if kind == "ellipse" and len(rows) == 4:  # given by the corners of its box
            first, second = np.diff(vertices[:3], axis=0) / 2
            vertices = ellipse(vertices.mean(axis=0), first, second)
        closed = kind not in ("line", "path")
        outline = carrier.outline(vertices, closed=closed, corner=bool(corner))
        kind = "polygon" if closed else kind if len(outline) == 2 else "path"
        for number, vertex in enumerate(outline.tolist()):
            yield _with(rows[0], (*columns, "shape_type", "vertex_index"), (*vertex, kind, number))


def _numbers(rows: Sequence[Row], columns: Sequence[str]) -> Array:
    values = np.array([[row.number(column) for column in columns] for row in rows], float)
    for index, _ in np.argwhere(np.abs(values.reshape(-1, len(columns))) >= FARTHEST_PX)[:1]:
        raise rows[index].error("a coordinate is too large to be a number of pixels.")
    return values.reshape(-1, len(columns))


def _with(row: Row, columns: Sequence[str], values: Sequence[object]) -> list[str]:
    cells = row.cells.copy()
    for column, value in zip(columns, values, strict=True):
        cells[row.table.index[column]] = f"{value:.4f}" if isinstance(value, float) else str(value)
    return cells


def _headed(
    path: str | PathLike[str], layouts: Sequence[Sequence[str]]
) -> tuple[Table | None, Sequence[str]]:
    def matching(keys: list[str]) -> Sequence[str]:
        return next((layout for layout in layouts if set(layout) <= set(keys)), ())

    table = find_table(path, lambda keys: bool(matching(keys)))
    return table, matching(table.columns) if table else ()


def _bigwarp(path: str | PathLike[str]) -> Table | None:
    """BigWarp's rows, less those switched off or placed in one image only."""
    for lines, separator in readings(path):
        if lines and all(len(c) == 6 and c[1].lower() in ("true", "false") for _, c in lines):
            used = [(n, c) for n, c in lines if c[1].lower() == "true" and "Infinity" not in c]
            return Table(Path(path), list(_BIGWARP), used, separator)
    return None


def _bare(path: str | PathLike[str], columns: Sequence[str]) -> Table | None:
    """Rows of numbers with no header, below any titles."""
    for lines, separator in readings(path):
        for position, (_, cells) in enumerate(lines):
            numbers = [parse_number(cell) is not None for cell in cells if cell]
            if len(numbers) == len(columns) and 2 * sum(numbers) >= len(columns):
                return Table(Path(path), list(columns), lines[position:], separator)
            # A header with other names may stand for another order, and is no title.
            named = sum("x" in cell or "y" in cell for cell in map(str.lower, cells))
            is_header = len(numbers) == len(columns) and (separator != " " or named > 1)
            if is_header or sum(numbers) > len(numbers) / 2:
                break
    return None
