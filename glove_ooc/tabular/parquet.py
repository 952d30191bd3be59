"""Parquet and Arrow as batches of rows, through pyarrow."""

import functools
import itertools
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from glove_ooc.errors import InputError
from glove_ooc.settings import TextSettings
from glove_ooc.storage.compression import unpacking
from glove_ooc.tabular import rows as table_rows
from glove_ooc.tabular.arrays import (
    arrow_cells,
    check_offsets,
    decodable,
    decoded,
    is_list,
    pyarrow,
)
from glove_ooc.tabular.rows import TableRows, positions_of
from glove_ooc.units import MIB, ceil_div
from glove_ooc.words import Words

ARROW_FILE_MAGIC = b"ARROW1"
_FRAME_MAGIC = (b"\x04\x22\x4d\x18", b"\x28\xb5\x2f\xfd")
_BUFFER_BYTES = MIB // 4  # without one, pyarrow reads a column's whole part of a row group at once
_SAMPLE_ROWS = 16
_MOST_ROWS = 1 << 15
_MOST_TEXT_ROWS = 1024  # the rows of a text column may be far longer than their mean


def parquet_batches(
    file: IO[bytes],
    name: str,
    wanted: Sequence[str] | None,
    settings: TextSettings,
    advance: Callable[[float], None],
) -> Iterator[TableRows]:
    """Batches of a Parquet file, of which only a page for each column is ever in memory.

    `advance` is told which fraction of the rows has been read.
    """
    parquet = pyarrow("parquet")
    with unpacking(name, "Parquet"):
        opened = parquet.ParquetFile(
            file, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        names, metadata = chosen_names(opened.schema_arrow, wanted, name), opened.metadata
        distinct = list(dict.fromkeys(names))

        def batches() -> Iterator[Any]:
            # Long texts that repeat are stored once, so only a sample tells how large a batch becomes.
            samples = itertools.islice(
                opened.iter_batches(_SAMPLE_ROWS, None, distinct, use_threads=False), 1
            )
            done, row_bytes = 0, sum(sample.nbytes for sample in samples) // _SAMPLE_ROWS
            del samples
            for number in range(metadata.num_row_groups):
                rows = _batch_rows(metadata.row_group(number), distinct, row_bytes)
                for batch in opened.iter_batches(rows, [number], distinct, use_threads=False):
                    done += len(batch)
                    advance(done / metadata.num_rows)
                    yield batch

        yield from arrow_batches(batches(), names, name, settings)


def column_chunks(group: Any, names: Sequence[str]) -> list[Any]:
    """The parts of a Parquet row group that hold the named columns."""
    chunks = map(group.column, range(group.num_columns))
    return [c for c in chunks if any(f"{c.path_in_schema}.".startswith(f"{name}.") for name in names)]


def _batch_rows(group: Any, names: Sequence[str], row_bytes: int) -> int:
    chunks = column_chunks(group, names)
    stored = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
    most = _MOST_TEXT_ROWS if any(chunk.physical_type == "BYTE_ARRAY" for chunk in chunks) else _MOST_ROWS
    return max(
        1,
        min(most, table_rows.BATCH_BYTES * int(group.num_rows) // max(1, stored, row_bytes * group.num_rows)),
    )


def ipc_batches(
    file: IO[bytes],
    name: str,
    wanted: Sequence[str] | None,
    settings: TextSettings,
    advance: Callable[[float], None],
) -> Iterator[TableRows]:
    """Batches of an Arrow file or stream. It is mapped, and its pages go back as soon as they are read."""
    with unpacking(name, "Arrow"):
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # it closes with the last array on it
        names, batches = stored_batches(mapped, name, wanted, advance)
        for rows in arrow_batches(_validated(batches, names), names, name, settings):
            yield rows
            if os.name == "posix":
                mapped.madvise(mmap.MADV_DONTNEED)


def _validated(batches: Iterable[Any], names: Sequence[str]) -> Iterator[Any]:
    """The batches in slices, each checked just before its use. pyarrow trusts the offsets in a file."""
    for batch in batches:
        for name in names:
            batch.column(name).validate()
        for start in range(0, len(batch), _MOST_ROWS):
            part = batch.select(list(dict.fromkeys(names))).slice(start, _MOST_ROWS)
            for column in part.columns:
                check_offsets(column)
            yield part


def stored_batches(
    mapped: mmap.mmap, name: str, wanted: Sequence[str] | None, advance: Callable[[float], None]
) -> tuple[list[str], Iterator[Any]]:
    """The names of the wanted columns of an Arrow file or stream, and its record batches of just those."""
    arrow, ipc = pyarrow(), pyarrow("ipc")
    is_file = mapped[: len(ARROW_FILE_MAGIC)] == ARROW_FILE_MAGIC
    open_reader = ipc.open_file if is_file else ipc.open_stream
    schema = open_reader(arrow.py_buffer(mapped)).schema
    names, source = chosen_names(schema, wanted, name), arrow.BufferReader(arrow.py_buffer(mapped))
    # Choosing fields saves decompressing the others, but makes copies of those that could have been mapped.
    fields = sorted(set(map(schema.names.index, names))) if _is_compressed(mapped, is_file) else None
    reader = open_reader(source, options=ipc.IpcReadOptions(included_fields=fields, use_threads=False))

    def batches() -> Iterator[Any]:
        if is_file:
            for number in range(reader.num_record_batches):
                advance((number + 1) / reader.num_record_batches)
                yield reader.get_batch(number)
        else:
            for batch in reader:
                advance(source.tell() / len(mapped))
                yield batch

    return names, batches()


def _is_compressed(mapped: mmap.mmap, is_file: bool) -> bool:
    """Whether the first buffer of an Arrow file or stream is a length and then LZ4 or Zstandard."""
    messages = pyarrow("ipc").MessageReader.open_stream(pyarrow().py_buffer(mapped)[8 * is_file :])
    bodies = (message.body for message in messages if message.body)
    return any(body[8:12].to_pybytes() in _FRAME_MAGIC for body in itertools.islice(bodies, 1))


def chosen_names(schema: Any, wanted: Sequence[str] | None, table: str) -> list[str]:
    """The names of the wanted columns. One that holds neither plain values nor lists of them is refused."""
    names = [schema.names[at] for at in positions_of(wanted, schema.names, table)]
    for name in names:
        kind = schema.field(schema.names.index(name)).type
        if (kind.value_type if is_list(kind) else kind).num_fields:
            raise InputError(
                f"the column {name!r} of {table} holds {kind}, not text, numbers or lists of those"
            )
    return names


def arrow_batches(
    batches: Iterable[Any], names: Sequence[str], table: str, settings: TextSettings
) -> Iterator[TableRows]:
    """The named columns of record batches, which are cut or joined to about `BATCH_BYTES`."""
    done = 0
    for columns in _resized([decodable(batch.column(name)) for name in names] for batch in batches):
        place = functools.partial(_place, table, done)
        listed = [k for k, column in enumerate(columns) if is_list(column.type)]
        yield TableRows(columns, names, place, settings, listed, functools.partial(_checked_cells, table))
        done += len(columns[0])


def _place(table: str, before: int, row: int) -> str:
    return f"{table}, row {before + row + 1}"


def _resized(batches: Iterable[list[Any]]) -> Iterator[list[Any]]:
    held, size = list[list[Any]](), 0
    for batch in batches:
        for part, part_bytes in _parts(batch):
            held.append(part)
            if (size := size + part_bytes) >= table_rows.BATCH_BYTES // 2:
                yield _joined(held)
                held, size = [], 0
    if held:
        yield _joined(held)


def _joined(parts: list[list[Any]]) -> list[Any]:
    return parts[0] if len(parts) == 1 else list(map(pyarrow().concat_arrays, zip(*parts, strict=True)))


def _parts(columns: list[Any]) -> Iterator[tuple[list[Any], int]]:
    """Runs of rows of at most `BATCH_BYTES`, or single rows, with their sizes."""
    rows = len(columns[0])
    if rows <= _MOST_ROWS:
        columns = [decoded(column) if rows <= _MOST_TEXT_ROWS else column for column in columns]
        size = sum(column.nbytes + 8 * rows for column in columns)
        coded = any(pyarrow().types.is_dictionary(column.type) for column in columns)
        if not coded and (size <= 2 * table_rows.BATCH_BYTES or rows == 1):
            yield from [(columns, size)] * bool(rows)
            return
    step = min(_MOST_ROWS, ceil_div(rows, 2))
    for start in range(0, rows, step):
        yield from _parts([column.slice(start, step) for column in columns])


def _checked_cells(table: str, column: Any) -> Words:
    with unpacking(table):
        return arrow_cells(column)
