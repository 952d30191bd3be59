"""A matrix in scratch files, which can be written and read both by rows and by columns.

Borrowing needs both. Finding a row's length takes all its columns, whereas a product with the counts takes
all the rows, but of any few columns. So a matrix is cut across into bands and down into strips:

                 NAME-0-8.flat    NAME-8-12.flat
              +-------+-------+    +-------+
      band 0  |   0   |   1   |    |   0   |     A file has some columns of all rows, in one or more
              +-------+-------+    +-------+     strips. It stores the cells in the order shown, and
      band 1  |   2   |   3   |    |   1   |     each is one chunk, with its own checksum.
              +-------+-------+    +-------+

A file appears whole or not at all, so the names in the folder are all that a resume needs.
"""

import functools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.instructions import load4, load16, store
from glove_ooc.native.jit import inline
from glove_ooc.storage import files
from glove_ooc.storage.arrays import ArrayFile, write_flat
from glove_ooc.storage.checked_json import Format
from glove_ooc.storage.direct import allocate
from glove_ooc.units import MIB, ceil_div, round_up

LANES = 4  # every width is a multiple of this, and columns beyond the dimension hold zeros
BAND_BYTES = MIB
WRITER_BYTES = 6 * MIB + 4 * BAND_BYTES  # the file's buffers, and a band on its way into them
_BAND_ROWS = 8192
_STRIPS = Format("strips", 1)


class Strips:
    """A float32 matrix with a name in a folder. Any number of threads may read, or write other columns."""

    def __init__(self, folder: Path, name: str, rows: int, dim: int) -> None:
        self._folder, self._name, self.rows = folder, name, rows
        self.width = round_up(dim, LANES)
        self.band = min(_BAND_ROWS, BAND_BYTES // (4 * self.width))  # rows; the dimension alone decides

    def _paths(self) -> dict[range, Path]:
        paths = self._folder.glob(f"{self._name}-*-*.flat")
        return {range(*map(int, path.stem.split("-")[-2:])): path for path in paths}

    def missing(self, most: int) -> list[range]:
        """List the columns that are not yet stored, in ranges of at most `most`."""
        wanted, first = [], 0
        for stored in [*sorted(self._paths(), key=min), range(self.width, self.width)]:
            wanted += [range(k, min(k + most, stored.start)) for k in range(first, stored.start, most)]
            first = stored.stop
        return wanted

    @property
    def complete(self) -> bool:
        return not self.missing(self.width)

    def remove(self) -> None:
        files.remove_all(self._paths().values())

    def write(self, columns: range, batches: Iterable[Array], strip: int = 0) -> None:
        """Store some columns of all rows, in strips of this width or else in one."""
        strip = strip or len(columns)
        path = self._folder / f"{self._name}-{columns.start}-{columns.stop}.flat"
        with write_flat(path, _STRIPS, {"cells": "<f4"}, self.band * strip) as out:
            out.header = {"strip": strip}
            for band in _regrouped(batches, self.band, round_up(len(columns), strip)):
                out.append(cells=band.reshape(len(band), -1, strip).swapaxes(0, 1).ravel())

    @functools.cached_property
    def _files(self) -> dict[range, ArrayFile]:
        return {columns: ArrayFile(path, _STRIPS) for columns, path in self._paths().items()}

    def read(self, start: int, stop: int) -> Array:
        """Read whole rows of the complete matrix."""
        rows = np.empty((min(stop, self.rows) - start, self.width), np.float32)
        self.read_into(rows, start, 0)
        return rows

    def read_into(self, out: Array, start: int, column: int) -> None:
        """Fill `out` from the complete matrix, starting at this row and column."""
        for stored, file in self._files.items():
            left, right = max(column, stored.start), min(column + out.shape[1], stored.stop)
            if left >= right:
                continue
            strip = file.header["strip"]
            first, last = (left - stored.start) // strip, ceil_div(right - stored.start, strip)
            skipped = left - stored.start - first * strip
            for top in range(start - start % self.band, start + len(out), self.band):
                height, before = min(self.band, self.rows - top), top * round_up(len(stored), strip)
                cells = file.read("cells", before + first * height * strip, before + last * height * strip)
                band = cells.reshape(-1, height, strip).swapaxes(0, 1).reshape(height, -1)
                wanted = band[max(start - top, 0) : start + len(out) - top, skipped:][:, : right - left]
                out[max(top - start, 0) :][: len(wanted), left - column : right - column] = wanted


def _regrouped(batches: Iterable[Array], height: int, width: int) -> Iterator[Array]:
    """Yield the batches' rows in bands, with zeros to the right. Each band is valid until the next."""
    band, filled = np.zeros((height, width), np.float32), 0
    for rest in batches:
        while len(rest):
            some, rest = rest[: height - filled], rest[height - filled :]
            band[filled : filled + len(some), : some.shape[1]] = some
            if (filled := filled + len(some)) == height:
                yield band
                filled = 0
    if filled:
        yield band[:filled]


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
