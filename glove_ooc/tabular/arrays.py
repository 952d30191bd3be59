"""pyarrow, which is loaded at its first use, and its arrays to and from NumPy.

Arrays are made from buffers, since pyarrow imports pandas (50 MiB) as soon as it converts a Python value.
"""

import functools
import importlib
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from glove_ooc.native import Array
from glove_ooc.words import Words

Arrow: TypeAlias = Any  # an array of pyarrow, which has no annotations
_BEYOND = 2**62  # the end of any cell


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(_imported(self._name), attribute)


@functools.cache
def _imported(name: str) -> Any:
    # pyarrow's own allocator keeps the peak of every thread, which no budget could allow for.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    arrow = importlib.import_module("pyarrow")
    arrow.set_memory_pool(arrow.system_memory_pool())  # in case the caller has imported it already
    arrow.enable_signal_handlers(False)  # a signal is for the running command
    return importlib.import_module(name)


pa, pc, pa_csv, pa_json, pq = (
    _LazyModule(f"pyarrow{name}") for name in ("", ".compute", ".csv", ".json", ".parquet")
)


def strings(cells: Sequence[bytes]) -> Arrow:
    """Make an array of text, which is not checked for bad bytes."""
    offsets = np.zeros(len(cells) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, cells), np.int64, len(cells)), out=offsets[1:])
    return _array(pa.large_string(), len(cells), offsets, b"".join(cells))


def string(text: str) -> Any:
    return strings([text.encode(errors="replace")])[0]


def from_numpy(values: Array) -> Arrow:
    if values.dtype == np.bool_:
        return _array(pa.bool_(), len(values), np.packbits(values, bitorder="little"))
    return _array(pa.from_numpy_dtype(values.dtype), len(values), values)


def _array(kind: Any, size: int, *data: Array | bytes) -> Arrow:
    return pa.Array.from_buffers(kind, size, [None, *map(pa.py_buffer, data)])


def stored(column: Arrow, dtype: type[np.generic], size: int | None = None) -> Array:
    """View the values of an array, or the offsets of its text or lists. Those of nulls mean nothing."""
    if not len(column):
        return np.zeros(size or 0, dtype)
    return np.frombuffer(column.buffers()[1], dtype, column.offset + (size or len(column)))[column.offset :]


def to_numpy(column: Arrow, dtype: type[np.generic], null: float = 0) -> Array:
    """Convert numbers or truth values to `dtype`, with `null` for the nulls."""
    values = stored(column.cast(pa.from_numpy_dtype(dtype), safe=False), dtype)
    return np.where(mask_of(column.is_valid()), values, dtype(null)) if column.null_count else values


def mask_of(truths: Arrow) -> Array:
    return to_numpy(truths, np.uint8).view(np.bool_)


def offsets_of(text: Arrow) -> Array:
    return stored(text, np.int64, len(text) + 1)


def whole(chunked: Any) -> Arrow:
    return chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()


def lengths_of(text: Arrow) -> Array:
    return np.diff(offsets_of(text))


def bytes_of(text: Arrow) -> Array:
    """View the bytes of all cells, with nothing between them."""
    offsets = offsets_of(text)
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def each_cell(text: Arrow) -> list[bytes]:
    return list(text.view(pa.large_binary()).to_pylist())


def words_of(text: Arrow) -> Words:
    """Put a newline after each cell. Unlike a word, a cell may hold line ends of its own."""
    ended = pc.binary_replace_slice(text, _BEYOND, _BEYOND, "\n")
    return Words(bytes_of(ended), offsets_of(ended))


def matches(text: Arrow, pattern: str) -> Array:
    return mask_of(pc.match_substring_regex(text, pattern))


def chosen(text: Arrow, mask: Array) -> Arrow:
    return text if mask.all() else text.filter(from_numpy(mask))


def replaced(text: Arrow, mask: Array, new: Arrow | str) -> Arrow:
    """Replace the cells of `mask`: by those of an array in turn, or all by one text."""
    if not mask.any():
        return text
    return pc.replace_with_mask(text, from_numpy(mask), string(new) if isinstance(new, str) else new)
