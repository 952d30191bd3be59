"""JSON Lines: one object on each line."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from glove_ooc.settings import TextSettings
from glove_ooc.storage.blocks import BLOCK_BYTES, file_of
from glove_ooc.text.characters import BOM
from glove_ooc.text.decoding import bad_byte, first_bad, from_utf8
from glove_ooc.text.tables import table_rows
from glove_ooc.text.tables.mappings import BadRecord, mapping_batches
from glove_ooc.text.tables.table_rows import TableRows
from glove_ooc.units import MIB

_BOM = BOM.encode()


def json_batches(
    blocks: Iterator[bytes], name: str, wanted: Sequence[str] | None, settings: TextSettings
) -> Iterator[TableRows]:
    records = (_record(line, settings) for line in _lines(blocks))
    return mapping_batches(records, name, "line", wanted, settings)


def _lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Lines without their ends. Of one that is too long, only enough to tell."""
    file = io.TextIOWrapper(file_of(blocks), "latin-1")  # for its three kinds of line end
    while line := file.readline(table_rows.MAX_RECORD_BYTES + 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(BLOCK_BYTES)
        record = line.removesuffix("\n").encode("latin-1")
        del line, rest
        yield record


def _record(line: bytes, settings: TextSettings) -> Any:
    """The object on a line, None for a blank line, or a `BadRecord`."""
    if len(line) > table_rows.MAX_RECORD_BYTES:
        return BadRecord(f"is a JSON record of over {table_rows.MAX_RECORD_BYTES // MIB} MiB")
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        if not (line := line.removeprefix(_BOM)).strip():
            return None
        record = _loosely(line, settings)
    if isinstance(record, dict | BadRecord):
        return record
    return BadRecord(
        "is not a JSON object, which JSON Lines has on each line (jq -c '.[]' makes them of a list)"
    )


def _loosely(line: bytes, settings: TextSettings) -> Any:
    """Parse what Python's `json` writes and the standard forbids: NaN, and half a surrogate pair."""
    if (at := first_bad(line)) is not None and settings.errors != "replace":
        return BadRecord(bad_byte("", line, at, settings).lstrip(), advised=True)
    try:
        return json.loads(from_utf8(line.replace(b"\0", b"\xff")))
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')}, column {error.colno}"
    except (RecursionError, ValueError):
        problem = "it is nested too deeply, or has too long a number"
    return BadRecord(f"is not JSON ({problem}): each line must hold one whole object, as jq -c writes them")
