"""CSV and TSV, parsed by pyarrow a batch at a time.

pyarrow takes any quoting without a word, and knows no line numbers. So a kernel first walks over the
*regular* records, which have the right number of fields and standard quotes. Each other record is rewritten
as a regular one, or noted as bad.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.instructions import match64, trailing_zeros
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.storage.compression import unpacking
from glove_ooc.storage.decoding import bad_byte
from glove_ooc.tabular import table as tables
from glove_ooc.tabular.arrays import lengths_of, pa, pa_csv, pc, strings, whole
from glove_ooc.tabular.cells import joined, trimmed
from glove_ooc.tabular.dialects import (
    STAND_IN,
    Dialect,
    find_dialect,
    is_numeral,
    prepared,
    separator_of,
    split_record,
)
from glove_ooc.tabular.lines import LONG_LINE, MAX_RECORD_BYTES, TOO_LONG, working_bytes
from glove_ooc.tabular.rows import Rows
from glove_ooc.tabular.table import Batch, Table
from glove_ooc.units import KIB
from glove_ooc.words import NEWLINE

_SAMPLE_BYTES = 256 * KIB
_QUOTE, _SPACE = b'" '
_IRREGULAR = -1
# Which quoted fields are regular: all, those that hold no delimiter or line end, or none.
_ALL_QUOTED, _SIMPLY_QUOTED, _NONE_QUOTED = range(3)
_QUOTED_FIELD = re.compile(rb'(?<![^\t\n])"(?:[^"]++|"")*+(?:"(?=[\t\n])|\Z)')
_BAD_QUOTE = 'has a quoted field that does not end at a delimiter: a quote inside one is written ""'
_NAME_ADVICE = (
    ": name one, or give a number from 1 if there is no header;"
    " --delimiter says what separates the fields, and --include picks the files to read"
)


def csv_batches(chunks: Iterator[bytes], table: Table, usual: str) -> Iterator[Batch]:
    """Read a table from chunks of whole lines. `usual` is the delimiter that its suffix names, if any."""
    text = b""
    while len(text) < _SAMPLE_BYTES and (chunk := next(chunks, b"")):
        text += chunk
    if text.startswith(LONG_LINE):
        raise InputError(f"{table.name}, line 1 {TOO_LONG}")
    if (at := text.find(0, 0, text.find(b"\n"))) >= 0:
        raise InputError(bad_byte(f"{table.name}, line 1", text, at, table.settings))
    working_bytes(text, table)
    if dialect := find_dialect(text[: text.find(b"\n", _SAMPLE_BYTES) + 1] or text, table, usual):
        prepare = functools.partial(prepared, delimiter=dialect.delimiter, comments=table.wanted.edge_list)
        records = _Records(prepare(text).split(b"\n", dialect.skip)[-1], map(prepare, chunks), dialect, table)
        del text
        yield from iter(records.batch, None)


class _Records:
    """Cuts the text below a header into batches of regular records."""

    def __init__(self, text: bytes, chunks: Iterator[bytes], dialect: Dialect, table: Table) -> None:
        self._text, self._chunks, self._dialect, self._table = text, chunks, dialect, table
        self._separator, self._width = separator_of(dialect.delimiter), len(dialect.names)
        names = dialect.names if dialect.header else [f"{k + 1}" for k in range(self._width)]
        self._positions = table.choose(names, bool(dialect.header), _NAME_ADVICE)
        # Files that were joined repeat their header, unless it could be a row.
        like_a_row = self._width < 2 or all(is_numeral(name.encode()) for name in names)
        self._dropped = b"" if table.wanted.every_row or like_a_row else dialect.header
        self._line, self._quoting = dialect.skip + 1, _ALL_QUOTED
        self._strays: bool | None = None  # whether the text in hand has stray quotes, once that is asked
        if dialect.may_be_raw:
            self._quoting = _NONE_QUOTED if _has_stray_quotes(text[:_SAMPLE_BYTES]) else _SIMPLY_QUOTED

    def batch(self) -> Batch | None:
        while self._text or self._read_on():
            parts, lines, problems = self._cut()
            if len(lines):
                text = b"".join(parts)
                parse = functools.partial(self._parse, text, lines, problems)
                return Batch(working_bytes(text, self._table, 64 * len(lines)), parse)
        return None

    def _read_on(self) -> bool:
        self._text += (more := next(self._chunks, b""))
        return bool(more)

    def _cut(self) -> tuple[list[bytes], Array, dict[int, str]]:
        """Take the records of a batch. Returns their text, their line numbers and their faults."""
        parts, problems, at, rows = list[bytes](), dict[int, str](), 0, 0
        stop = min(len(self._text), 2 * tables.BATCH_BYTES)
        lines, dropped = np.empty(stop, np.int64), np.frombuffer(self._dropped, np.uint8)
        rules = self._separator[0], self._width, self._quoting, dropped
        while at < stop:
            start, raw = at, np.frombuffer(self._text, np.uint8)
            at, rows, self._line = _walk_regular(raw, at, stop, *rules, lines, rows, self._line)
            parts.append(self._text[start:at])
            if at >= stop:
                break
            record, end = self._irregular(at)
            if record is not None:
                if isinstance(record, str):
                    problems[rows], record = record, []
                quoted = (b'"%s"' % field.replace(b'"', b'""') for field in record[: self._width])
                parts.append(self._separator.join([*quoted, *[b'""'] * (self._width - len(record))]) + b"\n")
                lines[rows], rows = self._line, rows + 1
            at, self._line = end, self._line + self._text.count(b"\n", at, end)
        self._text, self._strays = self._text[at:], None
        return parts, lines[:rows].copy(), problems

    def _irregular(self, at: int) -> tuple[list[bytes] | str | None, int]:
        """Return the fields of the record at `at`, or its fault, or None if it is no row; and its end."""
        line = self._text[at : self._text.index(b"\n", at) + 1]
        if line == LONG_LINE:
            return TOO_LONG, at + len(line)
        if self._dropped and self._text.startswith(self._dropped, at):
            return None, at + len(self._dropped)
        if line.isspace():
            return [] if self._table.wanted.every_row else None, at + len(line)
        fields, end = self._split(at, b'""')
        if self._dialect.may_be_raw:
            record, end = self._in_raw_tsv(fields, line, at, end)
        elif not self._fits(fields) and self._fits((escaped := self._split(at, b'\\"'))[0]):
            record, end = escaped  # as Spark writes a quote
        elif not fields and self._separator == b"\t":
            record, end = line[:-1].split(b"\t"), at + len(line)
        else:
            record, end = fields or _BAD_QUOTE, end if len(fields) >= self._width else at + len(line)
        if isinstance(record, str) or self._fits(record):
            return record, end
        problem = f"has {len(record)} fields where the first row has {self._width}"
        return f"{problem}: check its delimiters and quotes", end

    def _split(self, at: int, quote: bytes) -> tuple[list[bytes], int]:
        while True:
            fields, end = split_record(self._text, at, self._separator, self._width + 64, quote)
            if end <= len(self._text) or end - at > MAX_RECORD_BYTES or not self._read_on():
                return fields, end

    def _fits(self, fields: Sequence[bytes]) -> bool:
        """Check the number of fields. A delimiter at the end of a line, or of the header, adds none."""
        names = self._dialect.names if self._dialect.header else ["?"] * self._width
        return bool(fields) and not any(fields[self._width :]) and not any(names[len(fields) :])

    def _in_raw_tsv(
        self, fields: list[bytes], line: bytes, at: int, end: int
    ) -> tuple[list[bytes] | str, int]:
        """Tell quoting from quotes that are text. A writer quotes only a field that needs it."""
        raw, line_end = line[:-1].split(b"\t"), at + len(line)
        if len(fields) != self._width:
            return raw, line_end
        rows = [each.split(b"\t") for each in self._text[at : end - 1].split(b"\n")]
        if any(len(row) != self._width for row in rows):
            return fields, end
        if len(rows) == 1 and self._quoting != _NONE_QUOTED:
            return fields, end
        if len(rows) == 1:
            return [
                new if re.search(b'"|^$', new) else old for old, new in zip(raw, fields, strict=True)
            ], end
        shapes = {tuple(map(is_numeral, row)) for row in rows}  # each of its lines could be a row
        if self._strays is None:
            self._strays = self._quoting == _NONE_QUOTED or _has_stray_quotes(self._text)
        if self._strays or (len(shapes) == 1 and any(*shapes)):
            return raw, line_end
        if len(shapes) > 1 or self._width == 1 or any(b'"' in field for field in fields):
            return fields, end
        return f"starts {len(rows)} lines that could be one quoted cell or as many rows: save it as CSV", end

    def _parse(self, text: bytes, lines: Array, problems: Mapping[int, str]) -> Rows:
        names = list(map(str, range(self._width)))
        wanted = {names[at]: pa.large_string() for at in self._positions}
        with unpacking(self._table.name):
            parsed = pa_csv.read_csv(
                pa.py_buffer(text),
                pa_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                pa_csv.ParseOptions(delimiter=self._separator.decode(), newlines_in_values=True),
                pa_csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
            )
        columns = [whole(parsed[names[at]]) for at in self._positions]
        if len(self._dialect.delimiter.encode()) > 1 and b'"' in text:
            columns = [pc.replace_substring(each, STAND_IN, self._dialect.delimiter) for each in columns]
        return self._table.rows(columns, lambda row: f"line {lines[row]}", problems)


def _has_stray_quotes(text: bytes) -> bool:
    """Check TSV for a quote that no writer which quotes fields would leave."""
    return b'"' in _QUOTED_FIELD.sub(b"", text[: text.rfind(b"\n") + 1])


@kernel
def _walk_regular(
    text: Array,
    start: int,
    stop: int,
    separator: int,
    width: int,
    quoting: int,
    dropped: Array,
    lines: Array,
    rows: int,
    line: int,
) -> tuple[int, int, int]:
    """Note the line of each regular record from `start` to `stop`. Returns `start`, `rows` and `line` anew.

    The text ends in a newline, so only a scan inside quotes must mind its end.
    """
    while start < stop and text[start] != NEWLINE:
        at, spanned = start, 1
        for field in range(width):
            if text[at] == _QUOTE:
                at, inner_lines = _after_quoted(text, at, separator, quoting)
                spanned += inner_lines
            else:
                at = _after_plain(text, at, separator, quoting)
            if at == _IRREGULAR or text[at] != (separator if field < width - 1 else NEWLINE):
                return start, rows, line
            at += 1
        if at - start == len(dropped) and _starts_with(text, start, dropped):
            break
        lines[rows] = line
        start, rows, line = at, rows + 1, line + spanned
    return start, rows, line


@inline
def _after_quoted(text: Array, at: int, separator: int, quoting: int) -> tuple[int, int]:
    """Return the end of a quoted field, and how many line ends it holds."""
    first, lines = at, 0
    while text[at] == _QUOTE:  # a doubled quote closes the field, and opens it again
        at = _next(text, at + 1, _QUOTE)
        while at < len(text) and text[at] == NEWLINE:
            at, lines = _next(text, at + 1, _QUOTE), lines + 1
        if at == len(text):
            return _IRREGULAR, 0
        at += 1
    regular = quoting == _ALL_QUOTED or (quoting == _SIMPLY_QUOTED and _next(text, first, separator) == at)
    return at if regular else _IRREGULAR, lines


@inline
def _after_plain(text: Array, at: int, separator: int, quoting: int) -> int:
    while text[at] == _SPACE and separator != _SPACE and quoting == _ALL_QUOTED:
        at += 1
    return _IRREGULAR if text[at] == _QUOTE else _next(text, at, separator)


@inline
def _next(text: Array, at: int, byte: int) -> int:
    """Return the place of the next newline or `byte`, or else the end."""
    while at + 64 <= len(text):
        found = match64(text, at, np.uint8(byte)) | match64(text, at, NEWLINE)
        if found:
            return at + signed(trailing_zeros(found))
        at += 64
    while at < len(text) and text[at] != byte and text[at] != NEWLINE:
        at += 1
    return at


@inline
def _starts_with(text: Array, start: int, prefix: Array) -> bool:
    same = True
    for k in range(len(prefix)):
        same &= text[start + k] == prefix[k]
    return same


def list_batches(chunks: Iterator[bytes], table: Table, delimiter: str) -> Iterator[Batch]:
    """Read lines that each list any number of names, as one column of lists."""
    done = 0
    for chunk in chunks:
        text = prepared(chunk, delimiter)
        size = working_bytes(text, table, 64 * text.count(separator_of(delimiter)))
        yield Batch(size, functools.partial(_parse_lists, text, done, table, delimiter))
        done += text.count(b"\n")


def _parse_lists(text: bytes, done: int, table: Table, delimiter: str) -> Rows:
    separator, lines = separator_of(delimiter), text.split(b"\n")[:-1]
    records = [
        split_record(line + b"\n", 0, separator)[0] if b'"' in line else line.split(separator)
        for line in lines
    ]
    problems = {
        row: TOO_LONG if lines[row] == LONG_LINE[:-1] else _BAD_QUOTE
        for row, each in enumerate(records)
        if not each
    }
    lengths = np.fromiter(map(len, records), np.int64, len(records))
    flat, owners = strings([name for each in records for name in each]), np.arange(len(lines)).repeat(lengths)
    flat = pc.replace_substring(flat, STAND_IN, delimiter) if separator == STAND_IN else flat
    names = table.rows([flat], lambda k: f"line {done + owners[k] + 1}", {})
    cells = joined(tokens := names.tokens(0), lengths, np.zeros(len(flat), np.bool_))
    rows = table.rows([cells], lambda row: f"line {done + row + 1}", problems)
    rows.bad[owners[names.bad]] = True
    emptied = (lengths_of(tokens) == 0) & (lengths_of(trimmed(flat)) > 0)
    rows.missing_names = int(np.count_nonzero(emptied & ~names.bad))
    return rows
