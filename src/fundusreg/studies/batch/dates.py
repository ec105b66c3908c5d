"""The dates of a cohort's table. The baseline depends on them, so none is ever guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time

from fundusreg.errors import InputError
from fundusreg.io.tables import Row

_ORDERS = {"day-first": "%d %m", "month-first": "%m %d"}
_CLEAR = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y")
_TIME = re.compile(r"[T ]\s*(\d\d?):(\d\d)(?::(\d\d)[.\d]*)?\s*([AP]M)?\s*(Z|[+-][\d:]+)?$", re.I)


def read_dates(rows: Sequence[Row], order: str | None) -> list[datetime]:
    """Each row's `date`. A date like 03/04/2021 needs an `order`, or others that show it."""
    if order not in (None, *_ORDERS):
        raise InputError(f"The order of dates must be {' or '.join(_ORDERS)}; got {order!r}.")
    readings = [_readings(row, order) for row in rows]
    shown = {
        key: row
        for row, found in zip(rows, readings, strict=True)
        if len(found) == 1
        for key in found
    }
    orders = [key for key in _ORDERS if key in shown]
    if len(orders) > 1:
        first, second = (shown[key] for key in orders)
        raise second.error(
            f"the date {second['date']!r} is month-first, but {first['date']!r} on line "
            f"{first.line} is day-first. Write dates as YYYY-MM-DD."
        )
    dates = []
    for row, found in zip(rows, readings, strict=True):
        if len(set(found.values())) > 1 and not orders:
            raise _ambiguous(row)
        dates.append(found[orders[0]] if len(found) > 1 and orders else next(iter(found.values())))
    return dates


def _ambiguous(row: Row) -> InputError:
    return row.error(
        f"the date {row['date']!r} is ambiguous: it could be day-first or month-first. "
        "Write dates as YYYY-MM-DD, or give --dates day-first or --dates month-first."
    )


def _readings(row: Row, order: str | None) -> dict[str, datetime]:
    """What a row's date can mean, by the order that it takes; the key is empty if it needs none."""
    text = row.text("date")
    clock = _TIME.search(text)
    day = text[: clock.start()] if clock else text
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", day)
    day = " ".join(re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", day)))
    if re.fullmatch(r"\d\d? \d\d? \d\d", day) and not order:  # Even its year could be anywhere.
        raise _ambiguous(row)
    forms = [("", form) for form in _CLEAR]
    forms += [
        (key, f"{_ORDERS[key]} {y}")
        for key in ([order] if order else _ORDERS)
        for y in ("%Y", "%y")
    ]
    found = {}
    for key, form in forms:
        with suppress(ValueError):
            found[key] = datetime.combine(datetime.strptime(day, form), _time(clock))
            if not key:
                break
    if not found:
        as_asked = f"{order} " if order else ""
        raise row.error(f"{text!r} is not a {as_asked}date. Write it as YYYY-MM-DD.")
    return found


def _time(clock: re.Match[str] | None) -> time:
    if not clock:
        return time()
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4].upper() == "PM")
    return time(hour, minute, second)
