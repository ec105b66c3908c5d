"""Tables as people save them: CSV with any usual separator, or an Excel workbook."""

import csv
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import StringIO
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeAlias

from fundusreg.errors import InputError
from fundusreg.io.atomic import atomic_file
from fundusreg.io.files import reading

Lines: TypeAlias = list[tuple[int, list[str]]]
"""The rows that are not empty, each with its line number."""

_NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+\-−]?[1-9]\d{0,2}([.,'\xa0\u202f])\d{3}(?:(?!\1)[.,]\d+|(?<=[^.,]\d{3}))")
_MAYBE_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SEPARATORS = ("\t", ";", ",", "|", " ")
_TITLE_LINES = 50  # the header is looked for this far down


class Reading(NamedTuple):
    """One way to see a file as rows."""

    lines: Lines
    separator: str = ""


def column_key(name: str) -> str:
    """A column's name in lower case, with one underscore for each run of spaces or signs."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def parse_number(text: str) -> float | None:
    """The finite number that `text` spells with a decimal point or comma, or None."""
    if not _NUMBER.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):  # such as 1,234.5 or 1.234,5
            return None
        text = text.replace(grouped[1], "")
    value = float(text.replace(",", ".").replace("−", "-"))
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class Row:
    """One row. `row["id"]` is a cell's text, by `column_key`; it is empty if there is none."""

    table: "Table" = field(repr=False)
    line: int
    cells: list[str]

    def __getitem__(self, column: str) -> str:
        index = self.table.index.get(column)
        return "" if index is None else self.cells[index]

    def error(self, cause: str) -> InputError:
        """An error that names this row's file and line."""
        return InputError(f"{self.table.path}, line {self.line}: {cause}")

    def text(self, column: str) -> str:
        """A cell that must not be empty."""
        if not self[column]:
            raise self.error(f"the column '{column}' is empty.")
        return self[column]

    def number(self, column: str) -> float:
        """A cell that must hold a finite number."""
        text = self.text(column)
        value = parse_number(text)
        if value is None:
            raise self.error(f"'{column}' is {text!r}, which is not a plain number like 1234.5.")
        if _MAYBE_THOUSANDS.fullmatch(text) and not self.table.is_decimal_sign(text[-4]):
            raise self.error(
                f"'{column}' is {text!r}, which may have decimals or a thousands separator. "
                "Save the table with decimal points and no thousands separators."
            )
        return value

    def path(self, column: str) -> Path:
        """The file that a cell names, relative to the table. It need not exist.

        Backslashes separate folders. A path from another machine, such as C:\\study\\images\\a.png,
        is looked for beside the table by its last parts, with at least one folder of them.
        """
        text, folder = self.text(column).strip('"'), self.table.path.parent
        # os.path, unlike pathlib, does not raise for an unknown ~user or a name that is too long.
        path = folder / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111
        foreign = PureWindowsPath(text)
        if not foreign.drive or os.path.lexists(path):
            return path
        # A bare file name is not enough: visit1\\OD.jpg and visit2\\OD.jpg are different images.
        tails = [folder.joinpath(*foreign.parts[n:]) for n in range(1, len(foreign.parts) - 1)]
        if foreign.parent.name.casefold() == folder.resolve().name.casefold():
            tails.append(folder / foreign.name)
        return next((tail for tail in tails if os.path.lexists(tail)), Path(text))


class Table:
    """A header and its rows. `columns` holds the keys, and `header` the names as written."""

    def __init__(self, path: Path, header: list[str], lines: Lines, separator: str) -> None:
        self.path, self.header, self._separator = path, header, separator
        self.columns = [column_key(name) for name in header]
        self.index = {key: index for index, key in enumerate(self.columns) if key}
        width = len(header)
        self.rows = [Row(self, n, (cells + [""] * width)[:width]) for n, cells in lines]
        for row, (_, cells) in zip(self.rows, lines, strict=True):
            if any(cells[width:]):
                raise row.error(
                    f"has {len(cells)} cells, but the table has {width} columns. "
                    "A cell that holds the separator needs quotes around it."
                )

    def is_decimal_sign(self, sign: str) -> bool:
        """Whether the other numbers show that `sign`, in 1,234 or 1.234, starts decimals."""
        sure, unsure, has_integers = self._signs
        if sure:
            return sure == {sign} or (sign == "." and sign in sure and self._separator == ",")
        return unsure == {sign} and (sign == "." or self._separator == ";" or not has_integers)

    @cached_property
    def _signs(self) -> tuple[set[str], set[str], bool]:
        """The sure and the doubtful signs, and whether their columns hold integers too."""
        sure: set[str] = set()
        unsure: set[str] = set()
        has_integers = False
        for cells in zip(*(row.cells for row in self.rows), strict=True):
            numbers = set(filter(_NUMBER.fullmatch, cells))
            doubtful = set(filter(_MAYBE_THOUSANDS.fullmatch, numbers))
            sure.update(sign for number in numbers - doubtful for sign in ".," if sign in number)
            unsure.update(number[-4] for number in doubtful)
            has_integers |= bool(doubtful) and any(number.isdigit() for number in numbers)
        return sure, unsure, has_integers


def read_table(path: str | PathLike[str], *layouts: Sequence[str]) -> Table:
    """Read the table whose header has all the column keys of one of `layouts`.

    For example `read_table(path, ["fixed", "moving"], ["eye", "image"])`. Title lines above the
    header, empty rows and spaces around cells are passed over.
    """
    table = find_table(path, lambda keys: any(set(layout) <= set(keys) for layout in layouts))
    if table is None:
        wanted = "; or ".join(", ".join(layout) for layout in layouts)
        raise InputError(f"{path}: needs a header row with the columns {wanted}.")
    return table


def row_ids(rows: Sequence[Row]) -> list[str]:
    """Each row's `id`, or its number where it has none. Repeats are refused."""
    lines: dict[str, int] = {}
    for number, row in enumerate(rows, 1):
        name = row["id"] or str(number)
        if lines.setdefault(name, row.line) != row.line:
            raise row.error(f"the id {name!r} is already used on line {lines[name]}.")
    return list(lines)


def find_table(path: str | PathLike[str], is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table below the first row whose column keys satisfy `is_header`, if there is one."""
    for lines, separator in readings(path):
        for position, (number, cells) in enumerate(lines[:_TITLE_LINES]):
            keys = [column_key(cell) for cell in cells]
            if is_header(keys):
                if twice := [key for key in keys if key and keys.count(key) > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named '{twice[0]}'.")
                body = [line for line in lines[position + 1 :] if line[1] != cells]
                return Table(Path(path), cells, body, separator)
    return None


def readings(path: str | PathLike[str]) -> Iterable[Reading]:
    """Each way to see a file as rows: one for each sheet of a workbook, or each separator."""
    with reading(path, "table") as file:
        data = file.read_bytes()
        if data.startswith(b"PK\x03\x04"):
            return [Reading(lines) for lines in _sheets(file)]
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError("is an old or locked Excel file. Save it as .xlsx or as CSV UTF-8.")
        text = data.decode(json.detect_encoding(data))  # by the byte-order mark, else UTF-8
    used = [separator for separator in _SEPARATORS if separator in text or separator == ","]
    return (Reading(_split(text, separator), separator) for separator in used)


def _split(text: str, separator: str) -> Lines:
    if separator == " ":
        text = re.sub(r"[^\S\r\n]", " ", text)
    reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        return _tidy((reader.line_num, cells) for cells in reader)
    except csv.Error:
        return []


def _sheets(path: Path) -> list[Lines]:
    import openpyxl

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
        return [_tidy(enumerate(sheet.values, 1)) for sheet in book.worksheets]


def _tidy(rows: Iterable[tuple[int, Sequence[object]]]) -> Lines:
    lines = ((number, [_cell(value) for value in cells]) for number, cells in rows)
    return [(number, cells) for number, cells in lines if any(cells)]


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).removesuffix(" 00:00:00")
    text = value.strip()
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def write_csv(
    path: str | PathLike[str],
    header: Sequence[str],
    rows: Iterable[Sequence[object] | Mapping[str, object]],
    *,
    inputs: Iterable[object] = (),
    separator: str = ",",
) -> None:
    """Write comma-separated UTF-8, atomically. None and NaN become empty cells.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again. With no `header`, there is no header row.
    """
    with (
        atomic_file(path, inputs=inputs) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, delimiter=separator)
        if header:
            writer.writerow(map(_inert, header))
        for row in rows:
            cells = map(row.get, header) if isinstance(row, Mapping) else row
            writer.writerow(map(_inert, cells))


def _inert(value: object) -> str:
    if value is None or value != value:
        return ""
    text = str(value)
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
