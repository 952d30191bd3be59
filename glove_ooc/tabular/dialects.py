"""The one look at a delimited file: its delimiter, its header, and what stands above that."""

import functools
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from glove_ooc.errors import InputError
from glove_ooc.tabular.table import Table, is_number

DELIMITERS = "\t;|,"  # a comma is the likeliest to be part of the text
SPACES = " "  # as a delimiter, any run of spaces and tabs
STAND_IN = b"\x1f"  # takes the place of a delimiter of several bytes

_ONE_COLUMN = STAND_IN.decode()
_SAMPLE_RECORDS = 20  # titles and comments may stand above a header
_MOST_FIELDS = 100_000
_EXCEL_HINT = re.compile(rb"sep=.$")
_FIRST_COMMENTS = re.compile(rb"(?:(?:[#%]+(?: .*)?)?\n)*")
_PAIR_OR_COMMENT = re.compile(rb"^[#%]+ (?!\S+[:=]\s)\S+\s[\d.]+$", re.MULTILINE)  # but not `# Rows: 2`
_NUMBER = re.compile(rb"\s*[-+]?(\d+([.,]\d*)*|\.\d+)([eE][-+]?\d+)?\s*")
_BAD_NUMBER = re.compile(r"[\W\d]*|nan|n/?a|\\N|null|none|#\w.*[!?]|#n/a|.* \d+", re.IGNORECASE)  # no heading
_DELIMITING_COMMA = re.compile(rb"(?<!\d),(?! )|,(?![\d ])")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: list[str]  # of the columns, which are empty without a header
    skip: int  # the lines before the first row
    header: bytes = b""  # as it is written, if there is one
    may_be_raw: bool = False  # whether its quotes could be only text, as they are in much TSV


@dataclass(frozen=True)
class _Record:
    fields: list[bytes]
    text: bytes
    line: int  # from 0

    @property
    def names(self) -> list[str]:
        return [field.decode(errors="replace").strip() for field in self.fields]

    @property
    def filled(self) -> int:
        return sum(bool(field.strip()) for field in self.fields)


def separator_of(delimiter: str) -> bytes:
    """Return the one byte that separates fields once the text is `prepared`."""
    return delimiter.encode() if len(delimiter.encode()) == 1 else STAND_IN


def prepared(text: bytes, delimiter: str, comments: bool = False) -> bytes:
    """Give whole lines a delimiter of one byte, and make any `comments` blank."""
    if comments and (b"#" in text or b"%" in text):
        text = _comment_pattern(delimiter).sub(b"", text)
    if delimiter == SPACES:
        text = re.sub(b"  +", b" ", text.replace(b"\t", b" "))
        return text.removeprefix(b" ").replace(b"\n ", b"\n").replace(b" \n", b"\n")
    return text.replace(delimiter.encode(), STAND_IN) if separator_of(delimiter) == STAND_IN else text


@functools.cache
def _comment_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Match the lines that start as comments do, but for a pair with its count, such as `% fat,milk,12`."""
    mark = re.escape(delimiter.encode())
    pair = rb" \S+\s" if delimiter == SPACES else rb" .*%s.+%s" % (mark, mark)
    return re.compile(rb"^[#%%]+(?!%s[\d.]+$)( .*)?$" % pair, re.MULTILINE)


def _sample(text: bytes, delimiter: str, comments: bool) -> list[_Record]:
    """List a file's first records. Between spaces, a line such as `% 12 34` is a comment only at the top."""
    if comments and delimiter == SPACES and (first := _FIRST_COMMENTS.match(text)):
        text = b"\n" * first[0].count(b"\n") + text[first.end() :]
    return list(_records(prepared(text, delimiter, comments), separator_of(delimiter)))


@functools.cache
def _field_pattern(separator: bytes, quote: bytes) -> re.Pattern[bytes]:
    pattern = rb'(?: *+"((?:@|[^"])*+)(?:" *?|\Z)|(?! *")([^#\n]*+))([#\n]|\Z)'
    return re.compile(pattern.replace(b"@", re.escape(quote)).replace(b"#", re.escape(separator)))


def split_record(
    text: bytes, at: int, separator: bytes, most: int = _MOST_FIELDS, quote: bytes = b'""'
) -> tuple[list[bytes], int]:
    """Split the record at `at`, in whose quoted fields a quote is written as `quote`. Returns its end too.

    It has no fields if it has over `most` or is quoted wrongly. If a quote is open, it ends beyond `text`.
    """
    fields, pattern = list[bytes](), _field_pattern(separator, quote)
    while len(fields) < most and (match := pattern.match(text, at)):
        if not match[3]:
            return [], len(text) + 1
        fields.append(match[2] if match[1] is None else match[1].replace(quote, b'"'))
        at = match.end()
        if match[3] == b"\n":
            return fields, at
    return [], at


def split_line(line: bytes, separator: bytes) -> list[bytes]:
    """Split one line. A quotation mark that does not enclose a field is a letter."""
    quoted, more, rest = line[(last := line.rfind(b'"') + 1) :].partition(separator)
    fields = split_record(line[:last] + quoted + b"\n", 0, separator)[0] if last else []
    return [*fields, *rest.split(separator) * bool(more)] if fields else line.split(separator)


def is_numeral(field: bytes) -> bool:
    return bool(_NUMBER.fullmatch(field))


def _records(text: bytes, separator: bytes) -> Iterator[_Record]:
    """Yield the first records that are not blank."""
    at = line = found = 0
    while at < len(text) and found < _SAMPLE_RECORDS:
        fields, end = split_record(text, at, separator)
        tabs = {each.count(b"\t") for each in text[at:end].splitlines()} if fields else set()
        if not fields or (
            separator == b"\t" and text.count(b"\n", at, end) > 1 and len(tabs - {0}) == len(tabs) == 1
        ):
            end = text.index(b"\n", at) + 1
            fields = text[at : end - 1].split(separator, _MOST_FIELDS)
        record = _Record(fields, text[at:end], line)
        if record.filled and not _EXCEL_HINT.match(record.text):
            found += 1
            yield record
        at, line = end, line + record.text.count(b"\n")


def find_dialect(text: bytes, table: Table, usual: str) -> Dialect | None:
    """Look at a file's first lines. `usual` is the delimiter that its suffix names, if any."""
    wanted = table.wanted
    named = [column for column in wanted.columns or () if not is_number(column)]
    tried = [*dict.fromkeys(usual + DELIMITERS), *[SPACES] * (wanted.edge_list or len(named) > 1)]
    single = "\t" if usual == "\t" else _ONE_COLUMN
    samples = {
        each: _sample(text, each, wanted.edge_list)
        for each in ([table.settings.delimiter] if table.settings.delimiter else [*tried, single])
    }
    if not (samples := {each: records for each, records in samples.items() if records}):
        return None
    if named:
        delimiter, start = _find_names(samples, table, single)
        return _dialect(delimiter, samples[delimiter][start:], headed=True)
    delimiter = _find_delimiter(samples, table, usual, single)
    records, width = samples[delimiter], _width(samples[delimiter])
    while records[0].text.startswith(b"#") and len(records[0].fields) != width:
        records = records[1:]
    if _is_numbered(records, table):
        return _dialect(delimiter, records, headed=True)
    if wanted.columns is None:
        starts = [
            start
            for start, record in enumerate(records)
            if _stands_first(records, start)
            and len(record.fields) >= width - 1
            and _is_header(records[start:])
        ]
        if starts:  # a row of groups of columns may stand above their names
            texts = (start for start in starts if not any(map(is_numeral, records[start].fields)))
            return _dialect(delimiter, records[max(texts, default=starts[0]) :], headed=True)
    elif _heads_numbers(records):
        wanted.warn(table.name, "seems to have a header, which is read as a row: give its columns by name")
    if delimiter == SPACES and wanted.edge_list and width == 3:
        _refuse_doubtful_comment(text, records[0], table)
    dialect = _dialect(delimiter, records, headed=False)
    if wanted.every_row:  # the empty rows at its start count too
        above = enumerate(text.split(b"\n", dialect.skip)[:-1], 1)
        return replace(
            dialect, skip=max((k for k, line in above if line.startswith((b"#", b"sep="))), default=0)
        )
    return dialect


def _refuse_doubtful_comment(text: bytes, first: _Record, table: Table) -> None:
    """Refuse a line such as `# of 120` above pairs of words, where sorting would also put a pair."""
    above = b"\n".join(text.split(b"\n", first.line)[:-1])
    if not all(map(is_numeral, first.fields[:2])) and (line := _PAIR_OR_COMMENT.search(above)):
        raise InputError(
            f"{table.name} starts with {line[0].decode(errors='replace')[:60]!r}: remove that line if it is a"
            " comment, and if it is a pair put its first name in quotes"
        )


def _width(records: Sequence[_Record]) -> int:
    return statistics.mode(len(record.fields) for record in reversed(records))


def _stands_first(records: Sequence[_Record], start: int) -> bool:
    """Check that only comments and titles stand above a record. Titles have fewer fields."""
    width = len(records[start].fields)
    return all(above.text.startswith(b"#") or above.filled < width for above in records[:start])


def _find_names(samples: dict[str, list[_Record]], table: Table, single: str) -> tuple[str, int]:
    """Find the delimiter and the first record that lack the fewest of the wanted names."""
    ways = [
        (
            len(table.lacking(record.names)),
            delimiter == SPACES,
            record.line,
            len(record.fields) < 2,
            rank,
            delimiter,
            start,
        )
        for rank, (delimiter, records) in enumerate(samples.items())
        for start, record in enumerate(records)
        if _stands_first(records, start)
        and (len(record.fields) > 1 or delimiter == single or len(samples) == 1)
    ]
    return min(ways)[-2:] if ways else (next(iter(samples)), 0)


def _find_delimiter(samples: dict[str, list[_Record]], table: Table, usual: str, single: str) -> str:
    """Find the delimiter that gives the most records the same number of fields, above one."""
    agreeing = {
        delimiter: sum(len(record.fields) == _width(records) for record in records)
        for delimiter, records in samples.items()
        if _width(records) > 1 or (len(records[0].fields) > 1 and delimiter == usual)
    }
    if not (agreeing := {each: n for each, n in agreeing.items() if each != SPACES} or agreeing):
        return single if single in samples else next(iter(samples))
    best = [delimiter for delimiter, n in agreeing.items() if n == max(agreeing.values())]
    if (
        "," in best
        and {";", "\t"} & {*best}
        and not any(_DELIMITING_COMMA.search(r.text) for r in samples[","])
    ):
        best.remove(",")  # those are decimal commas, or belong to sentences
    if usual == "\t" and usual in agreeing:
        return usual
    if len(best) > 1 and best[0] not in (usual, "\t"):
        raise InputError(
            f"{table.name} splits evenly at both {best[0]!r} and {best[1]!r}: give its --delimiter"
        )
    return best[0]


def _is_numbered(records: Sequence[_Record], table: Table) -> bool:
    """Check for the header `0,1,2` that pandas gives columns without names, and that could be a row."""
    names, columns = records[0].names, table.wanted.columns
    numbers = names[not names[0] :]  # its index has no heading
    if numbers != list(map(str, range(len(numbers)))):
        return False
    below = zip(*(record.fields for record in records[1:]), strict=False)
    if numbers != names or any(not any(map(is_numeral, cells)) for cells in below) or "0" in (columns or ()):
        return True
    if likely := set(columns) <= set(numbers) if columns else len(numbers) > 2:
        table.wanted.warn(table.name, f"starts with {','.join(numbers[:3])}, which is taken for a header")
    return likely


def _heads_numbers(records: Sequence[_Record]) -> bool:
    """Check whether the first record has a heading above a column of numbers."""
    below = zip(*(record.fields for record in records[1:]), strict=False)
    numeric = (any(cells) and all(map(is_numeral, filter(None, cells))) for cells in below)
    return any(
        numbers and _is_heading(name) for name, numbers in zip(records[0].names, numeric, strict=False)
    )


def _is_heading(name: str) -> bool:
    return not _BAD_NUMBER.fullmatch(name) and not is_numeral(name.encode())


def _is_header(records: Sequence[_Record]) -> bool:
    """Check for the header of a table whose last column, from the third on, should hold numbers."""
    names = "\n".join(records[0].names).rstrip("\n").split("\n")  # a delimiter may end each line
    return _is_heading(names[-1]) if len(names) > 2 else len(names) == 2 and _heads_numbers(records)


def _dialect(delimiter: str, records: Sequence[_Record], headed: bool) -> Dialect:
    first, separator = records[0], separator_of(delimiter)
    names = first.names if headed else [""] * len(first.fields)
    all_quoted = all(re.fullmatch(rb'(".*")?', field) for field in first.text[:-1].split(separator))
    if headed and all_quoted and {len(record.fields) for record in records[1:]} == {len(names) + 1}:
        names = ["", *names] if all(record.fields[-1] for record in records[1:]) else names  # R's row names
    skip, header = (first.line + first.text.count(b"\n"), first.text) if headed else (first.line, b"")
    return Dialect(delimiter, names, skip, header, delimiter == "\t" and not all_quoted)
