"""The size of a Parquet file's pages, which a reader must hold whole and pyarrow does not tell.

Each page follows a header in Thrift's compact protocol. Its second and third fields are the page's sizes.
"""

from collections.abc import Sequence
from typing import IO, Any

from glove_ooc.tabular.arrays import pyarrow
from glove_ooc.tabular.parquet import chosen_names, column_chunks
from glove_ooc.units import MIB

_SMALL_CHUNK = 4 * MIB  # taken for a single page, without a look
_TYPE, _UNPACKED, _STORED = 1, 2, 3  # fields of a page's header
_DICTIONARY_PAGE = 2
_INTEGERS, _BINARY, _STRUCT = (4, 5, 6), 8, 12  # Thrift's types; a header's others are flags without bytes


def largest_pages(file: IO[bytes], name: str, wanted: Sequence[str] | None) -> int:
    """The bytes that the wanted columns' pages take at once, in the row group where they are largest."""
    opened = pyarrow("parquet").ParquetFile(file)
    names, metadata = chosen_names(opened.schema_arrow, wanted, name), opened.metadata
    groups = (column_chunks(metadata.row_group(k), names) for k in range(metadata.num_row_groups))
    chunks = max(groups, key=lambda group: sum(c.total_uncompressed_size for c in group), default=[])
    return sum(_held(file, chunk) for chunk in chunks)


def _held(file: IO[bytes], chunk: Any) -> int:
    """A column's largest page, stored and unpacked, and its dictionary, which is decoded as well."""
    if chunk.total_uncompressed_size <= _SMALL_CHUNK:
        return 3 * int(chunk.total_uncompressed_size)
    at = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]))
    end, largest, dictionary = at + chunk.total_compressed_size, 0, 0
    while at < end:
        file.seek(at)
        header = _struct(file)
        largest = max(largest, header[_UNPACKED] + header[_STORED])
        dictionary += header[_UNPACKED] * (header[_TYPE] == _DICTIONARY_PAGE)
        at = file.tell() + header[_STORED]
    return 3 * largest // 2 + 2 * dictionary  # while one of the two buffers grows, it is there twice


def _struct(file: IO[bytes]) -> dict[int, int]:
    """Read a struct, and return its whole numbers, none of which is negative, by field."""
    numbers, field = {}, 0
    while byte := file.read(1)[0]:
        field, kind = field + (byte >> 4) if byte >> 4 else _varint(file) >> 1, byte & 15
        if kind in _INTEGERS:
            numbers[field] = _varint(file) >> 1
        elif kind == _BINARY:
            file.seek(_varint(file), 1)
        elif kind == _STRUCT:
            _struct(file)
    return numbers


def _varint(file: IO[bytes]) -> int:
    byte = file.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | _varint(file) << 7
