"""Records that are mappings, from JSON Lines or from Python, as batches of rows."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glove_ooc.errors import InputError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.text.decoding import to_utf8
from glove_ooc.text.tables import table_rows
from glove_ooc.text.tables.table_rows import (
    LISTS,
    SKIP_ADVICE,
    SKIPPED,
    TableRows,
    cells_of,
    missing_column,
    value_text,
)

_PATIENCE = 5000  # records that may pass before a wanted key is seen: Spark leaves out those that are null
_CELL_BYTES = 50  # what Python takes to hold one, beside its text
_KNOWN_KEYS = 100


@dataclass(frozen=True)
class BadRecord:
    problem: str
    advised: bool = False  # whether the problem comes with its own advice


def mapping_batches(
    records: Iterable[Any], name: str, unit: str, wanted: Sequence[str] | None, settings: TextSettings
) -> Iterator[TableRows]:
    """Batches of `records`, which messages count in `unit`s. None is a blank line, which is no record."""
    numbered: Iterator[tuple[int, Any]] = (item for item in enumerate(records, 1) if item[1] is not None)
    if wanted is None:
        first = list(itertools.islice(numbered, 1))
        wanted = [key for _, record in first if isinstance(record, Mapping) for key in record] or ["1"]
        numbered = itertools.chain(first, numbered)
    if not settings.json_field:
        numbered = _having(wanted, numbered, name)
    while True:
        cells, numbers, listed, size = list[bytes](), list[int](), set[int](), 0
        for number, record in numbered:
            row = _row(record, wanted, settings, listed)
            if isinstance(row, BadRecord):
                if settings.errors != "skip":
                    advice = (
                        ""
                        if row.advised
                        else f"; {SKIP_ADVICE}"
                        + ", and --include picks the files to read" * (number == 1 and unit == "line")
                    )
                    raise InputError(f"{name}, {unit} {number} {row.problem}{advice}")
                row = [SKIPPED] * len(wanted)
            cells += row
            numbers.append(number)
            size += len(row[0]) if len(row) == 1 else sum(map(len, row))
            if size + _CELL_BYTES * len(cells) >= table_rows.BATCH_BYTES:
                break
        if not numbers:
            return
        columns = [cells_of(cells[k :: len(wanted)]) for k in range(len(wanted))]
        del cells, record, row
        yield TableRows(
            columns, wanted, functools.partial(_place, f"{name}, {unit}", numbers), settings, listed
        )


def _place(prefix: str, numbers: list[int], row: int) -> str:
    return f"{prefix} {numbers[row]}"


def _having(
    wanted: Sequence[str], numbered: Iterator[tuple[int, Any]], name: str
) -> Iterator[tuple[int, Any]]:
    """The same records, or an error if a wanted key is in none of the first of them."""
    unseen, known = list(wanted), dict[str, None]()
    for number, record in itertools.islice(numbered, _PATIENCE):
        if isinstance(record, Mapping):
            unseen = [key for key in unseen if key not in record]
            known |= dict.fromkeys(map(str, itertools.islice(record, max(0, _KNOWN_KEYS - len(known)))))
        yield number, record
        if not unseen:
            break
    if unseen and known:
        raise missing_column(unseen[0], list(known), name)
    yield from numbered


def _row(
    record: Any, wanted: Sequence[str], settings: TextSettings, listed: set[int]
) -> list[bytes] | BadRecord:
    """A record's cells. The columns in which it has a list join `listed`."""
    if type(record) is not dict and not isinstance(record, Mapping):
        return (
            record
            if isinstance(record, BadRecord)
            else BadRecord(f"is a {type(record).__name__}, not a dict")
        )
    row: list[bytes] = []
    for key in wanted:
        value = record.get(key)
        if type(value) is not str:
            if settings.json_field and (bad := _not_a_string(record, key)):
                return bad
            if isinstance(value, LISTS):
                listed.add(len(row))
            try:
                value = value_text(value)
            except TypeError as error:
                return BadRecord(f"has {error} in {key!r}, not text, a number or a list of those")
        try:
            row.append(value.encode())
        except UnicodeEncodeError:
            if settings.errors != "replace":
                advice = "use --errors replace or --errors skip"
                return BadRecord(f"has half a character in {key!r}, such as a cut emoji: {advice}", True)
            row.append(to_utf8(value))
    return row


def _not_a_string(record: Mapping[str, Any], key: str) -> BadRecord | None:
    """`--json-field` takes only a string or null, and wants it in every record."""
    if key not in record:
        names = ", ".join(itertools.islice(record, 10))[:200] or "none"
        return BadRecord(f"has no field {key!r} (it has {printable(names)}): check --json-field")
    if record[key] is not None and record[key] == record[key]:  # pandas has NaN for a null
        return BadRecord(f"has a field {key!r} that is not a string: --column also takes numbers and lists")
    return None
