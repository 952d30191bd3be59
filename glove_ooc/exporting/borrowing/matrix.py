"""The matrices that borrowing makes, which can be written and read both by rows and by columns.

Borrowing needs both. Finding a row's length takes all its columns, whereas a product with the counts takes
all the rows, but of any few columns. A matrix is held in memory, or else is in files (see `strips`).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.instructions import load4, load16, store
from glove_ooc.native.jit import inline
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.direct import allocate
from glove_ooc.units import MIB, ceil_div, round_up

LANES = 4  # every width is a multiple of this, and columns beyond the dimension hold zeros
BAND_BYTES = MIB
WRITER_BYTES = 6 * MIB + 4 * BAND_BYTES  # a file's buffers, and a band on its way into them
_BAND_ROWS = 8192
_CLEARED_BYTES = 4 * MIB  # by one thread


class Matrix(ABC):
    """A float32 matrix, which is written some columns at a time. Any number of threads may then read it."""

    nbytes = 0  # of memory

    def __init__(self, rows: int, dim: int) -> None:
        self.rows, self.width = rows, round_up(dim, LANES)
        self.band = min(_BAND_ROWS, BAND_BYTES // (4 * self.width))  # rows; the dimension alone decides

    @abstractmethod
    def written(self) -> Iterable[range]:
        """List the ranges of columns that have been written."""

    @abstractmethod
    def write(self, columns: range, batches: Iterable[Array], runtime: Runtime, strip: int = 0) -> None:
        """Write some columns of all rows. `strip` is how many will be read at a time, if not all."""

    @abstractmethod
    def read_into(self, out: Array, start: int, column: int) -> None:
        """Fill `out` from the complete matrix, starting at this row and column."""

    @abstractmethod
    def remove(self) -> None: ...

    def missing(self, most: int) -> list[range]:
        """List the columns that are not yet written, in ranges of at most `most`."""
        wanted, first = [], 0
        for written in [*sorted(self.written(), key=min), range(self.width, self.width)]:
            wanted += [range(k, min(k + most, written.start)) for k in range(first, written.start, most)]
            first = written.stop
        return wanted

    @property
    def complete(self) -> bool:
        return not self.missing(self.width)

    def read(self, start: int, stop: int) -> Array:
        """Read whole rows of the complete matrix."""
        rows = np.empty((min(stop, self.rows) - start, self.width), np.float32)
        self.read_into(rows, start, 0)
        return rows


class HeldMatrix(Matrix):
    """A matrix in memory. A resume makes it again."""

    def __init__(self, rows: int, dim: int) -> None:
        super().__init__(rows, dim)
        self._cells, self._written = zeros(rows, self.width), list[range]()
        self.nbytes = self._cells.nbytes

    def written(self) -> Iterable[range]:
        return self._written

    def write(self, columns: range, batches: Iterable[Array], runtime: Runtime, strip: int = 0) -> None:
        if not self._written:
            clear(self._cells, runtime)  # getting the pages takes longer than copying into them
        rest = self._cells[:, columns.start :]
        for batch in batches:
            rest[: len(batch), : batch.shape[1]] = batch
            rest = rest[len(batch) :]
        self._written.append(columns)

    def read_into(self, out: Array, start: int, column: int) -> None:
        out[:] = self._cells[start : start + len(out), column : column + out.shape[1]]

    def remove(self) -> None:
        del self._cells


def clear(cells: Array, runtime: Runtime) -> None:
    """Fill an array with zeros, on threads."""
    runtime.each(lambda part: part.fill(0), np.array_split(cells, 1 + cells.nbytes // _CLEARED_BYTES))


def zeros(*shape: int) -> Array:
    """Allocate an array for random access: on huge pages, and given back to the system when dropped."""
    return np.frombuffer(allocate(4 * math.prod(shape)), np.float32).reshape(shape)


def even_width(width: int, most: int) -> int:
    """Find the width of the fewest strips, about alike and at most `most` wide, that cover `width`."""
    strips = ceil_div(width, max(LANES, most - most % LANES))
    return round_up(ceil_div(width, strips), LANES)


@inline
def add_row(target: Array, to: int, source: Array, row: int, scale: np.float32, width: int) -> None:
    """Add a row of `source`, scaled, to a row of `target`. A column's result is the same at any width."""
    to, row, whole = to * width, row * width, width & -16
    for k in range(0, whole, 16):
        store(target, to + k, load16(target, to + k) + scale * load16(source, row + k))
    for k in range(whole, width, 4):
        store(target, to + k, load4(target, to + k) + scale * load4(source, row + k))
