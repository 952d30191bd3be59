"""CSV and TSV.

Lines without quotes are split by NumPy, and the others go through the `csv` module, which is strict about
quotes and knows its line. Text is held as Latin-1 meanwhile, so that every byte comes out as it went in.
"""

import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from glove_ooc.corpus.decoding import bad_byte, first_bad
from glove_ooc.corpus.tokenizers.characters import BOM
from glove_ooc.errors import InputError
from glove_ooc.settings import TextSettings
from glove_ooc.storage.buffers import BLOCK_BYTES, file_of
from glove_ooc.tabular import rows as table_rows
from glove_ooc.tabular.dialects import NO_DELIMITER, find_first_row, find_header, seems_headed
from glove_ooc.tabular.rows import (
    SKIP_ADVICE,
    SKIPPED,
    TableRows,
    cells_of,
    is_number,
    positions_of,
)
from glove_ooc.units import MIB
from glove_ooc.words import NEWLINE, Words

_HEADER_LINES = 20  # titles and comments may stand above a header
_BOM = BOM.encode().decode("latin-1")
_LONG_LINE = "\ufffe\n"  # stands for a line that is too long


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
        if (at := first_bad(top := lines[0].encode("latin-1", "replace"))) is not None and b"\0" in top:
            raise InputError(bad_byte(f"{self._name}, line 1", top, at, self._settings))
        if lines[0] == _LONG_LINE:
            raise self._too_long(0)
        named = wanted is not None and not all(map(is_number, wanted))
        with _long_fields():
            if wanted and named:
                start, self._dialect = find_header(lines, wanted, self._preferred, self._name)
            else:
                start, self._dialect = find_first_row(lines, self._preferred)
            if wanted and not named and seems_headed(lines[start:], self._dialect):
                warn("seems to have a header, which is read as a row: give its columns by name")
        names = self._dialect.names
        self._positions = positions_of(
            wanted, names if named else [f"{k + 1}" for k in range(len(names))], self._name
        )
        self._names = [names[at] for at in self._positions] if named else None
        self._header_line = lines[start] if named and len(names) > 1 else None
        self._line, text = self._line + start + named, "".join(lines[start + named :])
        while text := self._with_more(text):
            with _long_fields():
                tidy = _LONG_LINE not in text and not (self._header_line and self._header_line in text)
                rows = (self._unquote if '"' in text else self._split)(text) if tidy else None
                rows, text = (rows, "") if rows else self._parse(text)
            yield rows

    def _next_line(self) -> str:
        line = self._file.readline(table_rows.MAX_RECORD_BYTES + 1)
        if len(line) <= table_rows.MAX_RECORD_BYTES:
            return line if line.endswith("\n") or not line else f"{line}\n"
        while line and not line.endswith("\n"):
            line = self._file.readline(BLOCK_BYTES)
        return _LONG_LINE

    def _with_more(self, text: str) -> str:
        """`text`, and further whole lines. Half a batch is enough, since short rows swell as objects."""
        text += self._file.read(max(1, table_rows.BATCH_BYTES // 2))
        if not text or text.endswith("\n"):
            return text
        rest = self._next_line() or "\n"
        return (text[: text.rfind("\n") + 1] if rest == _LONG_LINE else text) + rest

    def _rows(self, columns: list[Words], starts: Sequence[int], lines: int) -> TableRows:
        """The rows that start at `starts` among the next `lines` lines, which are then done with."""
        first, self._line = self._line, self._line + lines
        return TableRows(
            columns, self._names, lambda k: f"{self._name}, line {first + starts[k]}", self._settings
        )

    def _columns(self, records: list[list[str]]) -> list[Words]:
        return [cells_of([fields[k].encode("latin-1") for fields in records]) for k in self._positions]

    def _split(self, text: str) -> TableRows | None:
        """The rows of lines that have no quotes and all their fields, or else None."""
        width, raw = self._dialect.width, np.frombuffer(bytearray(text, "latin-1"), np.uint8)
        separators = raw == NEWLINE
        rows = int(np.count_nonzero(separators))
        if self._dialect.delimiter != NO_DELIMITER:
            separators |= raw == ord(self._dialect.delimiter)
        ends = np.flatnonzero(separators)
        if len(ends) != rows * width or (raw[ends[width - 1 :: width]] != NEWLINE).any():
            return None
        raw[ends] = NEWLINE
        fields = Words(raw, np.concatenate([[0], ends + 1]))
        columns = [fields.take(np.arange(at, len(ends), width)) for at in self._positions]
        return self._rows(columns, range(rows), rows)

    def _unquote(self, text: str) -> TableRows | None:
        """The rows of lines that each hold one whole record of CSV, or else None."""
        if not self._dialect.quoting:
            return None
        try:
            records = list(self._reader(io.StringIO(text)))
        except csv.Error:
            return None
        if len(records) != text.count("\n") or set(map(len, records)) != {self._dialect.width}:
            return None
        return self._rows(self._columns(records), range(len(records)), len(records))

    def _reader(self, lines: Iterable[str]) -> Any:
        dialect = self._dialect
        return csv.reader(lines, delimiter=dialect.delimiter, strict=True, skipinitialspace=dialect.quoting)

    def _parse(self, text: str) -> tuple[TableRows, str]:
        """The rows that start in `text`, and any lines that were read beyond the last of them."""
        lines = list(io.StringIO(text))
        records, starts, at, total = [], [], 0, len(lines)
        width, header = self._dialect.width, self._header_line
        while at < total:
            line, start = lines[at].removeprefix(_BOM), at
            fields, at = self._record(lines, at)
            if len(fields) != width or line == header:
                if fields and (line == header or line.isspace()):  # joined files repeat their header
                    continue
                fields = self._mended(fields, line, start)
            records.append(fields)
            starts.append(start)
        return self._rows(self._columns(records), starts, at), "".join(lines[at:])

    def _record(self, lines: list[str], start: int) -> tuple[list[str], int]:
        """The fields of the record at a line, and the line after it. A record that is bad has none."""
        line, dialect = lines[start], self._dialect
        if line == _LONG_LINE:
            return [], start + 1
        plain = line[:-1].split(dialect.delimiter)
        if '"' not in line:
            return plain, start + 1
        reader = self._reader(self._lines_from(lines, start))
        try:
            fields = next(reader)
        except csv.Error:
            return [] if dialect.quoting else plain, start + 1
        stop, width = start + reader.line_num, dialect.width
        if dialect.quoting:
            return fields, stop if len(fields) >= width else start + 1
        # A writer of TSV quotes only a field that holds a quote, a tab or a line end. Other quotes are text.
        if all(each.count("\t") + 1 == width for each in lines[start:stop]):
            if stop == start + 1 and len(fields) == width:
                plain = [
                    new if '"' in new or not new else old for old, new in zip(plain, fields, strict=True)
                ]
            return plain, start + 1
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
        width = self._dialect.width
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
