"""Numbers as people write them in a column of text, with marks for decimals and thousands."""

import contextlib
from typing import NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.tabular.arrays import Arrow, bytes_of, chosen, each_cell, matches, pa, pc, replaced, to_numpy

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_POINT_NUMBER = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"  # 1,234.5
_COMMA_NUMBER = r"^[-+]?([1-9]\d{0,2}(\.\d{3})+(,\d+)?|\d+,\d+([eE][-+]?\d+)?)$"  # 1.234,5
_SPACED_NUMBER = r"^[-+]?[1-9]\d{0,2}([\pZ']\d{3})+([.,]\d+)?$"  # 1 234,5
_THREE_DECIMALS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"  # 1.234, unless it is 1234


def numbers_in(text: Arrow) -> Array:
    """Parse numbers, with NaN for other text. `1,234` is one only if other cells show what its comma is."""
    with contextlib.suppress(pa.ArrowInvalid):
        text[:1].cast(pa.float64())  # the whole column is slow to fail
        return to_numpy(text, np.float64)
    text = _unspaced(text)
    pointed, commas = matches(text, _POINT_NUMBER), matches(text, _COMMA_NUMBER)
    if _show_decimal_commas(text).any():
        text = _without(text, commas, r"\.")
        text = replaced(text, commas, pc.replace_substring(chosen(text, commas), ",", "."))
    elif (pointed & ~commas).any():
        text = _without(text, pointed, ",")
    values, found = np.full(len(text), np.nan), matches(text, _NUMBER)
    values[found] = to_numpy(chosen(text, found), np.float64)
    return values


class Points(NamedTuple):
    """What the parts of a column took a point for. If there is a cell of each kind, they disagree."""

    decimal: str = ""  # a cell such as 1.500 that was read as 1.5
    thousands: str = ""  # a cell beside which it would have been read as 1500

    @staticmethod
    def of(text: Arrow) -> "Points":
        """Say how `numbers_in` reads these cells."""
        if b"." not in (raw := bytes_of(text).tobytes()) and b"," not in raw:
            return Points()
        if matches(text, r",|\..*\.").any() and (
            shown := _first(text, _show_decimal_commas(_unspaced(text)))
        ):
            return Points(thousands=shown)
        return Points(decimal=_first(text, matches(text, _THREE_DECIMALS)))

    def joined(self, other: "Points") -> "Points":
        return Points(self.decimal or other.decimal, self.thousands or other.thousands)


def _show_decimal_commas(text: Arrow) -> Array:
    """Find the cells that are numbers only if a comma marks decimals, and a point thousands."""
    return matches(text, _COMMA_NUMBER) & ~matches(text, _POINT_NUMBER) & ~matches(text, _NUMBER)


def _first(text: Arrow, mask: Array) -> str:
    return each_cell(text[int(mask.argmax()) :][:1])[0].decode() if mask.any() else ""


def _unspaced(text: Arrow) -> Arrow:
    return _without(text, matches(text, _SPACED_NUMBER), r"[\pZ']")


def _without(text: Arrow, mask: Array, marks: str) -> Arrow:
    return replaced(text, mask, pc.replace_substring_regex(chosen(text, mask), marks, ""))
