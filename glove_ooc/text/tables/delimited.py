"""CSV and TSV.

Lines without quotes are split by NumPy, and the others go through the `csv` module, which is strict about
quotes and knows its line. Text is held as Latin-1 meanwhile, so that every byte comes out as it went in.
"""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.settings import TextSettings
from glove_ooc.storage.blocks import BLOCK_BYTES, file_of
from glove_ooc.text.characters import BOM
from glove_ooc.text.decoding import bad_byte, first_bad
from glove_ooc.text.tables import table_rows
from glove_ooc.text.tables.table_rows import (
    SKIP_ADVICE,
    SKIPPED,
    TableRows,
    caseless,
    cells_of,
    is_number,
    missing_column,
    positions_of,
)
from glove_ooc.text.words import NEWLINE, Words
from glove_ooc.units import MIB

DELIMITERS = "\t;|,"  # a comma is the likeliest to be part of the text
_NO_DELIMITER = "\uffff"  # for a table of one column: Latin-1 lacks it
_HEADER_LINES = 20  # titles and comments may stand above a header
_BOM = BOM.encode().decode("latin-1")
_LONG_LINE = "\ufffe\n"  # stands for a line that is too long
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    first_row: list[str]
    quoting: bool  # whether every field that starts with a quote is quoted; in a TSV it may be only text

    @staticmethod
    def of(line: str, delimiter: str) -> "_Dialect":
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        all_quoted = all(re.fullmatch('(".*")?', field) for field in line.rstrip("\n").split(delimiter))
        return _Dialect(delimiter, fields, delimiter != "\t" or all_quoted)

    @property
    def names(self) -> list[str]:
        return [field.encode("latin-1").decode(errors="replace").strip() for field in self.first_row]


class DelimitedTable:
    """A CSV or TSV file, from blocks of UTF-8. `preferred` is the delimiter that its suffix names, if any."""

    def __init__(self, blocks: Iterator[bytes], name: str, preferred: str, settings: TextSettings) -> None:
        self._file = io.TextIOWrapper(file_of(blocks), "latin-1")  # for its three kinds of line end
        self._name, self._preferred, self._settings = name, preferred, settings
        self._line = 1  # the number of the first line that is not yet parsed

    def batches(self, wanted: Sequence[str] | None, warn: Callable[[str], None]) -> Iterator[TableRows]:
        """The wanted columns. If none has a name, the first row is taken for data."""
        lines = list(itertools.islice(iter(self._next_line, ""), _HEADER_LINES))
        lines[:1] = [line.removeprefix(_BOM) for line in lines[:1]]
        if not any(line.strip() for line in lines):
            return
        named = wanted is not None and not all(map(is_number, wanted))
        with _long_fields():
            start, self._dialect = self._header(lines, wanted or []) if named else self._first_row(lines)
            if wanted is not None and not named and self._seems_headed(lines[start:]):
                warn(f"{self._name} seems to have a header, which is read as a row: give its columns by name")
        names = self._dialect.names
        self._positions = positions_of(
            wanted, names if named else [f"{k + 1}" for k in range(len(names))], self._name
        )
        self._names = [names[at] for at in self._positions] if named else None
        self._header_line = lines[start] if named and len(names) > 1 else None
        self._line, text = self._line + start + named, "".join(lines[start + named :])
        while text := self._with_more(text):
            with _long_fields():
                rows, text = (split, "") if (split := self._split(text)) else self._parse(text)
            yield rows

    def _next_line(self) -> str:
        line = self._file.readline(table_rows.MAX_RECORD_BYTES + 1)
        if len(line) <= table_rows.MAX_RECORD_BYTES:
            return line if line.endswith("\n") or not line else f"{line}\n"
        while line and not line.endswith("\n"):
            line = self._file.readline(BLOCK_BYTES)
        return _LONG_LINE

    def _with_more(self, text: str) -> str:
        """`text`, and about a batch of whole lines."""
        text += self._file.read(table_rows.BATCH_BYTES)
        if not text or text.endswith("\n"):
            return text
        rest = self._next_line() or "\n"
        return (text[: text.rfind("\n") + 1] if rest == _LONG_LINE else text) + rest

    def _dialects(self, line: str) -> list[_Dialect]:
        """The ways to split a line into several fields, the likeliest first; or else into one."""
        if (at := first_bad(raw := line.encode("latin-1", "replace"))) is not None and not raw[at]:
            raise InputError(bad_byte(self._name, raw, at, self._settings))
        split = [_Dialect.of(line, delimiter) for delimiter in dict.fromkeys(self._preferred + DELIMITERS)]
        single = _Dialect.of(line, self._preferred if self._preferred == "\t" else _NO_DELIMITER)
        return [dialect for dialect in split if len(dialect.first_row) > 1] or [single]

    def _header(self, lines: list[str], wanted: Sequence[str]) -> tuple[int, _Dialect]:
        """The first line that has the wanted names, with the dialect in which it has them."""

        def lacking(dialect: _Dialect) -> list[str]:
            names = set(map(caseless, dialect.names))
            return [column for column in wanted if not is_number(column) and caseless(column) not in names]

        ways = [
            (k, dialect)
            for k, line in enumerate(lines)
            if line.strip() and line != _LONG_LINE
            for dialect in self._dialects(line)
            # Further down, a name alone on its line is more likely to be a word of some text.
            if len(dialect.first_row) > 1 or not any(map(str.strip, lines[:k]))
        ]
        for start, dialect in ways:
            if not lacking(dialect):
                return start, dialect
        if not ways:
            raise self._too_long(0)
        nearest = min((dialect for _, dialect in ways), key=lambda dialect: len(lacking(dialect)))
        advice = (
            ": name one, or give a number from 1 if there is no header; --include picks the files to read"
        )
        raise missing_column(lacking(nearest)[0], nearest.names, self._name, advice)

    def _first_row(self, lines: list[str]) -> tuple[int, _Dialect]:
        """The first line that is not blank, with the delimiter that gives most lines as many fields."""
        start = next(k for k, line in enumerate(lines) if line.strip())
        if lines[start] == _LONG_LINE:
            raise self._too_long(start)

        def agreeing(dialect: _Dialect) -> int:
            widths = (len(_Dialect.of(line, dialect.delimiter).first_row) for line in lines[start:])
            return sum(width == len(dialect.first_row) for width in widths)

        dialects = self._dialects(lines[start])
        return start, dialects[0] if dialects[0].delimiter == "\t" == self._preferred else max(
            dialects, key=agreeing
        )

    def _seems_headed(self, lines: list[str]) -> bool:
        """Whether the first row has text above a column of numbers."""
        rows = [_Dialect.of(line, self._dialect.delimiter).first_row for line in lines[:4]]
        numeric = ([bool(_NUMBER.fullmatch(cell)) for cell in cells] for cells in zip(*rows, strict=False))
        return any(not first and rest and all(rest) for first, *rest in numeric)

    def _rows(self, columns: list[Words], lines: Sequence[int]) -> TableRows:
        first = self._line
        return TableRows(
            columns, self._names, lambda k: f"{self._name}, line {first + lines[k]}", self._settings
        )

    def _split(self, text: str) -> TableRows | None:
        """The rows of lines that have no quotes and all their fields, or else None."""
        if '"' in text or _LONG_LINE in text or (self._header_line and self._header_line in text):
            return None
        width, raw = len(self._dialect.first_row), np.frombuffer(bytearray(text, "latin-1"), np.uint8)
        separators = raw == NEWLINE
        rows = int(np.count_nonzero(separators))
        if self._dialect.delimiter != _NO_DELIMITER:
            separators |= raw == ord(self._dialect.delimiter)
        ends = np.flatnonzero(separators)
        if len(ends) != rows * width or (raw[ends[width - 1 :: width]] != NEWLINE).any():
            return None
        raw[ends] = NEWLINE
        fields = Words(raw, np.concatenate([[0], ends + 1]))
        split = self._rows(
            [fields.take(np.arange(at, len(ends), width)) for at in self._positions], range(rows)
        )
        self._line += rows
        return split

    def _parse(self, text: str) -> tuple[TableRows, str]:
        """The rows that start in `text`, and any lines that were read beyond the last of them."""
        lines = list(io.StringIO(text))
        records, starts, at, total = [], [], 0, len(lines)
        width, header = len(self._dialect.first_row), self._header_line
        while at < total:
            line, start = lines[at], at
            fields, at = self._record(lines, at)
            if len(fields) != width or line == header:
                if fields and (line == header or line.isspace()):  # joined files repeat their header
                    continue
                fields = self._mended(fields, line, start)
            records.append(fields)
            starts.append(start)
        columns = [cells_of(fields[k].encode("latin-1") for fields in records) for k in self._positions]
        rows = self._rows(columns, starts)
        self._line += at
        return rows, "".join(lines[at:])

    def _record(self, lines: list[str], start: int) -> tuple[list[str], int]:
        """The fields of the record at a line, and the line after it. A record that is bad has none."""
        line, dialect = lines[start], self._dialect
        if line == _LONG_LINE:
            return [], start + 1
        plain = line[:-1].split(dialect.delimiter)
        if '"' not in line:
            return plain, start + 1
        reader = csv.reader(
            self._lines_from(lines, start),
            delimiter=dialect.delimiter,
            strict=True,
            skipinitialspace=dialect.quoting,
        )
        try:
            fields = next(reader)
        except csv.Error:
            return [] if dialect.quoting else plain, start + 1
        stop, width = start + reader.line_num, len(dialect.first_row)
        if dialect.quoting:
            return fields, stop if len(fields) >= width else start + 1
        # A writer of TSV quotes only a field that holds a quote, a tab or a line end. Other quotes are text.
        if all(each.count("\t") + 1 == width for each in lines[start:stop]):
            needed = stop == start + 1 and len(fields) == width
            return [
                new if '"' in new or not new else old for old, new in zip(plain, fields, strict=True)
            ] if needed else plain, start + 1
        return (fields, stop) if len(fields) == width else (plain, start + 1)

    def _lines_from(self, lines: list[str], start: int) -> Iterator[str]:
        """The lines from `start` on, for as long as a record can be. Those that are read join `lines`."""
        size = 0
        for at in itertools.count(start):
            if at == len(lines):
                lines += filter(None, [self._next_line()])
            if at == len(lines) or lines[at] == _LONG_LINE or size > table_rows.MAX_RECORD_BYTES:
                return
            size += len(lines[at])
            yield lines[at]

    def _mended(self, fields: list[str], line: str, at: int) -> list[str]:
        """The fields for a record that has too few or too many, or an error."""
        width = len(self._dialect.first_row)
        if len(fields) > width and not any(fields[width:]):
            return fields
        if self._settings.errors == "skip":
            return [SKIPPED.decode()] * width
        if line == _LONG_LINE:
            raise self._too_long(at)
        problem = (
            f"has {len(fields)} fields where the first row has {width}: check its delimiters and quotes"
            if fields
            else 'has a quoted field that does not end at a delimiter: a quote inside one is written ""'
        )
        raise InputError(f"{self._name}, line {self._line + at} {problem}; {SKIP_ADVICE}")

    def _too_long(self, at: int) -> InputError:
        size = table_rows.MAX_RECORD_BYTES // MIB
        return InputError(
            f"{self._name}, line {self._line + at} is a record of over {size} MiB: {SKIP_ADVICE}"
        )


@contextlib.contextmanager
def _long_fields() -> Iterator[None]:
    """Lift the `csv` module's limit on a field, which belongs to the whole process, for a while."""
    earlier = csv.field_size_limit(2 * table_rows.MAX_RECORD_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(earlier)
