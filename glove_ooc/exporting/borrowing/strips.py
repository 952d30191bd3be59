"""A matrix in scratch files, cut across into bands and down into strips:

                 NAME-0-8.flat    NAME-8-12.flat
              +-------+-------+    +-------+
      band 0  |   0   |   1   |    |   0   |     A file has some columns of all rows, in one or more
              +-------+-------+    +-------+     strips. It stores the cells in the order shown, and
      band 1  |   2   |   3   |    |   1   |     each is one chunk, with its own checksum.
              +-------+-------+    +-------+

A file appears whole or not at all, so the names in the folder are all that a resume needs.
"""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from glove_ooc.exporting.borrowing.matrix import Matrix
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage import files
from glove_ooc.storage.arrays import ArrayFile, write_flat
from glove_ooc.storage.checked_json import Format
from glove_ooc.units import ceil_div, round_up

_STRIPS = Format("strips", 1)


class Strips(Matrix):
    """A matrix with a name in a folder."""

    def __init__(self, folder: Path, name: str, rows: int, dim: int) -> None:
        super().__init__(rows, dim)
        self._folder, self._name = folder, name

    def written(self) -> dict[range, Path]:
        paths = self._folder.glob(f"{self._name}-*-*.flat")
        return {range(*map(int, path.stem.split("-")[-2:])): path for path in paths}

    def remove(self) -> None:
        files.remove_all(self.written().values())

    def write(self, columns: range, batches: Iterable[Array], runtime: Runtime, strip: int = 0) -> None:
        strip = strip or len(columns)
        path = self._folder / f"{self._name}-{columns.start}-{columns.stop}.flat"
        with write_flat(path, _STRIPS, {"cells": "<f4"}, self.band * strip) as out:
            out.header = {"strip": strip}
            for band in _regrouped(batches, self.band, round_up(len(columns), strip)):
                out.append(cells=band.reshape(len(band), -1, strip).swapaxes(0, 1).ravel())
        runtime.stop.progressed = True

    @functools.cached_property
    def _files(self) -> dict[range, ArrayFile]:
        return {columns: ArrayFile(path, _STRIPS) for columns, path in self.written().items()}

    def read_into(self, out: Array, start: int, column: int) -> None:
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
