"""A column of numbers or times, as sort keys, whatever its type or spelling.

A value becomes a float and a small whole number that breaks its ties. For an integer these are the nearest
float and the difference, so that nanoseconds since 1970 stay exact. For a time they are the seconds and the
nanoseconds. A missing value is infinity, and so comes last.
"""

import contextlib
import itertools
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.tabular.arrays import Arrow, chosen, each_cell, mask_of, matches, pa, pc, strings, to_numpy
from glove_ooc.tabular.cells import EXACT, Cells, trimmed
from glove_ooc.tabular.numbers import numbers_in
from glove_ooc.tabular.rows import USUAL_MISSING, Rows

Scale = Literal["numbers", "times"]

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_FROM_1900 = 2_208_988_800  # seconds to 1970: strptime puts a time that has no date in 1900
_FRACTION = r"(:\d\d|T\d{6})[.,](\d+)"
# What says nothing about the order: the day of the week, brackets, commas, and the names of UTC.
_NOISE = (
    rf"(?i){_FRACTION}|([-/]\d\d?)T|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?"
    r"|(sep)t\b\.?|\b(?:UTC?|GMT)\b|Z$|\(.*\)|[][,]"
)
_ZONE_NAME, _OFFSET = r"(?s).*\(([A-Z]{1,4}T|UTC)\).*", r"[+-]\d\d:?\d\d *\("
_IN_DOUBT = r"^(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d\d)( |$)"  # 31.12.2024 is not
_NO_DAY = r"^[A-Za-z]+\.? *\d+$"  # strptime would take Dec 1999 for the 19th of December 99
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")


def _with_clocks(*dates: str) -> list[str]:
    timed = itertools.product(dates, _CLOCKS, ("", " %z"))
    return [*filter(None, dates), *(f"{date} {clock}{zone}".lstrip() for date, clock, zone in timed)]


_FORMATS = [
    *_with_clocks("%Y-%m-%d", "%Y/%m/%d", "%Y. %m. %d", "%Y. %m. %d.", "%Y년 %m월 %d일", "%d. %m. %Y", ""),
    *_with_clocks("%d %b %y", "%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%d. %b %Y", "%b %d %Y", "%b. %d %Y"),
    *("%b %d %H:%M:%S %z %Y", "%b %d %H:%M:%S %Y"),  # Twitter's, and C's
    *("%d/%b/%Y:%H:%M:%S %z", "%d/%b/%Y:%H:%M:%S"),  # web servers'
    *("%Y%m%dT%H%M%S", "%Y%m%dT%H%M%S %z", "%Y%m%dT%H%M"),
]
_ORDERS = {
    "%d/%m/%Y": _with_clocks("%d/%m/%y", "%d/%m/%Y"),
    "%m/%d/%Y": _with_clocks("%m/%d/%y", "%m/%d/%Y"),
    "%y/%m/%d": _with_clocks("%y/%m/%d"),
}


@dataclass(frozen=True)
class SortKeys:
    coarse: Array  # float64
    fine: Array  # int32
    scales: frozenset[Scale]  # what the values are; numbers and times cannot be compared


class TimeColumn:
    """Reads one file's column. `whole` gives that file's rows again, or as many as can be had.

    They are asked for only if a date such as 01/02/2024 needs them to show whether the day comes first.
    """

    def __init__(self, column: int, whole: Callable[[], Iterable[Rows]]) -> None:
        self._column, self._whole = column, whole
        self._orders: list[str] = []
        self._zones: set[bytes] = set()  # that are given by name alone
        self._settling = threading.Lock()

    def keys(self, rows: Rows) -> SortKeys:
        values, given = rows.columns[self._column], rows.settings.time_format
        typed = not isinstance(values, Cells) and not (given and pa.types.is_integer(values.type))
        if typed and (keys := _of_typed(values)):
            return keys
        text, known = self._text(rows)
        coarse, fine, scales = np.full(len(rows), np.inf), np.zeros(len(rows), np.int32), frozenset[Scale]()
        if known.any():
            keys = _of_times(text, given) if given else _of_one_type(text) or self._of_text(text, rows)
            coarse[known], fine[known], scales = keys.coarse, keys.fine, keys.scales
        problem = (
            f"which does not fit --time-format {given}"
            if given
            else "which needs a number such as 1234.5, a time such as 2024-12-31 23:59, or else --time-format"
        )
        rows.reject(
            np.isnan(coarse), lambda row: f"has {rows.shown(self._column, row)} for --order-by, {problem}"
        )
        return SortKeys(coarse, fine, scales)

    def _text(self, rows: Rows) -> tuple[Arrow, Array]:
        """Return the cells that are not missing, and which those are."""
        text = trimmed(rows.spelled(self._column).text)
        spellings = ["", *USUAL_MISSING, *(rows.settings.missing or ())]
        missing = strings([each.encode(errors="replace").lower() for each in spellings])
        known = ~mask_of(pc.is_in(pc.ascii_lower(text), missing))
        return chosen(text, known), known

    def _of_text(self, text: Arrow, rows: Rows) -> SortKeys:
        self._require_one_zone(text, rows)
        numbers, bare = numbers_in(text), _without_noise(text)
        is_number, in_doubt = ~np.isnan(numbers), matches(bare, _IN_DOUBT)
        coarse, fine = numbers.copy(), _nanoseconds(text)
        others = ~is_number & ~in_doubt & ~matches(bare, _NO_DAY)
        for row in np.flatnonzero(np.abs(numbers) >= EXACT).tolist():
            if abs(numbers[row]) < 2.0**80 and (cell := text[row].as_py()).lstrip("+-").isdigit():
                fine[row] = int(cell) - int(numbers[row])
        coarse[others] = _seconds(chosen(bare, others), _FORMATS)
        if in_doubt.any():
            dates = chosen(bare, in_doubt)
            first, *rivals = (_in_order(dates, order) for order in self._possible_orders())
            differing = np.any(
                [(first != rival) & ~np.isnan(np.fmin(first, rival)) for rival in rivals], axis=0
            )
            if differing.any():
                example = each_cell(dates)[differing.argmax()].decode(errors="replace")
                formats = " or ".join(_spelling(example, order) for order in self._orders[:2])
                raise InputError(
                    f"the dates of --order-by near {rows.place(0)}, such as {example!r}, do not show which"
                    f" number is the day: give --time-format {formats}"
                )
            coarse[in_doubt] = first
        scales: dict[Scale, Array] = {"numbers": is_number, "times": ~is_number & ~np.isnan(coarse)}
        return SortKeys(coarse, fine, frozenset(scale for scale, found in scales.items() if found.any()))

    def _require_one_zone(self, text: Arrow, rows: Rows) -> None:
        """A name such as (CST) is not read, since it may mean several offsets. So all must be the same."""
        named = chosen(text, matches(text, _ZONE_NAME))
        names = pc.replace_substring_regex(chosen(named, ~matches(named, _OFFSET)), _ZONE_NAME, r"\1")
        self._zones.update(each_cell(names.unique()))
        if len(zones := sorted(map(bytes.decode, self._zones.copy()))) > 1:
            raise InputError(
                f"the times of --order-by, up to near {rows.place(0)}, are in both {zones[0]} and {zones[1]}:"
                " write each zone as an offset, such as -05:00"
            )

    def _possible_orders(self) -> list[str]:
        """Read the file until one order of day, month and year fits more of its dates than the others."""
        with self._settling:
            if not self._orders:
                orders = list(_ORDERS)
                for rows in self._whole():
                    bare = _without_noise(self._text(rows)[0])
                    dates = chosen(bare, matches(bare, _IN_DOUBT)).unique()
                    misfits = {order: np.isnan(_in_order(dates, order)).sum() for order in orders}
                    if (
                        len(orders := [each for each in orders if misfits[each] == min(misfits.values())])
                        == 1
                    ):
                        break
                self._orders = orders
            return self._orders


def _of_typed(values: Arrow) -> SortKeys | None:
    """Make the keys of an array of numbers or times, or None for one of any other type."""
    types, kind = pa.types, values.type
    scale: Scale = "times" if types.is_temporal(kind) else "numbers"
    if types.is_floating(kind):
        coarse, fine = to_numpy(values, np.float64), np.zeros(len(values), np.int64)
    elif types.is_integer(kind) and kind != pa.uint64():
        whole = to_numpy(values, np.int64)
        coarse = whole.astype(np.float64)
        fine = whole - (coarse / 2048).astype(np.int64) * 2048 - np.fmod(coarse, 2048).astype(np.int64)
    elif types.is_temporal(kind) and not types.is_interval(kind):
        values = values.cast(pa.timestamp("ms")) if types.is_date(kind) else values
        ticks = to_numpy(values.view(f"int{values.type.bit_width}"), np.int64)
        tick = _NANOSECONDS[values.type.unit]
        coarse, fine = ticks // (10**9 // tick), ticks % (10**9 // tick) * tick
    else:
        return None
    known = mask_of(values.is_valid()) & ~np.isnan(coarse)
    return SortKeys(
        np.where(known, coarse, np.inf), fine.astype(np.int32), frozenset([scale] if known.any() else [])
    )


def _of_one_type(text: Arrow) -> SortKeys | None:
    """Make the keys of text that is all integers or all ISO times, which is many times quicker."""
    for kind in (pa.int64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            text[:1].cast(kind)  # the whole column is slow to fail
            return _of_typed(text.cast(kind))
    return None


def _of_times(text: Arrow, given: str) -> SortKeys:
    """Make the keys of times in one format. pyarrow's strptime lacks %f, so fractions are taken out first."""
    fine = np.zeros(len(text), np.int32)
    if "%f" in given:
        fine, text = _nanoseconds(text), pc.replace_substring_regex(text, _FRACTION, r"\1")
    return SortKeys(_seconds(text, [re.sub("[.,]%f", "", given)]), fine, frozenset(["times"]))


def _without_noise(text: Arrow) -> Arrow:
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(text, _NOISE, r"\1\3\4 "))


def _nanoseconds(text: Arrow) -> Array:
    found, nanoseconds = matches(text, _FRACTION), np.zeros(len(text), np.int32)
    digits = pc.replace_substring_regex(chosen(text, found), rf"(?s).*{_FRACTION}.*", r"\2")
    nanoseconds[found] = to_numpy(pc.utf8_slice_codeunits(pc.ascii_rpad(digits, 9, "0"), 0, 9), np.int32)
    return nanoseconds


def _in_order(dates: Arrow, order: str) -> Array:
    return _seconds(pc.replace_substring_regex(dates, r"^(\d+)[-.](\d+)[-.]", r"\1/\2/"), _ORDERS[order])


def _seconds(text: Arrow, formats: Sequence[str]) -> Array:
    """Parse times by the formats that fit them, with NaN for others. A time without a zone is in UTC."""

    def parsed(cells: Arrow, format: str) -> Array:
        times = to_numpy(
            pc.strptime(cells, format, "s", error_is_null=True).view(pa.int64()), np.float64, np.nan
        )
        return times + _FROM_1900 * format.startswith(("%H", "%I")) * ("%d" not in format)

    seconds = np.full(len(text), np.nan)
    likely = (format for format in formats if len(text) and not np.isnan(parsed(text[:1], format)[0]))
    for format in [*itertools.islice(likely, 1), *formats]:
        if not (left := np.isnan(seconds)).any():
            break
        seconds[left] = parsed(chosen(text, left), format)
    return seconds


def _spelling(example: str, order: str) -> str:
    """Write out the --time-format that reads dates like `example` in this order."""
    date, _, clock = example.partition(" ")
    format = order.replace("/", re.sub(r"\d", "", date)[0])
    format = format if re.search(r"\d{4}", date) else format.replace("%Y", "%y")
    fitting = (
        each for each in _with_clocks("") if not np.isnan(_seconds(strings([clock.encode()]), [each])[0])
    )
    return repr(f"{format} {next(fitting, '')}".strip())


def in_seconds(keys: SortKeys, rows: Rows, column: int) -> SortKeys:
    """Make numbers seconds. Those as large as Unix times in milli-, micro- or nanoseconds are such times."""
    if "numbers" not in keys.scales:
        return keys
    known = np.isfinite(keys.coarse)
    values = np.where(known, keys.coarse, 0)
    unit = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], values, "right")
    seconds = np.floor(values / unit)
    month, day = values // 100 % 100, values % 100
    dates = (values > 1970e4) & (values < 2100e4) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    odd = dates if dates[known].all() else (unit > 1) & ((seconds < 5e8) | (seconds > 5e9))
    if odd.any():
        raise InputError(
            f"{rows.place(row := int(odd.argmax()))} has {rows.shown(column, row)} for --order-by, which"
            " seems to be no count of seconds: --session-gap needs its --time-format, such as %Y%m%d%H%M%S"
        )
    nanoseconds = np.rint((values - seconds * unit + keys.fine) * (1e9 / unit)).astype(np.int32)
    return SortKeys(np.where(known, seconds, keys.coarse), nanoseconds, keys.scales)
