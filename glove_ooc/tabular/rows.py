"""A batch of a table's rows, whatever the table's format, and the choice of its columns."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glove_ooc.corpus.decoding import bad_byte, first_bad, from_utf8, to_utf8
from glove_ooc.corpus.tokenizers.characters import BOM
from glove_ooc.errors import InputError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.units import MIB
from glove_ooc.words import NEWLINE, Words

BATCH_BYTES = MIB  # of the stored rows, roughly
MAX_RECORD_BYTES = 16 * MIB
SKIPPED = b"\0"  # stands for a bad record under errors="skip", as it does for a bad line
SKIP_ADVICE = "--errors skip drops such records"
LISTS = (list, tuple, set, frozenset, np.ndarray)

_SPACE = 32
_INNER_SPACE = re.compile(rf"[^\S\n]|{BOM}")
_LISTED_NAMES = 30


@dataclass(frozen=True)
class TableRows:
    """Some rows of the wanted columns.

    A column's text is a `Words`, with a word for each cell. Unlike a word, a cell may hold line ends.
    """

    columns: Sequence[Any]  # each is `Words` or an Arrow array
    names: Sequence[str] | None  # None if the table was read without a header
    place: Callable[[int], str]  # names a row of this batch for messages
    settings: TextSettings
    listed: Collection[int] = ()  # the columns that hold lists
    text_of: Callable[[Any], Words] = lambda column: column
    checked: bool = False  # whether the cells are known to have no bad bytes

    def __len__(self) -> int:
        return len(self.columns[0])

    def cells(self, column: int) -> Words:
        """A column's cells as written. A null is empty, and a list is its tokens between spaces.

        Bad bytes are refused, left for the tokeniser to replace, or make their cell `SKIPPED`.
        """
        cells = self.text_of(self.columns[column])
        if self.checked or self.settings.errors == "replace":
            return cells
        if (at := first_bad(text := cells.text.tobytes())) is None:
            return cells
        if self.settings.errors == "skip":
            return cells_of(cell if first_bad(cell) is None else SKIPPED for cell in each_cell(cells))
        row = int(cells.offsets.searchsorted(at, "right")) - 1
        raise InputError(bad_byte(self.place(row), text, at, self.settings))

    def tokens(self, column: int) -> Words:
        """A column's cells, each as one token or as nothing. A list stays a list."""
        return (on_one_line if column in self.listed else as_tokens)(self.cells(column))


def cells_of(cells: Iterable[bytes]) -> Words:
    listed = [*cells, b""]
    offsets = np.zeros(len(listed), np.int64)
    np.cumsum(np.fromiter(map(len, listed), np.int64, len(listed) - 1) + 1, out=offsets[1:])
    return Words(np.frombuffer(bytearray(b"\n").join(listed), np.uint8), offsets)


def each_cell(cells: Words) -> list[bytes]:
    text, offsets = cells.text.tobytes(), cells.offsets.tolist()
    return [text[start : stop - 1] for start, stop in itertools.pairwise(offsets)]


def on_one_line(cells: Words) -> Words:
    """The cells, with spaces for the line ends inside them."""
    text = np.where((cells.text == NEWLINE) | (cells.text == ord("\r")), np.uint8(_SPACE), cells.text)
    text[cells.offsets[1:] - 1] = NEWLINE
    return Words(text, cells.offsets)


def underscored(text: str) -> str:
    """A name as one token: ` whole milk` becomes `whole_milk`, since no vector file can keep the space."""
    return "_".join(text.replace(BOM, "").split())


def as_tokens(cells: Words) -> Words:
    """`underscored` for each cell. Most columns need nothing, which one look at all their text tells."""
    if np.count_nonzero(cells.text <= _SPACE) == len(cells) and (
        cells.text.max(initial=0) < 0x80 or not _INNER_SPACE.search(str(cells.text.data, "utf-8", "replace"))
    ):
        return cells
    return cells_of(to_utf8(underscored(from_utf8(cell))) for cell in each_cell(cells))


def value_text(value: Any) -> str:
    """A value of Python or JSON as a cell's text. It raises TypeError for one that is no text, id or list."""
    if isinstance(value, str):
        return value
    if isinstance(value, LISTS):
        texts = [token if type(token) is str else _scalar_text(token) for token in value]
        texts = sorted(texts) if isinstance(value, set | frozenset) else texts
        joined = " ".join(texts)
        plain = joined.count(" ") < len(texts) and joined.isprintable()  # other spaces are not printable
        return joined if plain else " ".join(map(underscored, texts))
    return _scalar_text(value)


def _scalar_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):
        return from_utf8(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):  # pandas makes floats of the integers beside a null
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise TypeError(f"a nested {type(value).__name__}")
    return str(value)


def is_number(column: str) -> bool:
    return column.isascii() and column.isdigit()


def positions_of(wanted: Sequence[str] | None, names: Sequence[str], table: str) -> list[int]:
    """Where the wanted columns are among `names`. Each is a name, or else a number from 1."""
    if wanted is None:
        return list(range(len(names)))
    positions = []
    for column in wanted:
        found = [at for at, name in enumerate(names) if name == column]
        found = found or [at for at, name in enumerate(names) if caseless(name) == caseless(column)]
        if len(found) > 1:
            raise InputError(f"{table} has {len(found)} columns named {column!r}: rename one")
        if not found and not (is_number(column) and 1 <= int(column) <= len(names)):
            raise missing_column(column, names, table)
        positions.append(found[0] if found else int(column) - 1)
    return positions


def caseless(name: str) -> str:
    """The form in which a column is found when no name is exactly the one wanted."""
    return unicodedata.normalize("NFC", name.casefold())


def missing_column(column: str, names: Sequence[str], table: str, advice: str = "") -> InputError:
    listed = [printable(name[:40]) for name in names[:_LISTED_NAMES]] + ["..."] * (len(names) > _LISTED_NAMES)
    return InputError(f"{table} has no column {column!r} (it has {', '.join(listed) or 'none'}){advice}")
