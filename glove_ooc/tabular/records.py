"""Records that are mappings, from JSON Lines or from Python, as rows."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glove_ooc.storage.decoding import to_utf8
from glove_ooc.tabular.arrays import strings
from glove_ooc.tabular.cells import LISTS, Cells, is_rounded, value_text
from glove_ooc.tabular.rows import Rows
from glove_ooc.tabular.table import Table, is_number

_CELL_BYTES = 50  # what Python takes to hold one, beside its text
_KNOWN_KEYS = 1000


@dataclass(frozen=True)
class BadRecord:
    problem: str


def chosen_keys(records: Iterable[Any], table: Table) -> list[Any]:
    """Find the wanted keys in a table's first records. A record may lack some, as Spark leaves out nulls."""
    known, columns = dict[Any, None](), table.wanted.columns
    for record in records:
        if isinstance(record, Mapping) and not record.keys() <= known.keys():
            keys = dict.fromkeys(itertools.islice(record, _KNOWN_KEYS))
            known = keys | known if len(keys) > len(known) else known | keys  # the fullest gives the order
            known = dict.fromkeys(itertools.islice(known, 2 * _KNOWN_KEYS))
            if columns and not any(map(is_number, columns)) and not table.lacking(list(map(str, known))):
                break
    names = list(known or dict.fromkeys(columns or ["1"]))  # with no good record, the bad ones are reported
    return [names[at] for at in table.choose(list(map(str, names)))]


def record_rows(
    numbered: Iterator[tuple[int, Any]],
    keys: Sequence[Any],
    table: Table,
    unit: str,
    most_bytes: float = np.inf,
) -> Rows:
    """Take records, each after its number in `unit`s, until they end or their text reaches `most_bytes`."""
    cells, numbers, problems, size = list[bytes](), list[int](), dict[int, str](), 0
    lists, rounded = list[int](), list[int]()  # places in `cells`
    for number, record in numbered:
        if type(record) is not dict and not isinstance(record, Mapping):
            wrong = f"is {'None' if record is None else f'a {type(record).__name__}'}, not a dict"
            problems[len(numbers)], record = record.problem if isinstance(record, BadRecord) else wrong, {}
        for key in keys:
            value = record.get(key)
            try:
                if type(value) is not str:
                    lists += [len(cells)] * isinstance(value, LISTS)
                    rounded += [len(cells)] * (type(value) is not int and is_rounded(value))
                    value = value_text(value)
                cell = to_utf8(value) if table.settings.errors == "replace" else value.encode()
            except TypeError as error:
                cell, problems[len(numbers)] = (
                    b"",
                    f"has {error} in {key!r}, not text, a number or a list of those",
                )
            except UnicodeEncodeError:
                advice = "use --errors replace or --errors skip"
                cell, problems[len(numbers)] = (
                    b"",
                    f"has half a character in {key!r}, such as a cut emoji: {advice}",
                )
            cells.append(cell)
            size += len(cell) + _CELL_BYTES
        numbers.append(number)
        if size >= most_bytes:
            break
    flags, width = np.zeros((2, len(cells)), np.bool_), len(keys)
    flags[0, lists], flags[1, rounded] = True, True
    columns = [Cells(strings(cells[k::width]), *flags[:, k::width]) for k in range(width)]
    return table.rows(columns, lambda row: f"{unit} {numbers[row]}", problems)
