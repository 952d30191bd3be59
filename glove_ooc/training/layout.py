"""The pairs in tile order, in a file that can always be made again from the counts.

A tile has two halves: the pairs whose row is in its first stratum, then those whose row is in its
second. Half h holds `pairs[halves[h] : halves[h + 1]]`, sorted by row so that a row stays in cache.
"""

import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from glove_ooc.counts.file import CountsFile
from glove_ooc.model.partitioning import Plan
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.buckets import BucketSort, fit_buckets
from glove_ooc.sort.records import Records, unreduced
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage.arrays import CHUNK_ITEMS, ArrayFile, ArrayWriter, write_arrays
from glove_ooc.storage.checked_json import Format
from glove_ooc.training.tiling import Dealing, Sweep, key_pairs, tile_numbers

PAIR = np.dtype([("column", "<u2"), ("row", "<u2"), ("log_x", "<f4")])  # with local ids
_LAYOUT = Format("layout", 1)
_LABEL = "laying out"
_STEP = 1 << 18


class Layout:
    def __init__(self, path: Path, plan: Plan, symmetric: bool) -> None:
        self._file, self._plan, self.symmetric = ArrayFile(path, _LAYOUT), plan, symmetric

    def halves(self, sweep: Sweep) -> Array:
        """Read where each half of the sweep's tiles starts, and where the last one ends."""
        tiles = tile_numbers(self._plan, sweep)
        return self._file.read("halves", 2 * tiles.start, 2 * tiles.stop + 1)

    def read(self, start: int, stop: int, out: Array | None = None) -> Array:
        return self._file.read("pairs", start, stop, out)

    def sample(self, size: int) -> Array:
        """Read about `size` pairs. The first are as good as any, unless they are the head's."""
        stored = self._file.length("pairs")
        if not self._plan.head or stored <= size:
            return self.read(0, size)
        return np.concatenate([self.read(k, k + size // 16) for k in range(0, stored, stored // 16)])


def lay_out(counts: CountsFile, plan: Plan, folder: Path, runtime: Runtime) -> Layout:
    """Make the layout in `folder`, or finish it, or find it there."""
    path, runs = folder / "layout.h5", RunFolder(folder, "pairs")

    def keyed(start: int, stop: int) -> Records:
        pairs, records = counts.read(start, stop), Records.empty(stop - start)
        log_x = counts.values(pairs)
        log_x = np.log(log_x, out=log_x).astype(np.float32)
        key_pairs(pairs.rows, pairs.columns, log_x.view(np.uint32), Dealing.of(plan), *records)
        return records

    if not path.exists():
        # A read checks whole chunks, so they should not be much larger than a sweep.
        round_pairs = counts.stored * plan.strata // plan.tiles
        chunk_items, halves = min(CHUNK_ITEMS, max(8192, round_pairs)), 2 * plan.tiles
        # The counts are in the order of the local ids already, so only the halves' numbers need sorting.
        if fit_buckets(counts.stored, halves, runtime.room) and not runs.spans():
            write = functools.partial(
                _write_buckets, BucketSort(counts.stored, halves, keyed, runtime, _LABEL)
            )
        else:
            batches = runs.sort(counts.stored, keyed, unreduced, runtime, _LABEL, lowest_bit=32)
            write = functools.partial(_write_merged, batches, halves)
        with write_arrays(path, _LAYOUT, {"pairs": PAIR, "halves": "<i8"}, chunk_items) as writer:
            write(writer)
        runtime.stop.progressed = True
    runs.clear()
    return Layout(path, plan, counts.header.symmetric)


def _write_buckets(ordered: BucketSort, writer: ArrayWriter) -> None:
    writer.append(halves=ordered.starts)
    for values in ordered.batches():
        writer.append(pairs=values.view(PAIR))


def _write_merged(batches: Iterable[Records], halves: int, writer: ArrayWriter) -> None:
    def note_starts(keys: Array, stop: int) -> None:
        for first in range(writer.length("halves"), stop, _STEP):
            bounds = np.arange(first, min(first + _STEP, stop), dtype=np.uint64) << np.uint64(32)
            writer.append(halves=writer.length("pairs") + keys.searchsorted(bounds))

    for batch in batches:
        note_starts(batch.keys, (int(batch.keys[-1]) >> 32) + 1 if batch.size else 0)
        writer.append(pairs=batch.values.view(PAIR))
    note_starts(np.empty(0, np.uint64), halves + 1)
