"""Parquet and Arrow, through pyarrow.

Arrays are made from buffers here, since pyarrow imports pandas as soon as it converts a Python value.
"""

import functools
import itertools
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.extras import require_extra
from glove_ooc.settings import TextSettings
from glove_ooc.storage.compression import unpacking
from glove_ooc.text.tables import table_rows
from glove_ooc.text.tables.table_rows import TableRows, as_tokens, positions_of
from glove_ooc.text.words import NEWLINE, Words
from glove_ooc.units import MIB, ceil_div

ARROW_FILE_MAGIC = b"ARROW1"
_FRAME_MAGIC = (b"\x04\x22\x4d\x18", b"\x28\xb5\x2f\xfd")
_BUFFER_BYTES = MIB // 4  # without one, pyarrow reads a column's whole part of a row group at once
_SAMPLE_ROWS = 16
_MOST_ROWS = 1 << 15
_MOST_TEXT_ROWS = 1024  # the rows of a text column may be far longer than their mean


def pyarrow(module: str = "") -> Any:
    """pyarrow, or a module of it."""
    return require_extra(f"pyarrow.{module}".rstrip("."), "tables", "reading Parquet, Arrow or an event log")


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
        for rows in arrow_batches(batches, names, name, settings):
            yield rows
            if os.name == "posix":
                mapped.madvise(mmap.MADV_DONTNEED)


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
        if (kind.value_type if _is_list(kind) else kind).num_fields:
            raise InputError(
                f"the column {name!r} of {table} holds {kind}, not text, numbers or lists of those"
            )
    return names


def arrow_batches(
    batches: Iterable[Any], names: Sequence[str], table: str, settings: TextSettings
) -> Iterator[TableRows]:
    """The named columns of record batches, which are cut or joined to about `BATCH_BYTES`."""
    done = 0
    for columns in _resized([batch.column(name) for name in names] for batch in batches):
        place = functools.partial(_place, table, done)
        listed = [k for k, column in enumerate(columns) if _is_list(column.type)]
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
        columns = [_decoded(column) if rows <= _MOST_TEXT_ROWS else column for column in columns]
        size = sum(column.nbytes + 8 * rows for column in columns)
        coded = any(pyarrow().types.is_dictionary(column.type) for column in columns)
        if not coded and (size <= 2 * table_rows.BATCH_BYTES or rows == 1):
            yield from [(columns, size)] * bool(rows)
            return
    step = min(_MOST_ROWS, ceil_div(rows, 2))
    for start in range(0, rows, step):
        yield from _parts([column.slice(start, step) for column in columns])


def _decoded(column: Any) -> Any:
    return column.dictionary_decode() if pyarrow().types.is_dictionary(column.type) else column


def _is_list(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _checked_cells(table: str, column: Any) -> Words:
    with unpacking(table):
        column.validate(full=not _is_list(column.type) and column.type.num_buffers < 3)
        return arrow_cells(column)


def arrow_cells(column: Any) -> Words:
    """The text of an Arrow array's cells."""
    compute = pyarrow("compute")
    if not _is_list(column.type):
        return _scalar_cells(column)
    tokens = as_tokens(_scalar_cells(compute.list_flatten(column)))
    lengths = numbers_of(compute.list_value_length(column).cast("int64"), np.int64)
    ends = tokens.offsets[np.cumsum(lengths)]
    # Each list ends at its last token's newline, and an empty one gets a newline of its own.
    text = np.where(tokens.text == NEWLINE, np.uint8(ord(" ")), tokens.text)
    text = np.insert(text, ends[lengths == 0], NEWLINE)
    offsets = np.concatenate([[0], ends + np.cumsum(lengths == 0)])
    text[offsets[1:] - 1] = NEWLINE
    return Words(text, offsets)


def _scalar_cells(column: Any) -> Words:
    arrow, compute = pyarrow(), pyarrow("compute")
    column = _decoded(column)
    if arrow.types.is_floating(column.type):  # pandas makes floats of the integers beside a null
        values = numbers_of(column.cast("float64"), np.float64)
        known = valid(column) & ~np.isnan(values)
        whole = known & (values == np.floor(values)) & (np.abs(values) < 2.0**63)
        integers = arrow_numbers(np.where(whole, values, 0).astype(np.int64), whole).cast("large_string")
        column = compute.coalesce(integers, arrow_numbers(values, known & ~whole).cast("large_string"))
    elif isinstance(column.type, arrow.BaseExtensionType):
        column = column.storage
    if arrow.types.is_fixed_size_binary(column.type):  # such as UUIDs, which are no text
        return table_rows.cells_of((value or b"").hex().encode() for value in column.to_pylist())
    binary = "binary" in str(column.type)
    column = (column if binary else column.cast("large_string")).cast("large_binary")
    # Joining each cell to an empty one puts the newline after it.
    ended = compute.binary_join_element_wise(column, _scalar(b""), _scalar(b"\n"), null_handling="replace")
    _, offsets, text = ended.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(ended) + 1).copy() if len(ended) else np.zeros(1, np.int64)
    return Words(np.frombuffer(bytearray(text[: bounds[-1]] if text else b""), np.uint8), bounds)


def _scalar(text: bytes) -> Any:
    cell = Words(np.frombuffer(text, np.uint8), np.array([0, len(text)]))
    return arrow_text(cell, np.ones(1, np.bool_)).cast("large_binary")[0]


def arrow_text(cells: Words, known: Array) -> Any:
    """An Arrow array on the memory of `cells`, null where they are not `known`. Each keeps its newline."""
    return _array(pyarrow().large_string(), known, cells.offsets, cells.text)


def arrow_numbers(values: Array, known: Array) -> Any:
    return _array(pyarrow().from_numpy_dtype(values.dtype), known, values)


def _array(kind: Any, known: Array, *data: Array) -> Any:
    buffers = map(pyarrow().py_buffer, [np.packbits(known, bitorder="little"), *data])
    return pyarrow().Array.from_buffers(kind, len(known), list(buffers))


def valid(column: Any) -> Array:
    """Which values of an Arrow array are not null."""
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    bits = np.frombuffer(column.buffers()[0], np.uint8)[column.offset // 8 :]
    start = column.offset % 8
    return np.unpackbits(bits, count=start + len(column), bitorder="little")[start:].view(np.bool_)


def numbers_of(column: Any, dtype: type[np.generic]) -> Array:
    """The values of an Arrow array of that very type, with 0 for a null."""
    if not len(column):
        return np.empty(0, dtype)
    values = np.frombuffer(column.buffers()[1], dtype, column.offset + len(column))[column.offset :]
    return np.where(valid(column), values, 0)
