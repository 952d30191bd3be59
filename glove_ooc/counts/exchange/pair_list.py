"""Reading a table of pairs: rows of a name, a name and perhaps a count, as SQL or Spark writes them."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import file_identity
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import MAX_TOKEN_BYTES, PairTableSettings, TextSettings
from glove_ooc.storage.checked_json import digest
from glove_ooc.tabular import TableRows, read_table, table_bytes
from glove_ooc.tabular.formats import named_kind
from glove_ooc.tabular.rows import SKIP_ADVICE, each_cell
from glove_ooc.words import Words

_SHAPE = "a table of pairs has a name, a name and perhaps a count"
_SAMPLE_ROWS = 20
_COUNT_TITLE = re.compile(r"n|cnt|counts?|count\(.*\)|weight|freq(uency)?", re.IGNORECASE)
_BAD_COUNT = re.compile(r"[\W\d]*|nan|n/?a|null|none|#\w.*|.* \d+", re.IGNORECASE)  # and so no title


class NamedPairs(NamedTuple):
    """Some rows of the table, less those that are skipped."""

    names: Words  # two for each row
    values: Array  # float64
    skipped: int


def is_pair_table(path: Path, listed: bool) -> bool:
    """Whether a file to import is a table, and not a matrix. `listed` is whether it has a word list."""
    suffix = path.suffix.lower()
    if path.is_dir() or named_kind(path.name) or suffix in (".parquet", ".arrow", ".feather"):
        return True
    return not listed and suffix not in (".npz", ".bin")


class PairTable:
    """A file of pairs, or a folder of such files. Making it checks the first rows of each."""

    def __init__(self, path: Path, settings: PairTableSettings, report: Reporter) -> None:
        self.path, self.settings = path, settings
        self._text = TextSettings(encoding=settings.encoding, errors=settings.errors)
        # Spark leaves _SUCCESS and hidden checksums beside its parts.
        parts = sorted(p for p in path.iterdir() if p.name[0] not in "._") if path.is_dir() else [path]
        self.identity = f"{digest(' '.join(map(file_identity, parts)).encode()):016x}"
        self.size = sum(part.stat().st_size for part in parts)
        self.doubtful: list[str] = []  # a first row that was taken for data, but may be a header
        self.doubtful_rows = 0  # the files that start with it
        self._columns = {part: columns for part in parts if (columns := self._columns_of(part))}
        if not self._columns:
            raise InputError(f"{path} has no rows")
        if len({len(columns) for columns in self._columns.values()}) > 1:
            raise InputError(f"some files of {path} have a column of counts, and some have none")
        self.nbytes = max(table_bytes(part, columns) for part, columns in self._columns.items())
        first = next(iter(self._columns.values()))
        counted = f"their counts in {first[2]}" if len(first) == 3 else "1 for each row"
        report.say(f"reading pairs from the columns {first[0]} and {first[1]}, with {counted}")

    def _columns_of(self, part: Path) -> Sequence[str]:
        """The names or numbers of a file's columns. An empty file has none."""
        with contextlib.closing(read_table(part, self.settings.columns, self._text)) as batches:
            if (rows := next(filter(len, batches), None)) is None:
                return ()
            if self.settings.columns:
                return self.settings.columns
            columns = [rows.cells(k) for k in range(len(rows.columns))]
        while not rows.names and len(columns) > 2 and len(columns[-1].text) == len(rows):
            columns.pop()  # it comes from a delimiter at the end of each line
        sample = [[cell.strip() for cell in each_cell(column.slice(0, _SAMPLE_ROWS))] for column in columns]
        first = list(rows.names or (cells[0].decode() for cells in sample))
        if len(first) == 1:
            raise InputError(
                f"{part} has one column: {_SHAPE}, with commas, semicolons or tabs between them;"
                " if other lines stand above its header, name the columns with --columns"
            )
        headed = bool(rows.names) or _has_header(sample, part)
        count_for_name = headed and any(map(_COUNT_TITLE.fullmatch, first[:2]))
        if len(first) > 3 or count_for_name or not first[0]:
            shown = ", ".join(map(repr, first[:_SAMPLE_ROWS]))
            raise InputError(f"{part} has the columns {shown}: {_SHAPE}, so pick those with --columns")
        if headed:
            return first
        if len(first) == 2 and all(math.isnan(_number(cells[0])) for cells in sample):
            self.doubtful = self.doubtful or first
            self.doubtful_rows += first == self.doubtful
        return [str(k + 1) for k in range(len(first))]

    def batches(self) -> Iterator[TableRows]:
        for part, columns in self._columns.items():
            yield from read_table(part, columns, self._text)

    def pairs(self, rows: TableRows) -> NamedPairs:
        """A row without a name, such as SQL's NULL, is skipped. Any other fault is refused."""
        if rows.listed:
            raise InputError(f"{rows.place(0)} holds a list: {_SHAPE}")
        names, size = Words.join([rows.tokens(0), rows.tokens(1)]), len(rows)
        lengths = (np.diff(names.offsets) - 1).reshape(2, size)
        named = (names.text[names.offsets[:-1]].reshape(2, size) > 0).all(axis=0) & (lengths > 0).all(axis=0)
        cells = each_cell(rows.cells(2)) if len(rows.columns) == 3 else []
        values = np.fromiter(map(_number, cells), np.float64, size) if cells else np.ones(size)
        long, counted = lengths.max(axis=0) > MAX_TOKEN_BYTES, np.isfinite(values) & (values >= 0)
        for row in np.flatnonzero(named & (long | ~counted))[: self.settings.errors == "strict"].tolist():
            fault = (
                f"a name can have at most {MAX_TOKEN_BYTES:,} bytes"
                if long[row]
                else f"the count {cells[row][:40].decode(errors='replace')!r} is not a number of 0 or more,"
                " such as 1200 or 0.5; --columns says where the names and the count are"
            )
            raise InputError(f"{rows.place(row)}: {fault}; {SKIP_ADVICE}")
        good = named & counted & ~long
        kept = np.flatnonzero(good & (values > 0))
        both = np.stack([kept, size + kept], axis=1).ravel()
        return NamedPairs(names.take(both), values[kept], size - int(good.sum()))


def _has_header(sample: list[list[bytes]], part: Path) -> bool:
    """Whether the first row has a title where a count belongs, or else text above ids that are numbers."""
    if len(sample) > 2:
        top = sample[-1][0]
        return math.isnan(_number(top)) and not _BAD_COUNT.fullmatch(top.decode())
    for cells in sample:
        texts = [row for row, cell in enumerate(cells) if cell and math.isnan(_number(cell))]
        ids = [row for row, cell in enumerate(cells) if cell and row not in texts]
        if texts and ids and texts[-1] < ids[0]:
            if texts[-1]:
                raise InputError(
                    f"{part} has rows of text above its numbers: give --columns the names in its header,"
                    " or 1,2 if it has none"
                )
            return True
    return False


def _number(cell: bytes) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
