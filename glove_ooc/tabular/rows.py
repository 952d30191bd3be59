"""Some rows of a table, whatever its format, and their columns by role: text, ids, tokens or numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.utf8 import first_bad
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.storage.decoding import bad_byte
from glove_ooc.tabular.arrays import (
    Arrow,
    bytes_of,
    chosen,
    each_cell,
    from_numpy,
    mask_of,
    matches,
    pa,
    pc,
    replaced,
    strings,
    to_numpy,
)
from glove_ooc.tabular.cells import EXACT, Cells, cells_of, is_text, trimmed, underscored
from glove_ooc.tabular.numbers import Points, numbers_in

# As R, pandas, SQL, Hive and spreadsheets write a missing value.
USUAL_MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "NaT", "None", "\\N")
MISSING_ADVICE = "an empty cell, NA, NULL and the like are missing values, unless --missing lists others"
SKIP_ADVICE = "--errors skip drops such records"

# As pandas, R and Java write a float. An id such as 12e34 lacks both the point and the plus.
_FLOAT = r"^-?((0|[1-9]\d*)\.0+|\d(\.\d+)?[eE]\+\d+|\d\.\d+E\d+)$"


@dataclass
class Rows:
    """The wanted columns of some rows. A bad record is refused, or with errors="skip" joins `bad`."""

    columns: Sequence[Arrow | Cells]
    names: Sequence[str] | None  # None if the table has no header
    place: Callable[[int], str]  # names one of these rows for a message
    settings: TextSettings
    missing_names: int = 0  # left out of the lists in these rows
    bad: Array = field(init=False)

    def __post_init__(self) -> None:
        self.bad = np.zeros(len(self), np.bool_)

    def __len__(self) -> int:
        return len(self.columns[0])

    def reject(self, mask: Array, problem: Callable[[int], str]) -> None:
        """Treat the rows of `mask` as bad records. `problem` says what one of them has."""
        if self.settings.errors != "skip" and mask.any():
            told = problem(row := int(mask.argmax()))
            raise InputError(f"{self.place(row)} {told}" + f"; {SKIP_ADVICE}" * ("--errors" not in told))
        self.bad |= mask

    def shown(self, column: int, row: int) -> str:
        """Quote a cell for a message."""
        cell = each_cell(cells_of(self.columns[column]).text[row : row + 1])[0]
        return f"'{printable(cell[:60].decode(errors='replace'))}'"

    def spelled(self, column: int) -> Cells:
        """Return a column as text. Bad bytes make a bad record, unless the tokeniser is to replace them."""
        cells = cells_of(self.columns[column])
        if self.settings.errors == "replace" or is_text(cells.text):
            return cells
        each = each_cell(cells.text)
        places = list(map(first_bad, each))
        bad = np.array([at is not None for at in places])
        self.reject(bad, lambda row: bad_byte("", each[row], places[row] or 0, self.settings).lstrip())
        return replace(cells, text=replaced(cells.text, bad, ""))

    def text(self, column: int) -> Cells:
        """Return a column of text, or of lists of tokens."""
        cells = self.spelled(column)
        self._reject_rounded(column, cells.rounded)
        return cells

    def ids(self, column: int) -> Cells:
        """Return a column of ids as they are written, but `7.0` is `7`, and a missing one is empty."""
        cells = self.text(column)
        text, single = trimmed(cells.text), ~cells.lists
        raw = bytes_of(text).tobytes()
        if (b"." in raw or b"+" in raw) and (floats := matches(text, _FLOAT) & single).any():
            values = np.full(len(text), np.nan)
            values[floats] = to_numpy(chosen(text, floats), np.float64)
            rounded = (np.abs(values) >= EXACT) | (floats & mask_of(pc.match_substring(text, "E+")))
            self._reject_rounded(column, rounded)  # only a spreadsheet writes E+, and it keeps six digits
            whole = (values == np.floor(values)) & ~rounded
            text = replaced(text, whole, from_numpy(values[whole].astype(np.int64)).cast(pa.large_string()))
        spellings = strings(
            [each.encode(errors="replace") for each in self.settings.missing or USUAL_MISSING]
        )
        return replace(cells, text=replaced(text, mask_of(pc.is_in(text, spellings)) & single, ""))

    def names_in(self, column: int) -> Cells:
        """Return `ids`, of which none holds a line end."""
        cells = self.ids(column)
        raw = bytes_of(cells.text).tobytes()
        if b"\n" in raw or b"\r" in raw:
            broken = matches(cells.text, "[\n\r]")
            problem = "has a line end in the name {}: look for a stray quote"
            self.reject(broken, lambda row: problem.format(self.shown(column, row)))
            return replace(cells, text=replaced(cells.text, broken, ""))
        return cells

    def tokens(self, column: int) -> Arrow:
        """Return each name as one token. A list stays its tokens between spaces."""
        cells = self.names_in(column)
        if not cells.lists.any():
            return underscored(cells.text)
        return replaced(cells.text, ~cells.lists, underscored(chosen(cells.text, ~cells.lists)))

    def numbers(self, column: int) -> tuple[Array, Points]:
        """Return a column as float64, with NaN for what is no number, and what its points were taken for."""
        values = self.columns[column]
        if not isinstance(values, Cells) and (
            pa.types.is_integer(values.type) or values.type == pa.float64()
        ):
            return to_numpy(values, np.float64, np.nan), Points()
        text = trimmed(self.spelled(column).text)
        return numbers_in(text), Points.of(text)

    def _reject_rounded(self, column: int, rounded: Array) -> None:
        problem = "has the id {}, a float that may have lost digits: save the column as integers or as text"
        self.reject(rounded, lambda row: problem.format(self.shown(column, row)))
