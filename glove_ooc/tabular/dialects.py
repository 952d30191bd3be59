"""The delimiter and the header of a CSV or TSV file, from its first lines, which are held as Latin-1."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from glove_ooc.tabular.rows import caseless, is_number, missing_column

NO_DELIMITER = "\uffff"  # for a table of one column: Latin-1 lacks it
_DELIMITERS = "\t;|,"  # a comma is the likeliest to be part of the text
_EXCEL_HINT = re.compile(r"sep=.$")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    first_row: list[str]
    quoting: bool  # whether every field that starts with a quote is quoted; in a TSV it may be only text

    @staticmethod
    def of(line: str, delimiter: str) -> "Dialect":
        all_quoted = all(re.fullmatch('(".*")?', field) for field in line.rstrip("\n").split(delimiter))
        quoting = delimiter != "\t" or all_quoted
        fields, plain = _fields(line, delimiter), line.rstrip("\n").split(delimiter)
        return Dialect(delimiter, fields if quoting or len(fields) == len(plain) else plain, quoting)

    @property
    def width(self) -> int:
        return len(self.first_row)

    @property
    def names(self) -> list[str]:
        return [
            field.encode("latin-1", "replace").decode(errors="replace").strip() for field in self.first_row
        ]


def find_header(
    lines: Sequence[str], wanted: Sequence[str], preferred: str, table: str
) -> tuple[int, Dialect]:
    """The first line that has the wanted names, with the dialect in which it has them.

    Only comments and titles may stand above it, and those have fewer fields.
    """

    def lacking(dialect: Dialect) -> list[str]:
        names = set(map(caseless, dialect.names))
        return [column for column in wanted if not is_number(column) and caseless(column) not in names]

    def is_title(line: str, dialect: Dialect) -> bool:
        return (
            line.startswith("#") or sum(map(bool, _fields(line.strip(), dialect.delimiter))) < dialect.width
        )

    ways = [
        (start, dialect)
        for start, line in enumerate(lines)
        if line.strip()
        for dialect in _dialects(line, preferred)
        if all(is_title(above, dialect) for above in lines[:start])
    ]
    start, dialect = min(ways, key=lambda way: len(lacking(way[1])))
    if lacking(dialect):
        advice = (
            ": name one, or give a number from 1 if there is no header; --include picks the files to read"
        )
        raise missing_column(lacking(dialect)[0], dialect.names, table, advice)
    return start, dialect


def find_first_row(lines: Sequence[str], preferred: str) -> tuple[int, Dialect]:
    """The first line that is a row, with the delimiter that gives the most lines as many fields."""
    start = next((k for k, line in enumerate(lines) if line.strip() and not _EXCEL_HINT.match(line)), 0)

    def agreeing(dialect: Dialect) -> int:
        return sum(Dialect.of(line, dialect.delimiter).width == dialect.width for line in lines[start:])

    return start, max(_dialects(lines[start], preferred), key=agreeing)


def seems_headed(lines: Sequence[str], dialect: Dialect) -> bool:
    """Whether the first row has text above a column of numbers."""
    rows = [_fields(line, dialect.delimiter) for line in lines[:4]]
    numeric = ([bool(_NUMBER.fullmatch(cell)) for cell in cells] for cells in zip(*rows, strict=False))
    return any(not first and rest and all(rest) for first, *rest in numeric)


def _dialects(line: str, preferred: str) -> list[Dialect]:
    """The ways to split a line into several fields, the likeliest first; or else into one.

    `preferred` is the delimiter that the file's suffix names, if any. A spreadsheet's .csv may have another.
    """
    if preferred == "\t" and "\t" in line:
        return [Dialect.of(line, "\t")]
    split = [Dialect.of(line, delimiter) for delimiter in dict.fromkeys(preferred + _DELIMITERS)]
    single = Dialect.of(line, "\t" if preferred == "\t" else NO_DELIMITER)
    return [dialect for dialect in split if dialect.width > 1] or [single]


def _fields(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
