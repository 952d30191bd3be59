"""JSON Lines: one object on each line.

pyarrow parses a chunk whose fields keep one type each. Any other chunk is parsed a record at a time, so
that each cell's own type decides, and a message can name the line.
"""

import contextlib
import functools
import io
import itertools
import json
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from glove_ooc.native.utf8 import first_bad
from glove_ooc.storage.decoding import bad_byte, from_utf8
from glove_ooc.tabular.arrays import Arrow, pa, pa_json, to_numpy, whole
from glove_ooc.tabular.cells import EXACT
from glove_ooc.tabular.lines import LONG_LINE, TOO_LONG, working_bytes
from glove_ooc.tabular.records import BadRecord, chosen_keys, record_rows
from glove_ooc.tabular.rows import Rows
from glove_ooc.tabular.table import Batch, Table
from glove_ooc.units import MIB
from glove_ooc.words import NEWLINE

_KEYS_WITHIN = 8 * MIB  # a wanted key must occur this early in a file
_TYPED_BY = 20  # the records at a chunk's start that show the types of its fields
_VALUE_BYTES = 100  # what Python takes for one value of a list
_TYPES = {str: "large_string", int: "int64", float: "float64"}


def json_batches(chunks: Iterator[bytes], table: Table) -> Iterator[Batch]:
    held = deque[bytes]()

    def size_of(chunk: bytes) -> int:
        return working_bytes(chunk, table, _VALUE_BYTES * chunk.count(b",") if len(chunk) > 2 * MIB else 0)

    def first_records() -> Iterator[Any]:
        for chunk in chunks:
            size_of(chunk)
            held.append(chunk)
            yield from (record for _, record in _records(chunk, 0, table))
            if sum(map(len, held)) >= _KEYS_WITHIN:
                return

    keys, done = chosen_keys(first_records(), table), 0
    while chunk := held.popleft() if held else next(chunks, b""):
        yield Batch(size_of(chunk), functools.partial(_parse, chunk, done, keys, table))
        done += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == NEWLINE))


def _parse(chunk: bytes, done: int, keys: Sequence[str], table: Table) -> Rows:
    if columns := _typed_columns(chunk, keys, table):
        return table.rows(columns, lambda row: f"line {done + row + 1}", {})
    return record_rows(_records(chunk, done, table), keys, table, "line")


def _typed_columns(chunk: bytes, keys: Sequence[str], table: Table) -> list[Arrow] | None:
    """Parse a chunk with pyarrow, if each line is one object whose fields have the types of the first."""
    raw = np.frombuffer(chunk, np.uint8)
    ends = np.flatnonzero(raw == NEWLINE)
    if raw[0] != ord("{") or (raw[ends[:-1] + 1] != ord("{")).any() or first_bad(chunk) is not None:
        return None
    first = [each for _, each in itertools.islice(_records(chunk, 0, table), _TYPED_BY) if type(each) is dict]
    schema = pa.schema({key: _type_of([record.get(key) for record in first]) for key in keys})
    del first
    with contextlib.suppress(pa.ArrowException):
        parsed = pa_json.read_json(
            pa.py_buffer(chunk),
            pa_json.ReadOptions(use_threads=False, block_size=len(chunk) + 1),
            pa_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        parsed.validate(full=True)  # half a surrogate pair is no text
        columns = [whole(parsed[key]) for key in keys]
        floats = (to_numpy(column, np.float64) for column in columns if column.type == pa.float64())
        if len(parsed) == len(ends) and not any((np.abs(values) >= EXACT).any() for values in floats):
            return columns  # no integer was rounded
    return None


def _type_of(values: list[Any]) -> Any:
    value = next((value for value in values if value not in (None, [])), "")
    if type(value) is list:
        return pa.list_(pa.int64() if type(value[0]) is int else pa.large_string())
    return pa.type_for_alias(_TYPES.get(type(value), "large_string"))


def _records(chunk: bytes, done: int, table: Table) -> Iterator[tuple[int, Any]]:
    """Yield the object or the `BadRecord` on each line, after the line's number."""
    for number, line in enumerate(io.BytesIO(chunk), done + 1):
        try:
            record = msgspec.json.decode(line)
        except (ValueError, RecursionError, msgspec.DecodeError):
            if line.isspace() and not table.wanted.every_row:
                continue
            record = {} if line.isspace() else _loosely(line, table)
        if not isinstance(record, dict | BadRecord):
            record = BadRecord(
                "is not a JSON object, which JSON Lines has on each line (jq -c '.[]' makes them of a list)"
            )
        yield number, record


def _loosely(line: bytes, table: Table) -> Any:
    """Parse what Python's `json` writes and the standard forbids: NaN, and half a surrogate pair."""
    if line == LONG_LINE:
        return BadRecord(TOO_LONG)
    if (at := first_bad(line)) is not None and table.settings.errors != "replace":
        return BadRecord(bad_byte("", line, at, table.settings).lstrip())
    try:
        return json.loads(from_utf8(line[:-1].replace(b"\0", b"\xff")))
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')}, column {error.colno}"
    except (RecursionError, ValueError):
        problem = "it is nested too deeply, or has too long a number"
    return BadRecord(
        f"is not JSON ({problem}): each line must hold one whole object, as jq -c writes them,"
        " and --include picks the files to read"
    )
