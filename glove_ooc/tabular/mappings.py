"""Records that are mappings, from JSON Lines or from Python, as batches of rows."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glove_ooc.corpus.decoding import to_utf8
from glove_ooc.errors import InputError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import rows as table_rows
from glove_ooc.tabular.rows import (
    LISTS,
    SKIP_ADVICE,
    SKIPPED,
    TableRows,
    cells_of,
    missing_column,
    value_text,
)
from glove_ooc.words import Words

_PATIENCE = 5000  # records that may pass before a wanted key is seen: Spark leaves out those that are null
_CELL_BYTES = 50  # what Python takes to hold one, beside its text
_KNOWN_KEYS = 100


@dataclass(frozen=True)
class BadRecord:
    problem: str
    advised: bool = False  # whether the problem comes with its own advice


class MappingTable:
    """Makes rows of the records of one table, which messages count in `unit`s.

    If `wanted` is None, the keys of the first record are wanted.
    """

    def __init__(self, name: str, unit: str, wanted: Sequence[str] | None, settings: TextSettings) -> None:
        self._name, self._unit, self._settings = name, unit, settings
        self.wanted = wanted or ()
        self._keys_seen, self._batch_made = bool(settings.json_field), False

    @property
    def is_known(self) -> bool:
        """Whether a batch has been made, and all the wanted keys have been looked for."""
        return self._keys_seen and self._batch_made

    def batches(self, numbered: Iterator[tuple[int, Any]]) -> Iterator[TableRows]:
        """Batches of further records, each of which comes after its number."""
        if not self.wanted:
            first = list(itertools.islice(numbered, 1))
            keys = [key for _, record in first if isinstance(record, Mapping) for key in record]
            self.wanted, numbered = keys or ["1"], itertools.chain(first, numbered)
        if not self._keys_seen:
            numbered = self._having_keys(numbered)
        while rows := self._batch(numbered):
            self._batch_made = True
            yield rows

    def checked_rows(self, columns: Sequence[Words], numbers: Sequence[int]) -> TableRows:
        """The rows of cells that are known to hold good text."""
        place = functools.partial(self._place, numbers)
        return TableRows(columns, self.wanted, place, self._settings, checked=True)

    def _batch(self, numbered: Iterator[tuple[int, Any]]) -> TableRows | None:
        wanted, settings = self.wanted, self._settings
        cells, numbers, listed, size = list[bytes](), list[int](), set[int](), 0
        for number, record in numbered:
            row = _row(record, wanted, settings, listed)
            if isinstance(row, BadRecord):
                if settings.errors != "skip":
                    raise self._refusal(number, row)
                row = [SKIPPED] * len(wanted)
            cells += row
            numbers.append(number)
            size += len(row[0]) if len(row) == 1 else sum(map(len, row))
            if size + _CELL_BYTES * len(cells) >= table_rows.BATCH_BYTES:
                break
        if not numbers:
            return None
        columns = [cells_of(cells[k :: len(wanted)]) for k in range(len(wanted))]
        return TableRows(columns, wanted, functools.partial(self._place, numbers), settings, listed)

    def _place(self, numbers: Sequence[int], row: int) -> str:
        return f"{self._name}, {self._unit} {numbers[row]}"

    def _refusal(self, number: int, bad: BadRecord) -> InputError:
        advice = f"; {SKIP_ADVICE}"
        if number == 1 and self._unit == "line":
            advice += ", and --include picks the files to read"
        return InputError(f"{self._place([number], 0)} {bad.problem}{'' if bad.advised else advice}")

    def _having_keys(self, numbered: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        """The same records, or an error if a wanted key is in none of the first of them."""
        unseen, known = list(self.wanted), dict[str, None]()
        for number, record in itertools.islice(numbered, _PATIENCE):
            if isinstance(record, Mapping):
                unseen = [key for key in unseen if key not in record]
                known |= dict.fromkeys(map(str, itertools.islice(record, max(0, _KNOWN_KEYS - len(known)))))
            yield number, record
            if not unseen:
                break
        if unseen and known:
            raise missing_column(unseen[0], list(known), self._name)
        self._keys_seen = True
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
