"""Where the rows of a CSR matrix start: an array of 8 bytes a row, which is never whole in memory."""

from collections.abc import Callable, Iterator

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.arrays import CHUNK_ITEMS


class RowStarts:
    """`read(start, stop)` gives a part of `indptr`. Making this checks it all, and may raise ValueError."""

    def __init__(self, read: Callable[[int, int], Array], rows: int, entries: int) -> None:
        self._read, self._rows = read, rows
        fences = [0]  # the start of each chunk's first row, and the end of the last
        for first in range(0, rows, CHUNK_ITEMS):
            starts = read(first, min(first + CHUNK_ITEMS, rows) + 1).astype(np.int64)
            if starts[0] != fences[-1] or (starts[1:] < starts[:-1]).any():
                raise ValueError("its rows are out of order")
            fences.append(int(starts[-1]))
        if fences[-1] != entries:
            raise ValueError("its rows do not end with its entries")
        self._fences = np.array(fences)

    def rows(self, start: int, stop: int) -> Array:
        """Find the row of each of the entries from `start` to `stop`."""
        rows = np.empty(stop - start, np.int32)
        low, high = (self._fences.searchsorted([start, stop - 1], "right") - 1).tolist()
        for chunk in range(low, high + 1 if start < stop else low):
            first, end = chunk * CHUNK_ITEMS, self._fences[chunk + 1]
            if self._fences[chunk] < end:
                starts = self._read(first, min(first + CHUNK_ITEMS, self._rows)).astype(np.int64, copy=False)
                skipped, taken = starts.searchsorted([start, stop - 1], "right").tolist()
                skipped = max(skipped - 1, 0)
                bounds = np.append(starts[skipped:taken], end).clip(start, stop) - start
                numbers = np.arange(first + skipped, first + taken, dtype=np.int32)
                rows[bounds[0] : bounds[-1]] = numbers.repeat(np.diff(bounds))
        return rows


def starts_of(lengths: Array) -> Iterator[Array]:
    """Yield `indptr` for rows of these lengths, as int64 and in parts."""
    starts = np.zeros(1, np.int64)
    yield starts
    for first in range(0, len(lengths), CHUNK_ITEMS):
        starts = starts[-1] + lengths[first : first + CHUNK_ITEMS].cumsum(dtype=np.int64)
        yield starts
