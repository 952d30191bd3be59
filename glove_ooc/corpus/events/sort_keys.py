"""The column of `--order-by` as numbers that sort as its values do, whatever their type or spelling.

A value becomes a float and a small whole number that breaks its ties. For an integer these are the nearest
float and the difference, so that nanoseconds since 1970 stay exact. For a time they are the seconds and the
nanoseconds. A null is infinity, and so comes last.
"""

import contextlib
import datetime
import math
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.streams import printable
from glove_ooc.tabular.arrays import arrow_text, numbers_of, pyarrow, valid
from glove_ooc.tabular.rows import SKIP_ADVICE, TableRows, each_cell
from glove_ooc.words import Words

Scale = Literal["numbers", "times"]

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NULLS = {"", "null", "na", "n/a", "nan", "nat", "none", "<na>", "\\n"}  # as pandas, R and SQL write them
_TIME = re.compile(
    r"(?:(?P<year>\d{4})(?:[-/]|\. ?|년 ?)(?P<month>\d\d?)(?:[-/]|\. ?|월 ?)(?P<day>\d\d?)[.일]?[T ]*)?"
    r"(?:(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>[AP]M)?)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?",
    re.IGNORECASE,
)
_DAY_FIRST = re.compile(
    r"(?P<day>\d\d?)[-. ]?(?P<month>(?<=\.)\d\d?(?=\.)|[A-Za-z]{3,9})[-. ]?(?P<year>\d{4}),?"
)
_MONTH_FIRST = re.compile(r"(?P<month>[A-Za-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4}),?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EPOCH = datetime.date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Moments:
    coarse: Array  # float64; NaN for a value that errors="skip" drops
    fine: Array  # int32
    scales: frozenset[Scale]  # what the values are; numbers and times cannot be compared


def moments(rows: TableRows, column: int) -> Moments:
    """The values of a column: through Arrow if it can read them all, or else one at a time."""
    values = rows.columns[column]
    if not isinstance(values, Words) and (typed := _of_typed(values)):
        return typed
    cells = rows.cells(column)
    return _of_text(cells) or _one_at_a_time(rows, cells)


def _of_text(cells: Words) -> Moments | None:
    """The moments of cells that are all integers, floats or ISO times; or else None."""
    arrow, compute, known = pyarrow(), pyarrow("compute"), np.diff(cells.offsets) > 1
    text = compute.replace_substring(compute.ascii_trim_whitespace(arrow_text(cells, known)), " UTC", "Z")
    for kind in (arrow.int64(), arrow.float64(), arrow.timestamp("ns"), arrow.timestamp("ns", "UTC")):
        with contextlib.suppress(arrow.ArrowInvalid):
            text.slice(int(known.argmax()), 1).cast(kind)  # the whole column is slow to fail
            found = _of_typed(text.cast(kind))
            # A float would round any large integer among them.
            if found and not (kind == arrow.float64() and (np.abs(found.coarse[known]) >= 2.0**53).any()):
                return found
    return None


def _of_typed(values: Any) -> Moments | None:
    """The moments of an Arrow array of numbers or times, or None for one of any other type."""
    types, kind = pyarrow().types, values.type
    scale: Scale = "times" if types.is_temporal(kind) else "numbers"
    if types.is_floating(kind):
        coarse, fine = numbers_of(values.cast("float64"), np.float64), np.zeros(len(values), np.int64)
    elif types.is_signed_integer(kind) or (types.is_unsigned_integer(kind) and kind.bit_width < 64):
        whole = numbers_of(values.cast("int64"), np.int64)
        coarse = whole.astype(np.float64)
        fine = whole - (coarse / 2048).astype(np.int64) * 2048 - np.fmod(coarse, 2048).astype(np.int64)
    elif types.is_temporal(kind) and not types.is_interval(kind):
        values = values.cast(pyarrow().timestamp("ms")) if types.is_date(kind) else values
        ticks = numbers_of(values.view(f"int{values.type.bit_width}").cast("int64"), np.int64)
        tick = _NANOSECONDS[values.type.unit]
        coarse, fine = ticks // (10**9 // tick), ticks % (10**9 // tick) * tick
    else:
        return None
    known = valid(values) & ~np.isnan(coarse)
    scales = frozenset([scale] if known.any() else [])
    return Moments(np.where(known, coarse, math.inf), fine.astype(np.int32), scales)


def _one_at_a_time(rows: TableRows, cells: Words) -> Moments:
    coarse, fine, scales = np.full(len(cells), math.nan), np.zeros(len(cells), np.int32), set[Scale | None]()
    for row, cell in enumerate(each_cell(cells)):
        if parsed := _parsed(cell):
            coarse[row], fine[row], scale = parsed
            scales.add(scale)
        elif rows.settings.errors != "skip":
            raise InputError(
                f"{rows.place(row)} has '{printable(cell[:60].decode(errors='replace'))}' for --order-by,"
                " which needs a number such as 1234.5, or a time that starts with the year, such as"
                f" 2024-12-31 23:59; {SKIP_ADVICE}"
            )
    return Moments(coarse, fine, frozenset(filter(None, scales)))


def _parsed(cell: bytes) -> tuple[float, int, Scale | None] | None:
    """A cell's two numbers and its scale, or None if it is no number, time or null."""
    text = cell.decode(errors="replace").strip()
    if text.lower() in _NULLS:
        return math.inf, 0, None
    with contextlib.suppress(ValueError):
        if (time := _TIME.fullmatch(_year_first(text))) and (time["year"] or time["hour"]):
            return *_seconds(time), "times"
        number = float(text) if "_" not in text else math.nan
        exact = abs(number) < 2.0**80 and text.lstrip("+-").isdigit()
        return None if math.isnan(number) else (number, int(text) - int(number) if exact else 0, "numbers")
    return None


def _year_first(text: str) -> str:
    """Reorder the dates that leave no doubt: 31.12.2024, 31 Dec 2024 and December 31, 2024."""
    if not (date := _DAY_FIRST.match(text) or _MONTH_FIRST.match(text)):
        return text
    month = date["month"] if date["month"].isdigit() else _MONTHS.index(date["month"][:3].lower()) + 1
    return f"{date['year']}-{month}-{date['day']} {text[date.end() :]}"


def _seconds(time: re.Match[str]) -> tuple[float, int]:
    """Seconds since 1970, or since midnight if there is no date, and nanoseconds. No zone means UTC."""
    year, month, day, hour, minute, second, hours, minutes = (
        int(part or 0)
        for part in time.group("year", "month", "day", "hour", "minute", "second", "hours", "minutes")
    )
    days = datetime.date(year, month, day).toordinal() - _EPOCH if time["year"] else 0
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"].upper() == "PM")
    ahead = (60 * hours + minutes) * (-1 if time["sign"] == "-" else 1)
    nanoseconds = int((time["fraction"] or "")[:9].ljust(9, "0"))
    return 60.0 * (60 * (24 * days + hour) + minute - ahead) + second, nanoseconds
