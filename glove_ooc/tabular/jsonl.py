"""JSON Lines: one object on each line."""

import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from glove_ooc.corpus.decoders import Decoders
from glove_ooc.corpus.decoding import bad_byte, first_bad, from_utf8
from glove_ooc.corpus.tokenizers.characters import BOM
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import rows as table_rows
from glove_ooc.tabular.json_fields import field_cells
from glove_ooc.tabular.mappings import BadRecord, MappingTable
from glove_ooc.tabular.rows import TableRows
from glove_ooc.units import MIB
from glove_ooc.words import Words

_BOM = BOM.encode()


def json_batches(
    blocks: Iterator[bytes],
    name: str,
    wanted: Sequence[str] | None,
    settings: TextSettings,
    decoders: Decoders,
) -> Iterator[TableRows]:
    """The wanted fields, in batches.

    Python parses the first batch, which shows the keys and whether they hold lists. After that, `decoders`
    take the fields, and Python sees only the blocks that they give up on.
    """
    table, blocks, done = MappingTable(name, "line", wanted, settings), _whole_lines(blocks), 0

    def records(block: bytes) -> Iterator[tuple[int, Any]]:
        nonlocal done
        for line in block.splitlines():
            done += 1
            if (record := _record(line, settings)) is not None:
                yield done, record

    opening = iter(lambda: None if table.is_known else next(blocks, None), None)
    yield from table.batches(itertools.chain.from_iterable(map(records, opening)))
    for block, columns in decoders.map(functools.partial(_plain_columns, table.wanted, settings), blocks):
        if columns:
            lines = range(done + 1, done + 1 + len(columns[0]))
            done += len(lines)
            yield table.checked_rows(columns, lines)
        else:
            yield from table.batches(records(block))


def _plain_columns(wanted: Sequence[str], settings: TextSettings, block: bytes) -> list[Words] | None:
    if len(block) > table_rows.MAX_RECORD_BYTES:
        return None
    columns = []
    for key in wanted:
        if (cells := field_cells(block, key, strict=bool(settings.json_field))) is None:
            return None
        columns.append(cells)
    return columns


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The same text, cut at line ends. Of a line that is too long, there is only enough to tell."""
    begun, after_cr = bytearray(), False
    for block in filter(None, blocks):
        start, after_cr = after_cr and block.startswith(b"\n"), block.endswith(b"\r")  # a CRLF in two blocks
        newline = block.rfind(b"\n", start)
        stop = max(newline + 1, block.rfind(b"\r", newline + 1) + 1, start)
        if stop > start:
            lines = b"".join([begun, memoryview(block)[start:stop], b"\n" * block.endswith(b"\r", 0, stop)])
            begun = bytearray()
            yield lines
        if len(begun) <= table_rows.MAX_RECORD_BYTES:
            begun += block[stop:]
    if begun:
        yield bytes(begun)


def _record(line: bytes, settings: TextSettings) -> Any:
    """The object on a line, None for a blank line, or a `BadRecord`."""
    if len(line) > table_rows.MAX_RECORD_BYTES:
        return BadRecord(f"is a JSON record of over {table_rows.MAX_RECORD_BYTES // MIB} MiB")
    try:
        record = msgspec.json.decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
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
