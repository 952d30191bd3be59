"""Arrow arrays to text and to NumPy, and back.

Arrays are made from buffers, since pyarrow imports pandas as soon as it converts a Python value.
"""

from typing import Any

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.extras import require_extra
from glove_ooc.tabular import rows as table_rows
from glove_ooc.tabular.rows import as_tokens
from glove_ooc.words import NEWLINE, Words


def pyarrow(module: str = "") -> Any:
    """pyarrow, or a module of it."""
    return require_extra(f"pyarrow.{module}".rstrip("."), "tables", "reading Parquet, Arrow or an event log")


def is_list(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def check_offsets(column: Any) -> None:
    """Validate a slice fully, but without reading its text, or the lists' values that lie outside it."""
    types, kind = pyarrow().types, column.type
    if types.is_list(kind) or types.is_large_list(kind):
        offsets = column.buffers()[1], np.int32 if types.is_list(kind) else np.int64
        bounds = np.frombuffer(*offsets, column.offset + len(column) + 1)[column.offset :]
        if bounds[0] < 0 or bounds[-1] > len(column.values) or (bounds[1:] < bounds[:-1]).any():
            raise ValueError("its lists overlap")
        if bounds[0] < bounds[-1]:
            check_offsets(column.values[int(bounds[0]) : int(bounds[-1])])
    elif types.is_string(kind) or types.is_large_string(kind):
        column.view("binary" if types.is_string(kind) else "large_binary").validate(full=True)
    else:
        column.validate(full=True)


def decodable(column: Any) -> Any:
    """pyarrow cannot decode a dictionary of string views, which is how Polars gives its categories."""
    arrow = pyarrow()
    if arrow.types.is_dictionary(column.type) and arrow.types.is_string_view(column.type.value_type):
        return arrow.DictionaryArray.from_arrays(column.indices, column.dictionary.cast("large_string"))
    return column


def decoded(column: Any) -> Any:
    return column.dictionary_decode() if pyarrow().types.is_dictionary(column.type) else column


def arrow_cells(column: Any) -> Words:
    """The text of an Arrow array's cells."""
    compute = pyarrow("compute")
    if not is_list(column.type):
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
    column = decoded(column)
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
