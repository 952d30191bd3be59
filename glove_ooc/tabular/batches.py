"""Arrow's record batches, cut and joined to an even size."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.tabular import table as tables
from glove_ooc.tabular.arrays import Arrow, pa, stored
from glove_ooc.tabular.cells import is_list, plain
from glove_ooc.tabular.rows import Rows
from glove_ooc.tabular.table import COPIES, Batch, Table
from glove_ooc.units import ceil_div

MOST_ROWS = 1 << 15
VALUE_BYTES = 16  # what any value counts for, beside its text


def chosen_fields(schema: Any, table: Table) -> list[int]:
    """Choose the wanted columns. One that holds neither plain values nor lists of them is refused."""
    positions = table.choose(schema.names)
    for field in map(schema.field, positions):
        if (field.type.value_type if is_list(field.type) else field.type).num_fields:
            raise InputError(
                f"the column {field.name!r} of {table.name} holds {field.type},"
                " not text, numbers or lists of those"
            )
    return positions


def even_batches(batches: Iterable[list[Arrow]], table: Table) -> Iterator[Batch]:
    """Cut and join the chosen columns of record batches, by the size that they decode to."""
    held, size, done = list[list[Arrow]](), 0, 0
    for columns in batches:
        for part, part_bytes in _parts(columns):
            table.wanted.require(COPIES * part_bytes, f"a large cell of {table.name}")
            held.append([plain(_validated(column)) for column in part])
            if (size := size + part_bytes) >= tables.BATCH_BYTES // 2:
                yield Batch(COPIES * size, functools.partial(_joined, held, done, table))
                held, size, done = [], 0, done + sum(len(each[0]) for each in held)
    if held:
        yield Batch(COPIES * size, functools.partial(_joined, held, done, table))


def _joined(parts: list[list[Arrow]], done: int, table: Table) -> Rows:
    columns = parts[0] if len(parts) == 1 else list(map(pa.concat_arrays, zip(*parts, strict=True)))
    return table.rows(columns, lambda row: f"row {done + row + 1}", {})


def _parts(columns: list[Arrow]) -> Iterator[tuple[list[Arrow], int]]:
    """Yield runs of rows that decode to at most two batches, or single rows, with their sizes."""
    rows, step = len(columns[0]), MOST_ROWS
    if rows <= MOST_ROWS:
        size = sum(map(_decoded_bytes, columns))
        if size <= 2 * tables.BATCH_BYTES or rows == 1:
            yield from [(columns, size)] * bool(rows)
            return
        step = ceil_div(rows, min(64, ceil_div(size, tables.BATCH_BYTES)))
    for start in range(0, rows, step):
        yield from _parts([column[start : start + step] for column in columns])


def _decoded_bytes(column: Arrow) -> int:
    """Measure an array as it will be once its values are written out. It need not be valid yet."""
    if not is_list(column.type):
        return VALUE_BYTES * len(column) + int(_text_lengths(column).sum())
    values = _values(column)
    parts = (values[start : start + MOST_ROWS] for start in range(0, len(values), MOST_ROWS))
    too_many = len(column) > 1 and VALUE_BYTES * len(values) > 2 * tables.BATCH_BYTES
    return VALUE_BYTES * len(column) + (
        VALUE_BYTES * len(values) if too_many else sum(map(_decoded_bytes, parts))
    )


def _text_lengths(column: Arrow) -> Any:
    kind = column.type
    if pa.types.is_dictionary(kind) and len(column.dictionary):
        indices = stored(column.indices, np.dtype(str(kind.index_type)).type)
        return _text_lengths(column.dictionary).take(indices, mode="clip")
    if kind in (pa.string_view(), pa.binary_view()) and len(column):  # each view starts with its length
        return np.frombuffer(column.buffers()[1], np.int32, 4 * (column.offset + len(column)))[
            4 * column.offset :: 4
        ]
    if kind in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        return np.diff(_offsets(column))
    return np.broadcast_to(kind.byte_width if pa.types.is_fixed_size_binary(kind) else 0, len(column))


def _offsets(column: Arrow) -> Any:
    return stored(column, np.int64 if str(column.type).startswith("large") else np.int32, len(column) + 1)


def _values(lists: Arrow) -> Arrow:
    if not (pa.types.is_list(lists.type) or pa.types.is_large_list(lists.type)):
        return _whole(lists).flatten()
    bounds = _offsets(lists)
    if bounds[0] < 0 or bounds[-1] > len(lists.values) or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("its lists overlap")
    return lists.values[int(bounds[0]) : int(bounds[-1])]


def _validated(column: Arrow) -> Arrow:
    """Check a slice, since pyarrow trusts the offsets in a file. Bad bytes in text are left to `--errors`."""
    _whole(_values(column) if is_list(column.type) else column)
    return column


def _whole(column: Arrow) -> Arrow:
    as_bytes = {
        pa.string(): pa.binary(),
        pa.large_string(): pa.large_binary(),
        pa.string_view(): pa.binary_view(),
    }
    kind = next((binary for text, binary in as_bytes.items() if column.type == text), None)
    (column.view(kind) if kind else column).validate(full=True)
    return column
