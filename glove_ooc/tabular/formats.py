"""Which kind of table a file is, by its suffix or its first bytes, and the reader for it."""

import functools
import mmap
import os
import re
from collections.abc import Callable, Generator, Sequence
from enum import Enum
from pathlib import Path

from glove_ooc.corpus.decoders import NO_DECODERS, Decoders
from glove_ooc.corpus.decoding import utf8_blocks
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.storage.compression import unpacking
from glove_ooc.storage.inputs import opened_content
from glove_ooc.tabular import parquet
from glove_ooc.tabular.arrays import pyarrow
from glove_ooc.tabular.csv import DelimitedTable
from glove_ooc.tabular.jsonl import json_batches
from glove_ooc.tabular.parquet_pages import largest_pages
from glove_ooc.tabular.rows import TableRows
from glove_ooc.units import MIB

PYARROW_BYTES = 64 * MIB  # the library, from its import to the end of the process
BATCHES_BYTES = 24 * MIB  # a batch on its way to becoming text, with what the allocators keep of earlier ones

_SUFFIX = re.compile(r"\.([a-z]+)(\.(gz|bz2|xz|zst))?$")
_JSON_START = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"')


class TableKind(Enum):
    CSV = "CSV"
    TSV = "TSV"
    JSON = "JSON"
    PARQUET = "Parquet"
    ARROW = "Arrow"

    @property
    def is_binary(self) -> bool:
        return self in (TableKind.PARQUET, TableKind.ARROW)


_BY_SUFFIX = {
    "csv": TableKind.CSV,
    **dict.fromkeys(["tsv", "tab"], TableKind.TSV),
    **dict.fromkeys(["jsonl", "ndjson", "json"], TableKind.JSON),
}


def named_kind(name: str) -> TableKind | None:
    """The kind of text table that a file's suffix names."""
    suffix = _SUFFIX.search(name.lower())
    return _BY_SUFFIX.get(suffix[1]) if suffix else None


def table_kind(content: Content, settings: TextSettings) -> TableKind | None:
    """The kind of table that a file's suffix or first bytes show, if any."""
    head = content.head
    if head.startswith((b"PAR1\x15", b"PARE")) and b"\0" in head:
        return TableKind.PARQUET
    if head.startswith((parquet.ARROW_FILE_MAGIC + b"\0", b"\xff\xff\xff\xff")) and b"\0" in head:
        return TableKind.ARROW
    if settings.json_field:
        return TableKind.JSON
    seems_json = _JSON_START.match(head.decode(settings.encoding, "ignore"))
    return named_kind(content.name) or (TableKind.JSON if seems_json else None)


def table_batches(
    content: Content,
    wanted: Sequence[str] | None,
    settings: TextSettings,
    scratch: Path | None = None,
    warn: Callable[[str], None] = lambda _: None,
    decoders: Decoders = NO_DECODERS,
) -> Generator[TableRows]:
    """The wanted columns of a table, in batches. None stands for all of them."""
    kind, name = table_kind(content, settings), content.name
    if kind and kind.is_binary:
        read = parquet.parquet_batches if kind is TableKind.PARQUET else parquet.ipc_batches
        with content.seekable(scratch) as file:
            advance = functools.partial(_advance, content, os.fstat(file.fileno()).st_size)
            yield from read(file, name, wanted, settings, advance)
        return
    blocks = utf8_blocks(content, settings)
    if kind is TableKind.JSON:
        yield from json_batches(blocks, name, wanted, settings, decoders)
    else:
        preferred = {TableKind.CSV: ",", TableKind.TSV: "\t", None: ""}[kind]
        yield from DelimitedTable(blocks, name, preferred, settings).batches(wanted, warn)


def _advance(content: Content, size: int, fraction: float) -> None:
    content.check()
    if content.plain_path:
        content.position = int(size * fraction)


def reader_bytes(content: Content, wanted: Sequence[str] | None, settings: TextSettings) -> int:
    """What reading a table holds, beside pyarrow itself.

    The unit of Parquet is a page, and that of compressed Arrow a record batch: their writer chose the size.
    """
    kind = table_kind(content, settings)
    if not (kind and kind.is_binary and content.plain_path):
        return BATCHES_BYTES
    arrow = pyarrow()
    with content.seekable(None) as file, unpacking(content.name, kind.value):
        if kind is TableKind.PARQUET:
            return BATCHES_BYTES + largest_pages(file, content.name, wanted)
        mapped, before = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), arrow.total_allocated_bytes()
        _, batches = parquet.stored_batches(mapped, content.name, wanted, lambda _: None)
        unpacked = next((arrow.total_allocated_bytes() - before for _ in batches), 0)
        return BATCHES_BYTES + 3 * int(unpacked)  # the last batch, the next, and its stored bytes


def read_table(path: Path, wanted: Sequence[str] | None, settings: TextSettings) -> Generator[TableRows]:
    """The wanted columns of a table in a file. Each is a name or a number from 1, and None stands for all.

    A CSV or TSV file has a header only if a column is wanted by its name.
    """
    with opened_content(path) as content:
        yield from table_batches(content, wanted, settings)


def table_bytes(path: Path, wanted: Sequence[str] | None = None) -> int:
    """The memory that `read_table` takes, with its library."""
    with opened_content(path) as content:
        kind = table_kind(content, settings := TextSettings())
        return reader_bytes(content, wanted, settings) + PYARROW_BYTES * bool(kind and kind.is_binary)
