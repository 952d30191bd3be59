"""Arrow files and streams, which include Feather 2 and the data sets of Hugging Face."""

import mmap
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from glove_ooc.storage.compression import unpacking
from glove_ooc.tabular.arrays import Arrow, pa
from glove_ooc.tabular.batches import chosen_fields, even_batches
from glove_ooc.tabular.table import Batch, Table

FILE_MAGIC = b"ARROW1"


def ipc_batches(file: IO[bytes], table: Table, advance: Callable[[float], None]) -> Iterator[Batch]:
    """Read an Arrow file or stream. It is mapped, and its pages go back as soon as they are read."""
    with unpacking(table.name, "Arrow"):
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # it closes with the last array on it
        data, is_file = pa.py_buffer(mapped), mapped[: len(FILE_MAGIC)] == FILE_MAGIC
        open_reader = pa.ipc.open_file if is_file else pa.ipc.open_stream
        schema = open_reader(data).schema
        positions = chosen_fields(schema, table)
        fields, source = sorted(set(positions)), pa.BufferReader(data)
        unpacked = 0
        for message in _messages(data, is_file):
            unpacked = max(unpacked, _unpacked_bytes(message, schema, fields))
            _release(mapped)
        # There are the last batch, the next, and its stored bytes.
        table.wanted.require(3 * unpacked, f"a compressed batch of {table.name}")
        # Choosing fields saves decompressing the others, but copies those that could be mapped.
        options = pa.ipc.IpcReadOptions(included_fields=fields if unpacked else None, use_threads=False)
        reader = open_reader(source, options=options)

        def batches() -> Iterator[list[Arrow]]:
            found = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            for number, batch in enumerate(found, 1):
                advance(number / reader.num_record_batches if is_file else source.tell() / len(mapped))
                batch.validate()
                yield [batch.column(fields.index(at) if unpacked else at) for at in positions]

        for batch in even_batches(batches(), table):
            yield batch
            _release(mapped)


def _release(mapped: mmap.mmap) -> None:
    if os.name == "posix":
        mapped.madvise(mmap.MADV_DONTNEED)


# pyarrow does not tell what a compressed batch unpacks to, so the rest reads its description. That is a
# FlatBuffer: tables whose fields have the numbers that Arrow's Message.fbs and File.fbs give them.
_BATCH_BLOCKS, _DICTIONARY_BLOCKS, _HEADER, _DICTIONARY_DATA = 3, 2, 2, 1
_BUFFERS, _COMPRESSION, _VARIADIC_COUNTS = 2, 3, 4


def _messages(data: Any, is_file: bool) -> Iterable[Any]:
    if not is_file:
        return (message for message in pa.ipc.MessageReader.open_stream(data) if message.type != "schema")
    end = len(data) - len(FILE_MAGIC) - 4
    footer = data[end - _number(data, end) : end]
    vectors = (_vector(footer, _number(footer, 0), k, "<q16x") for k in (_DICTIONARY_BLOCKS, _BATCH_BLOCKS))
    return (pa.ipc.read_message(data[start:]) for blocks in vectors for (start,) in blocks)


def _unpacked_bytes(message: Any, schema: Any, fields: Sequence[int]) -> int:
    """Add up the sizes that start the compressed buffers of `fields`. A batch that has none gives 0."""
    flat, is_dictionary = message.metadata, message.type == "dictionary"
    batch = _field(flat, _number(flat, 0), _HEADER)
    batch = _field(flat, batch, _DICTIONARY_DATA) if is_dictionary else batch
    if not _field(flat, batch, _COMPRESSION):
        return 0
    counts = (count for (count,) in _vector(flat, batch, _VARIADIC_COUNTS, "<q"))
    buffers = _vector(flat, batch, _BUFFERS, "<qq")
    if not is_dictionary:
        owners = [k for k, kind in enumerate(schema.types) for _ in range(_buffer_count(kind, counts))]
        buffers = [buffer for buffer, owner in zip(buffers, owners, strict=False) if owner in fields]
    return 1 + sum(max(size, _number(message.body, at, "<q")) for at, size in buffers if size)


def _buffer_count(kind: Any, variadic: Iterator[int]) -> int:
    kind = getattr(kind, "storage_type", kind)
    own = 0 if kind == pa.null() else kind.num_buffers + (next(variadic) if kind.has_variadic_buffers else 0)
    return own + sum(_buffer_count(kind.field(k).type, variadic) for k in range(kind.num_fields))


def _number(flat: Any, at: int, layout: str = "<i") -> int:
    return int(struct.unpack_from(layout, flat, at)[0])


def _field(flat: Any, table: int, number: int) -> int:
    """Return the place of the table or vector that a table's field points to, or 0 if it is absent."""
    index, entry = table - _number(flat, table), 4 + 2 * number
    offset = _number(flat, index + entry, "<H") if entry < _number(flat, index, "<H") else 0
    return offset and table + offset + _number(flat, table + offset)


def _vector(flat: Any, table: int, number: int, layout: str) -> list[tuple[int, ...]]:
    at = _field(flat, table, number)
    size = struct.calcsize(layout) * _number(flat, at) if at else 0
    return list(struct.iter_unpack(layout, memoryview(flat)[at + 4 : at + 4 + size]))
