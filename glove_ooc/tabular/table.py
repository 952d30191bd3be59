"""What a caller wants of a table, and the choice of its columns, which is the same for every format."""

import unicodedata
import urllib.parse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.tabular.arrays import Arrow, pa, string
from glove_ooc.tabular.cells import Cells
from glove_ooc.tabular.rows import Rows
from glove_ooc.units import MIB

BATCH_BYTES = MIB  # of stored rows, roughly
COPIES = 8  # the memory that a byte of a batch takes on its way to becoming tokens

_LISTED_NAMES = 30
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Wanted:
    """What to read of each table."""

    columns: Sequence[str] | None  # names, or numbers from 1; None stands for all
    settings: TextSettings
    every_row: bool = False  # whether blank lines and repeated headers are rows too
    edge_list: bool = False  # whether spaces may separate the fields, and comments stand anywhere
    require: Callable[[int, str], None] = lambda size, purpose: None  # refuses memory beyond the budget
    warn: Callable[[str, str], None] = lambda name, problem: None


@dataclass(frozen=True)
class Batch:
    """Rows that have been cut from a table. Any thread may parse them."""

    nbytes: int  # the memory that they take until they are done with
    parse: Callable[[], Rows]


class Table:
    """One file or frame. Its format's reader calls `choose` with the header, and then `rows`."""

    def __init__(self, name: str, wanted: Wanted) -> None:
        self.name, self.wanted, self.settings = name, wanted, wanted.settings
        self._partitions = partitions_of(name)
        self._constants: dict[int, str] = {}
        self._names: list[str] | None = None

    def lacking(self, names: Sequence[str]) -> list[str]:
        """List the columns that are wanted by name, and that neither `names` nor the folders have."""
        known = {*map(caseless, names), *self._partitions}
        return [
            each for each in self.wanted.columns or () if not is_number(each) and caseless(each) not in known
        ]

    def choose(self, names: Sequence[str], headed: bool = True, advice: str = "") -> list[int]:
        """Return the positions of the wanted columns, less those that the folders' names give.

        A number is a position from 1, unless it is a heading, as in a frame that pandas numbered from 0.
        """
        if self.wanted.columns is None:
            self._names = list(names) if headed else None
            return list(range(len(names)))
        numbers, positions = set(filter(is_number, self.wanted.columns)), []
        for index, column in enumerate(self.wanted.columns):
            found = [at for at, name in enumerate(names) if name == column]
            found = found or [at for at, name in enumerate(names) if caseless(name) == caseless(column)]
            if is_number(column) and 1 <= int(column) <= len(names) and not numbers <= set(names):
                found = [int(column) - 1]
            if self.wanted.edge_list and len(found) == self.wanted.columns.count(column):
                found = [at for at in found if at not in positions][:1] or found  # a self-join's `item,item`
            if len(found) > 1:
                raise InputError(f"{self.name} has {len(found)} columns named {column!r}: rename one")
            if not found and caseless(column) not in self._partitions:
                raise self._no_column(column, names, advice)
            if not found:
                self._constants[index] = self._partitions[caseless(column)]
            positions += found
        if not positions:
            raise self._no_column(self.wanted.columns[0], names, advice)
        return positions

    def _no_column(self, column: str, names: Sequence[str], advice: str) -> InputError:
        listed = [printable(name[:40]) for name in names[:_LISTED_NAMES]] + ["..."] * (
            len(names) > _LISTED_NAMES
        )
        return InputError(
            f"{self.name} has no column {column!r} (it has {', '.join(listed) or 'none'}){advice}"
        )

    def rows(
        self, columns: Sequence[Arrow | Cells], place: Callable[[int], str], problems: Mapping[int, str]
    ) -> Rows:
        """Make rows of the chosen columns. `problems` says what is wrong with the bad records among them."""
        whole = list(columns)
        for index, value in self._constants.items():
            whole.insert(index, pa.repeat(string(value), len(columns[0])))
        rows = Rows(whole, self._names, lambda row: f"{self.name}, {place(row)}", self.settings)
        bad = np.zeros(len(rows), np.bool_)
        bad[list(problems)] = True
        rows.reject(bad, problems.__getitem__)
        return rows


def partitions_of(path: str) -> dict[str, str]:
    """Read the columns that Hive and Spark keep in the names of folders, as in `day=2024-01-31/`."""
    steps = (step.split("=", 1) for step in PurePath(path).parts[:-1] if "=" in step)
    unquote = urllib.parse.unquote
    return {caseless(unquote(key)): "" if value == _HIVE_NULL else unquote(value) for key, value in steps}


def is_number(column: str) -> bool:
    return column.isascii() and column.isdigit()


def caseless(name: str) -> str:
    """Return the form in which a column is found when no name is exactly the one wanted."""
    return unicodedata.normalize("NFC", name.strip().casefold())
