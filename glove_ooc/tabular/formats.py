"""Which kind of table a file is, by its first bytes or its suffix, and the reader for it."""

import functools
import os
import re
from collections.abc import Generator
from enum import Enum
from pathlib import Path

from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.storage.decoding import utf8_blocks
from glove_ooc.storage.inputs import opened_content
from glove_ooc.tabular import arrow
from glove_ooc.tabular.csv import csv_batches, list_batches
from glove_ooc.tabular.jsonl import json_batches
from glove_ooc.tabular.lines import line_chunks
from glove_ooc.tabular.parquet import parquet_batches
from glove_ooc.tabular.rows import Rows
from glove_ooc.tabular.table import Batch, Table, Wanted

_SUFFIX = re.compile(r"\.([a-z]+)(\.(gz|bz2|xz|zst))?$")
_JSON_START = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"')
# What Spark, Hadoop and Hugging Face keep beside a table's parts. A folder such as _day=1 is a partition.
_SIDE_FILE = re.compile(
    r"(^|/)(_[^/=]*(/|$)|(dataset_dict|dataset_infos?|state)\.json$|cache-[0-9a-f]{16}\w*\.arrow$|README(\.md)?$)"
)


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
_USUAL_DELIMITERS = {TableKind.CSV: ",", TableKind.TSV: "\t", None: ""}


def named_kind(name: str) -> TableKind | None:
    """Return the kind of text table that a file's suffix names."""
    suffix = _SUFFIX.search(name.lower())
    return _BY_SUFFIX.get(suffix[1]) if suffix else None


def table_kind(content: Content, settings: TextSettings) -> TableKind | None:
    """Return the kind of table that a file's first bytes or suffix show, if any."""
    prefix = content.prefix
    if prefix.startswith((b"PAR1\x15", b"PARE")) and b"\0" in prefix:
        return TableKind.PARQUET
    if prefix.startswith((arrow.FILE_MAGIC + b"\0", b"\xff\xff\xff\xff")) and b"\0" in prefix:
        return TableKind.ARROW
    seems_json = _JSON_START.match(prefix.decode(settings.encoding, "ignore"))
    return named_kind(content.name) or (TableKind.JSON if seems_json else None)


def is_side_file(path: str) -> bool:
    """Check whether a path below a folder of tables is no part of them."""
    return bool(_SIDE_FILE.search(path))


def table_batches(content: Content, wanted: Wanted, scratch: Path | None = None) -> Generator[Batch]:
    """Cut a table into batches. With a delimiter and no column wanted, each line is a list of names."""
    settings, table = wanted.settings, Table(content.name, wanted)
    kind = table_kind(content, settings)
    if kind and kind.is_binary:
        read = parquet_batches if kind is TableKind.PARQUET else arrow.ipc_batches
        with content.seekable(scratch) as file:
            yield from read(
                file, table, functools.partial(_advance, content, os.fstat(file.fileno()).st_size)
            )
        return
    chunks = line_chunks(utf8_blocks(content, settings))
    if settings.delimiter and wanted.columns is not None and not wanted.columns:
        yield from list_batches(chunks, table, settings.delimiter)
    elif kind is TableKind.JSON:
        yield from json_batches(chunks, table)
    else:
        yield from csv_batches(chunks, table, _USUAL_DELIMITERS[kind])


def _advance(content: Content, size: int, fraction: float) -> None:
    content.check()
    if content.plain_path:
        content.position = int(size * fraction)


def read_table(path: Path, wanted: Wanted) -> Generator[Rows]:
    """Read the table in a file, on the calling thread."""
    with opened_content(path) as content:
        yield from (batch.parse() for batch in table_batches(content, wanted))
