"""Arrays that are read, or made ready, only where they are used.

Like NumPy's arrays, they take a slice or an array of indices on their first axis. So the code that uses
one need not know whether it is in memory, mapped or on disk.
"""

import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.native import Array
from glove_ooc.units import KIB, MIB, ceil_div

REUSED_BYTES = 240 * KIB  # under a small budget, a larger array takes fresh pages, which is slow
_GAP_BYTES = 16 * KIB  # reading this much in passing costs no more than another read
_MANY_ROWS = 256  # fewer are not worth a kernel
_ROW_COST = 2 * KIB  # reading this much in passing costs as much as gathering a row
_READ_BYTES = MIB
_LOCKS = 64  # of a prepared array, among which its blocks are dealt


class LazyArray:
    """An array that holds nothing: `read(start, stop)` fetches those rows each time they are wanted.

    `gather(rows, out)` is a quicker way to many scattered rows. If it returns False, `read` takes over.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        read: Callable[[int, int], Array],
        gather: Callable[[Array, Array], bool] = lambda *_: False,
    ) -> None:
        self.shape, self.dtype, self._read, self._gather = shape, np.dtype(dtype), read, gather

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, which: slice | Array) -> Array:
        if isinstance(which, slice):
            start, stop, _ = which.indices(self.shape[0])
            return self._read(start, max(start, stop))
        out = np.empty((len(which), *self.shape[1:]), self.dtype)
        if len(which):
            order = np.argsort(which)
            rising = which[order]
            if rising[0] < 0 or rising[-1] >= len(self):
                raise IndexError(f"an index is outside the {len(self)} rows")
            gaps, longest = np.diff(rising), rows_in(_GAP_BYTES, self)
            passed = int(gaps.clip(max=longest).sum()) * row_bytes(self)  # the cost of reading by ranges
            if len(which) >= _MANY_ROWS and passed > _ROW_COST * len(which) and self._gather(which, out):
                return out
            cuts = np.flatnonzero((gaps > longest) | (np.diff(rising // rows_in(REUSED_BYTES, self)) > 0)) + 1
            for low, high in zip([0, *cuts.tolist()], [*cuts.tolist(), len(which)], strict=True):
                first = int(rising[low])
                out[order[low:high]] = self._read(first, int(rising[high - 1]) + 1)[rising[low:high] - first]
        return out


class PreparedArray:
    """An array whose blocks of `step` rows are prepared before their first use: checked, say, or filled.

    `prepare(start, stop)` gets the rows of one block or a few. Threads that want the same blocks share
    the work, since otherwise each would do all of it.
    """

    def __init__(self, array: Array | LazyArray, step: int, prepare: Callable[[int, int], None]) -> None:
        self.shape: tuple[int, ...] = array.shape
        self.dtype: np.dtype[Any] = array.dtype
        self._array, self._step, self._prepare = array, step, prepare
        self._ready = bytearray(ceil_div(len(array), step))
        self._together = max(1, rows_in(REUSED_BYTES, array) // step)
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, which: slice | Array) -> Array:
        if isinstance(which, slice):
            start, stop, _ = which.indices(self.shape[0])
            block, end = start // self._step, (stop - 1) // self._step + 1
            while (block := self._ready.find(0, block, end)) >= 0:
                self._make_ready(block, min(block + self._together, end))
        elif 0 in self._ready:
            blocks = which // self._step
            wanted = sorted(set(blocks[~np.frombuffer(self._ready, bool)[blocks]].tolist()))
            for block in [block for block in wanted if not self._make_ready(block, block + 1, wait=False)]:
                self._make_ready(block, block + 1)
        return self._array[which]

    def _make_ready(self, first: int, end: int, wait: bool = True) -> bool:
        """Prepare some blocks. Returns False if another thread may be at it, unless told to `wait`."""
        if not (lock := self._locks[first % _LOCKS]).acquire(wait):
            return False
        try:
            if not self._ready[first]:
                self._prepare(first * self._step, min(end * self._step, self.shape[0]))
                self._ready[first:end] = b"\1" * (end - first)
        finally:
            lock.release()
        return True


class ScaledArray:
    """A matrix of float32 that is stored as small whole numbers, with a factor for each row."""

    def __init__(self, whole: "AnyArray", scales: "AnyArray") -> None:
        if scales.shape != whole.shape[:1] or scales.dtype != "<f4":
            raise ValueError("the scales do not go with the rows")
        self.shape: tuple[int, ...] = whole.shape
        self.dtype: np.dtype[Any] = np.dtype("<f4")
        self._whole, self._scales = whole, scales

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, which: slice | Array) -> Array:
        rows: Array = self._whole[which] * self._scales[which][:, None]
        return rows


AnyArray: TypeAlias = Array | LazyArray | PreparedArray | ScaledArray


def row_bytes(array: AnyArray) -> int:
    return int(array.dtype.itemsize * math.prod(array.shape[1:]))


def rows_in(size: int, array: AnyArray) -> int:
    """How many rows of `array` fit in `size` bytes, but at least one."""
    return max(1, size // row_bytes(array))


def parts_of(array: AnyArray) -> Iterator[Array]:
    """The whole array in order, about a megabyte at a time."""
    step = rows_in(_READ_BYTES, array)
    return (array[start : start + step] for start in range(0, len(array), step))


def cached(array: AnyArray) -> PreparedArray:
    """Return the same array, but what has been read stays in memory. The rest takes no memory."""
    held = np.empty(array.shape, array.dtype)

    def fill(start: int, stop: int) -> None:
        held[start:stop] = array[start:stop]

    return PreparedArray(held, rows_in(_READ_BYTES, array), fill)
