"""Parquet, in batches whose size is known before they are decoded.

A few bytes of a page can decode to gigabytes, and pyarrow tells nothing about pages. So this reads their
headers, which are in Thrift's compact protocol, and finds the longest value and the longest list in them.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel, signed
from glove_ooc.settings import MAX_TOKEN_BYTES
from glove_ooc.storage.compression import unpacking
from glove_ooc.tabular import table as tables
from glove_ooc.tabular.arrays import Arrow, pa, pq
from glove_ooc.tabular.batches import MOST_ROWS, VALUE_BYTES, chosen_fields, even_batches
from glove_ooc.tabular.table import COPIES, Batch, Table
from glove_ooc.units import MIB

_BUFFER_BYTES = MIB // 4  # without one, pyarrow reads a column's whole part of a row group at once
_WORST_BATCH = 6 * MIB  # if each row of a batch were the largest
_BATCH_OVERHEAD = 1024  # what an empty one takes
_SURVEYED_BYTES = 32 * MIB  # of the largest row groups, before any is read

_UNPACKED, _STORED, _DATA, _DICTIONARY, _DATA_2 = 2, 3, 5, 7, 8  # fields of a page's header
_VALUES, _ENCODING, _ENCODING_2, _REPETITION_BYTES_2 = 1, 2, 4, 6  # fields of those last three
_BY_DICTIONARY, _BY_PREFIX = (2, 8), 7  # encodings
_INTEGERS, _BINARY, _STRUCT = (4, 5, 6), 8, 12  # Thrift's types; a header's others are flags without bytes


@dataclass(frozen=True)
class _Sizes:
    """What one column of a row group takes."""

    held: int  # its largest page and its dictionary
    row: int  # the most that a row decodes to, or the mean in its densest page if it is stored as it is
    working: int  # the most that such a row takes on its way to becoming tokens


def parquet_batches(file: IO[bytes], table: Table, advance: Callable[[float], None]) -> Iterator[Batch]:
    """Read a Parquet file, a page of each column at a time. `advance` is told the fraction that is done."""
    with unpacking(table.name, "Parquet"):
        opened = pq.ParquetFile(
            file,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # nanoseconds would wrap round after 2262
        )
        schema, metadata = opened.schema_arrow, opened.metadata
        names = [schema.names[at] for at in chosen_fields(schema, table)]
        leaves = [
            k
            for k in range(metadata.num_columns)
            if any(f"{opened.schema.column(k).path}.".startswith(f"{name}.") for name in names)
        ]

        def chunks(group: int) -> list[Any]:
            return [metadata.row_group(group).column(k) for k in leaves]

        def batch_rows(group: int) -> int:
            return _batch_rows(file, chunks(group), [opened.schema.column(k) for k in leaves], table)

        groups = [k for k in range(metadata.num_row_groups) if metadata.row_group(k).num_rows]
        sizes = {k: sum(c.total_uncompressed_size + 8 * c.num_values for c in chunks(k)) for k in groups}
        largest = sorted(groups, key=sizes.__getitem__, reverse=True)
        surveyed = 1 + np.searchsorted(np.cumsum([sizes[k] for k in largest]), _SURVEYED_BYTES)
        known = {group: batch_rows(group) for group in largest[:surveyed]}

        def batches() -> Iterator[list[Arrow]]:
            done = 0
            for group in groups:
                usual = 2 * tables.BATCH_BYTES * metadata.row_group(group).num_rows // max(1, sizes[group])
                rows = max(1, min(usual, known.get(group) or batch_rows(group)))
                decoded = opened.iter_batches(rows, [group], list(dict.fromkeys(names)), use_threads=False)
                for batch in _gathered(decoded):
                    done += len(batch)
                    advance(done / metadata.num_rows)
                    yield [batch.column(name) for name in names]

        yield from even_batches(batches(), table)


def _gathered(batches: Iterator[Any]) -> Iterator[Any]:
    """Join tiny batches, which one long cell among short ones causes, before anything is done with each."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + _BATCH_OVERHEAD + batch.get_total_buffer_size()) >= tables.BATCH_BYTES // 4:
            yield held[0] if len(held) == 1 else pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


def _batch_rows(file: IO[bytes], chunks: Sequence[Any], leaves: Sequence[Any], table: Table) -> int:
    """Return how many rows of a row group may be decoded at once, or refuse the memory that one takes."""
    sizes = [_sizes(file, chunk, leaf, table) for chunk, leaf in zip(chunks, leaves, strict=True)]
    table.wanted.require(
        sum(each.held + each.working for each in sizes), f"the largest page or cell of {table.name}"
    )
    return max(1, min(MOST_ROWS, _WORST_BATCH // sum(each.row for each in sizes)))


def _sizes(file: IO[bytes], chunk: Any, leaf: Any, table: Table) -> _Sizes:
    at = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]))
    end, is_text, is_list = (
        at + chunk.total_compressed_size,
        leaf.physical_type == "BYTE_ARRAY",
        leaf.max_repetition_level,
    )
    page = dictionary = word = value = run = 0
    longest = 1
    while at < end:
        file.seek(at)
        header = _struct(file)
        at, size = file.tell() + header[_STORED], header[_UNPACKED]
        # While a buffer grows it is there twice, and a batch of text may take in a whole page.
        page = max(page, 3 * (size + header[_STORED]) // 2 + 2 * size * is_text)
        table.wanted.require(page, f"a page of {table.name}")
        if _DICTIONARY in header:
            dictionary, words = size, _unpacked(file, header, chunk) if is_text else None
            word = leaf.length if not is_text else size if words is None else _longest_word(words)
        elif data := header.get(_DATA) or header.get(_DATA_2):
            encoding = data[_ENCODING if _DATA in header else _ENCODING_2]
            if encoding == _BY_PREFIX:  # each value may repeat all of the one before it
                value = max(value, min(size, MAX_TOKEN_BYTES) if is_list else size)
            value = max(value, word if encoding in _BY_DICTIONARY else size // max(1, data[_VALUES]))
            if is_list:
                run, longest = _longest_list(_repetitions(file, header, chunk), data[_VALUES], run, longest)
    # That a list holds only the longest word is so unlikely that decoding it is all that is allowed for.
    working = longest * (COPIES * VALUE_BYTES + (2 if is_list else COPIES) * value)
    return _Sizes(page + 2 * dictionary, longest * (VALUE_BYTES + value), working)


def _unpacked(file: IO[bytes], header: dict[int, Any], chunk: Any) -> Array | None:
    """Read the page that follows a header. There is none if pyarrow does not offer its codec alone."""
    data, codec = file.read(header[_STORED]), {"LZ4": "lz4_raw"}.get(chunk.compression, chunk.compression)
    with contextlib.suppress(ValueError, OSError, pa.ArrowException):
        return np.frombuffer(
            data if codec == "UNCOMPRESSED" else pa.decompress(data, header[_UNPACKED], codec, True), np.uint8
        )
    return None


def _repetitions(file: IO[bytes], header: dict[int, Any], chunk: Any) -> Array:
    """Read the bits that say which values of a page continue a list."""
    if _DATA_2 in header:
        return np.frombuffer(file.read(header[_DATA_2][_REPETITION_BYTES_2]), np.uint8)
    page = _unpacked(file, header, chunk)
    return np.frombuffer(b"", np.uint8) if page is None else page[4 : 4 + int(page[:4].view("<u4")[0])]


@kernel
def _longest_word(page: Array) -> int:
    """Walk a dictionary of text, in which each value follows its length in four bytes."""
    at = longest = 0
    while at + 4 <= len(page):
        size = (
            signed(page[at])
            | signed(page[at + 1]) << 8
            | signed(page[at + 2]) << 16
            | signed(page[at + 3]) << 24
        )
        at, longest = at + 4 + size, max(longest, size)
    return min(longest, len(page))


@kernel
def _longest_list(bits: Array, values: int, run: int, longest: int) -> tuple[int, int]:
    """Walk runs of one bit and packed bits. Returns the lengths of the last and the longest list."""
    at = 0
    while values > 0 and at < len(bits):
        header = shift = 0
        while at < len(bits) - 1 and shift < 35 and (not shift or bits[at - 1] & 0x80):
            header, shift, at = header | signed(bits[at] & 0x7F) << shift, shift + 7, at + 1
        if header & 1:
            count = min(values, 8 * min(header >> 1, len(bits) - at))
            for k in range(count):
                run = run + 1 if bits[at + k // 8] >> k % 8 & 1 else 1
                longest = max(longest, run)
            at += header >> 1
        else:
            count = min(values, header >> 1)
            run, at = run + count if bits[at] else 1, at + 1
        values, longest = values - count, max(longest, run)
    return run + values, max(longest, run + values)  # values whose bits could not be read may be one list


def _struct(file: IO[bytes]) -> dict[int, Any]:
    """Read a struct, and return its structs and its whole numbers, none of which is negative, by field."""
    found, field = dict[int, Any](), 0
    while byte := file.read(1)[0]:
        field, kind = field + (byte >> 4) if byte >> 4 else _varint(file) >> 1, byte & 15
        if kind in _INTEGERS:
            found[field] = _varint(file) >> 1
        elif kind == _BINARY:
            file.seek(_varint(file), 1)
        elif kind == _STRUCT:
            found[field] = _struct(file)
    return found


def _varint(file: IO[bytes]) -> int:
    byte = file.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | _varint(file) << 7
