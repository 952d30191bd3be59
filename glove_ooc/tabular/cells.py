"""Values of any type as text, the same from Arrow and from Python.

7   7.0   Decimal("7.00")   ->   7
None   NaN   pandas.NA      ->   nothing
["whole milk", 7]           ->   whole_milk 7     (a list, which no tokeniser splits again)
"""

import datetime
import decimal
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glove_ooc import words
from glove_ooc.native import Array
from glove_ooc.native.utf8 import first_bad
from glove_ooc.storage.decoding import from_utf8
from glove_ooc.tabular.arrays import (
    Arrow,
    bytes_of,
    each_cell,
    from_numpy,
    offsets_of,
    pa,
    pc,
    replaced,
    string,
    strings,
    to_numpy,
)

LISTS = (list, tuple, set, frozenset, np.ndarray)
EXACT = 2.0**53  # from here on, several whole numbers share one float

_BOM = "\ufeff"
_ON_ONE_LINE = str.maketrans("\t\n\r\0", "   \ufffd")
_SPACES = r"[\pZ\t-\r\x1c-\x1f\x85]+"  # what `str.split` splits at


@dataclass(frozen=True)
class Cells:
    """A column as text."""

    text: Arrow  # large_string, without nulls
    lists: Array  # which cells were lists, and are now tokens between spaces
    rounded: Array  # which held a float that is too large to be an exact id

    def __len__(self) -> int:
        return len(self.text)


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def plain(column: Arrow) -> Arrow:
    """Undo the encodings that pyarrow's functions lack: dictionaries, views and extension types."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        if "view" in str(kind.value_type):  # as Polars gives its categories
            return plain(column.dictionary).take(column.indices)
        return plain(column.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        return plain(column.storage)
    if kind in (pa.string_view(), pa.binary_view()):
        return column.cast(pa.large_binary())
    return column


def cells_of(column: Arrow | Cells) -> Cells:
    if isinstance(column, Cells):
        return column
    if not is_list(column.type):
        text, rounded = _spelled(column)
        return Cells(text, np.zeros(len(text), np.bool_), rounded)
    tokens, rounded = _spelled(plain(pc.list_flatten(column)))
    return joined(underscored(tokens), to_numpy(pc.list_value_length(column), np.int64), rounded)


def joined(tokens: Arrow, lengths: Array, rounded: Array) -> Cells:
    """Join tokens into lists of the given lengths."""
    offsets, in_list = np.concatenate([[0], np.cumsum(lengths)]), np.zeros(len(lengths), np.bool_)
    in_list[offsets.searchsorted(np.flatnonzero(rounded), "right") - 1] = True
    text = pc.binary_join(pa.LargeListArray.from_arrays(from_numpy(offsets), tokens), string(" "))
    return Cells(text, np.ones(len(lengths), np.bool_), in_list)


def _spelled(column: Arrow) -> tuple[Arrow, Array]:
    """Return the text of single values, and which of them are rounded."""
    kind, rounded = column.type, np.zeros(len(column), np.bool_)
    if pa.types.is_floating(kind):  # pandas makes floats of the integers beside a null
        values = to_numpy(column, np.float64, np.nan)
        whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
        text = from_numpy(np.where(whole, values, 0).astype(np.int64)).cast(pa.large_string())
        text = replaced(text, ~whole, from_numpy(values[~whole]).cast(pa.large_string()))
        rounded = np.abs(values) >= _exact_below(f"float{kind.bit_width}")
        return replaced(text, np.isnan(values), ""), rounded
    if pa.types.is_fixed_size_binary(kind):  # such as UUIDs, which are no text
        return strings(
            [(cell or b"").hex().encode() for cell in each_cell(column.cast("large_binary"))]
        ), rounded
    text = column.cast("large_binary" if "binary" in str(kind) else "large_string").view(pa.large_string())
    if pa.types.is_decimal(kind):
        text = pc.replace_substring_regex(text, r"\.0+$|^(0)E-\d+$", r"\1")
    return pc.coalesce(text, string("")) if text.null_count else text, rounded


def _may_hold_spaces(text: Arrow) -> bool:
    raw = bytes_of(text)
    return bool(raw.min(initial=255) <= ord(" ") or raw.max(initial=0) >= 0x80)


def trimmed(text: Arrow) -> Arrow:
    if not _may_hold_spaces(text):
        return text
    return pc.replace_substring_regex(pc.replace_substring(text, _BOM, ""), f"^{_SPACES}|{_SPACES}$", "")


def underscored(text: Arrow) -> Arrow:
    """Make each cell one token: ` whole milk` becomes `whole_milk`, since no vector file keeps a space."""
    return pc.replace_substring_regex(trimmed(text), _SPACES, "_") if _may_hold_spaces(text) else text


def as_labels(text: Arrow) -> Arrow:
    """Make each cell good text on one line, without tabs."""
    raw = bytes_of(text)
    if raw.min(initial=255) >= ord(" ") and is_text(text):
        return text
    cells = (cell.decode(errors="replace").translate(_ON_ONE_LINE).encode() for cell in each_cell(text))
    return strings(list(cells))


def is_text(text: Arrow) -> bool:
    """Check cells for bad bytes, among which is a character that one cell starts and the next ends."""
    raw, offsets = bytes_of(text), offsets_of(text)
    starts = raw[offsets[offsets < offsets[-1]] - offsets[0]]
    return first_bad(raw) is None and not (starts & 0xC0 == 0x80).any()


def value_text(value: Any) -> str:
    """Spell a value of Python or JSON. It raises TypeError for one that is no text, number or list."""
    if not isinstance(value, LISTS):
        return _scalar_text(value)
    texts = [token if type(token) is str else _scalar_text(token) for token in value]
    texts = sorted(texts) if isinstance(value, set | frozenset) else texts
    line = " ".join(texts)
    if line.count(" ") < len(texts) and line.isprintable():  # other spaces are not printable
        return line
    return " ".join(map(words.underscored, texts))


def is_rounded(value: Any) -> bool:
    if isinstance(value, LISTS):
        return not set(map(type, value)) <= {str, int} and any(map(is_rounded, value))
    return isinstance(value, float | np.floating) and bool(abs(float(value)) >= _exact_below(type(value)))


def _exact_below(dtype: Any) -> float:
    return float(2 ** (np.finfo(dtype).nmant + 1))


def _scalar_text(value: Any) -> str:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas may not be installed
        return ""
    if isinstance(value, bytes):
        return from_utf8(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.timedelta):  # as seconds, which can be put in order
        value /= datetime.timedelta(seconds=1)
    if isinstance(value, float | np.floating | decimal.Decimal):
        return (
            ""
            if value != value
            else str(int(value) if math.isfinite(value) and value == int(value) else value)
        )
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise TypeError(f"a nested {type(value).__name__}")
    return str(value)
