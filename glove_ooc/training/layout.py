"""The pairs in tile order, which can always be made again from the counts: in memory, or in a file.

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
from glove_ooc.storage.lazy import AnyArray
from glove_ooc.training.plan import fits
from glove_ooc.training.tiling import Dealing, Sweep, key_pairs, tile_numbers

PAIR = np.dtype([("column", "<u2"), ("row", "<u2"), ("log_x", "<f4")])  # with local ids
_LAYOUT = Format("layout", 1)
_LABEL = "laying out"
_STEP = 1 << 18
_HELD_PAIRS = 1 << 25  # for each thread: a few seconds of work


class Layout:
    def __init__(self, pairs: AnyArray, halves: AnyArray, plan: Plan, symmetric: bool) -> None:
        self.pairs, self._halves, self._plan, self.symmetric = pairs, halves, plan, symmetric
        self.nbytes = sum(each.nbytes for each in (pairs, halves) if isinstance(each, np.ndarray))

    def halves(self, sweep: Sweep) -> Array:
        """Read where each half of the sweep's tiles starts, and where the last one ends."""
        tiles = tile_numbers(self._plan, sweep)
        return self._halves[2 * tiles.start : 2 * tiles.stop + 1]

    def sample(self, size: int) -> Array:
        """Read about `size` pairs. The first are as good as any, unless they are the head's."""
        stored = len(self.pairs)
        if not self._plan.head or stored <= size:
            return self.pairs[:size]
        return np.concatenate([self.pairs[k : k + size // 16] for k in range(0, stored, stored // 16)])


def stays_in_memory(stored: int, plan: Plan, runtime: Runtime) -> bool:
    """Tell whether the layout of so many pairs gets no file: it fits, and a resume soon makes it again."""
    return (
        stored <= _HELD_PAIRS * runtime.threads
        and fit_buckets(stored, 2 * plan.tiles, runtime.room)
        and fits(plan, runtime.room - 2 * plan.layout_bytes(stored))
    )


def lay_out(counts: CountsFile, plan: Plan, folder: Path, runtime: Runtime) -> Layout:
    """Make the layout, or finish it in `folder`, or find it there."""
    path, runs, halves = folder / "layout.h5", RunFolder(folder, "pairs"), 2 * plan.tiles

    def keyed(start: int, stop: int) -> Records:
        pairs, records = counts.read(start, stop), Records.empty(stop - start)
        log_x = counts.values(pairs)
        log_x = np.log(log_x, out=log_x).astype(np.float32)
        key_pairs(pairs.rows, pairs.columns, log_x.view(np.uint32), Dealing.of(plan), *records)
        return records

    def bucketed() -> BucketSort:
        """The counts are in the order of the local ids already, so only the halves' numbers need sorting."""
        return BucketSort(counts.stored, halves, keyed, runtime, _LABEL)

    if not path.exists() and stays_in_memory(counts.stored, plan, runtime):
        runs.clear()
        ordered = bucketed()
        return Layout(ordered.whole().view(PAIR), ordered.starts, plan, counts.header.symmetric)
    if not path.exists():
        # A read checks whole chunks, so they should not be much larger than a sweep.
        chunk_items = min(CHUNK_ITEMS, max(8192, counts.stored * plan.strata // plan.tiles))
        if fit_buckets(counts.stored, halves, runtime.room) and not runs.spans():
            write = functools.partial(_write_buckets, bucketed())
        else:
            batches = runs.sort(counts.stored, keyed, unreduced, runtime, _LABEL, lowest_bit=32)
            write = functools.partial(_write_merged, batches, halves)
        with write_arrays(path, _LAYOUT, {"pairs": PAIR, "halves": "<i8"}, chunk_items) as writer:
            write(writer)
        runtime.stop.progressed = True
    runs.clear()
    file = ArrayFile(path, _LAYOUT)
    return Layout(file.lazy("pairs"), file.lazy("halves"), plan, counts.header.symmetric)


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
