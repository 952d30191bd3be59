"""Where the rows of a CSR matrix start: an array of 8 bytes a row, which is never whole in memory."""

from collections.abc import Callable, Iterator

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.storage.arrays import CHUNK_ITEMS
from glove_ooc.units import ceil_div


class RowStarts:
    """`read(start, stop)` gives a part of `indptr`. Making this checks it all, and may raise ValueError."""

    def __init__(self, read: Callable[[int, int], Array], rows: int, entries: int) -> None:
        self._read, self._rows = read, rows
        fences = [0]  # the start of each chunk's first row, and the end of the last
        for starts in map(self._chunk, range(ceil_div(rows, CHUNK_ITEMS))):
            if starts[0] != fences[-1] or (starts[1:] < starts[:-1]).any():
                raise ValueError("its rows are out of order")
            fences.append(int(starts[-1]))
        if fences[-1] != entries:
            raise ValueError("its rows do not end with its entries")
        self._fences = np.array(fences)

    def _chunk(self, number: int) -> Array:
        """Read where each of a chunk's rows starts, and where the last one ends."""
        first = number * CHUNK_ITEMS
        return np.asarray(self._read(first, min(first + CHUNK_ITEMS, self._rows) + 1), np.int64)

    def rows(self, start: int, stop: int) -> Array:
        """Find the row of each of the entries from `start` to `stop`."""
        rows = np.empty(stop - start, np.int32)
        low, high = (self._fences.searchsorted([start, stop - 1], "right") - 1).tolist()
        for chunk in range(low, high + 1 if start < stop else low):
            if self._fences[chunk] < self._fences[chunk + 1]:
                _name_rows(self._chunk(chunk), chunk * CHUNK_ITEMS, start, rows)
        return rows


@kernel
def _name_rows(starts: Array, first: int, start: int, rows: Array) -> None:
    """Enter the rows from `first` on at their entries, as far as `rows` has those from `start` on."""
    for k in range(len(starts) - 1):
        for at in range(max(starts[k] - start, 0), min(starts[k + 1] - start, len(rows))):
            rows[np.uint64(at)] = first + k


def starts_of(lengths: Array) -> Iterator[Array]:
    """Yield `indptr` for rows of these lengths, as int64 and in parts."""
    starts = np.zeros(1, np.int64)
    yield starts
    for first in range(0, len(lengths), CHUNK_ITEMS):
        starts = starts[-1] + lengths[first : first + CHUNK_ITEMS].cumsum(dtype=np.int64)
        yield starts
