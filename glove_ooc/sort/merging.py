"""Merging sorted runs on threads, each of which takes a range of keys.

A range needs a read from every run, and a read takes the GIL for a while. So where many threads merge many
files, they first take a group of runs each, over a *stretch* of keys that is far longer than a range:

    files       a  b  c  d  e  f
    a stretch   ab    cd    ef       in memory
    its ranges  abcdef | abcdef | abcdef | abcdef
"""

from collections.abc import Iterator, Sequence

import numpy as np

from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.packed import FileRun
from glove_ooc.sort.records import RECORD_BYTES, Records, Reducer, merge
from glove_ooc.units import ceil_div

_MERGED_BYTES = 3 * RECORD_BYTES  # a record is held once as read, and twice to merge
_RANGE_PER_RUN = 1 << 15  # records that a thread takes from each run, if the room allows
_STRETCH_PER_THREAD = 1 << 20  # records
_GROUPS = 24
_MANY_THREADS = 8  # fewer hardly wait for the GIL


class MemoryRun:
    """Sorted records, to be merged as a `FileRun` is."""

    step = 1 << 10

    def __init__(self, records: Records) -> None:
        self.between, self.size, self.fences = records.between, records.size, records.keys[:: self.step]


Runs = Sequence[MemoryRun] | Sequence[FileRun]
Bounds = tuple[int, int | None]  # of keys; None is the end


def merged(runs: Runs, reduce: Reducer, runtime: Runtime, label: str) -> Iterator[Records]:
    """Yield all the records of `runs` in key order. Equal keys keep the order of the runs."""
    with runtime.report.progress(label, sum(run.size for run in runs), "records") as advance:
        if stretch := _stretch_records(runs, runtime):
            for bounds in _cut(runs, stretch):
                size, groups = _merged_groups(runs, bounds, reduce, runtime)
                left = runtime.less(RECORD_BYTES * size)
                yield from (records for _, records in _merged_ranges(groups, reduce, left))
                groups.clear()
                advance(size)
        else:
            for size, records in _merged_ranges(runs, reduce, runtime):
                advance(size)
                yield records


def _merged_between(runs: Runs, bounds: Bounds, reduce: Reducer) -> tuple[int, Records]:
    """Return how many records the runs have within the bounds, and what those reduce to."""
    records = merge([run.between(*bounds) for run in runs])
    return records.size, reduce(records)


def _merged_ranges(runs: Runs, reduce: Reducer, runtime: Runtime) -> Iterator[tuple[int, Records]]:
    size = _range_records(runs, runtime)
    bytes_each = _MERGED_BYTES * (size + _read_in_vain(runs))
    return runtime.map(lambda bounds: _merged_between(runs, bounds, reduce), _cut(runs, size), bytes_each)


def _merged_groups(
    runs: Runs, bounds: Bounds, reduce: Reducer, runtime: Runtime
) -> tuple[int, list[MemoryRun]]:
    each = ceil_div(len(runs), _GROUPS)
    groups = [runs[first : first + each] for first in range(0, len(runs), each)]
    sizes, parts = zip(*runtime.map(lambda some: _merged_between(some, bounds, reduce), groups), strict=True)
    return sum(sizes), list(map(MemoryRun, parts))


def _cut(runs: Runs, records: int) -> list[Bounds]:
    """Cut the keys into ranges of about so many records."""
    pages = max(1, records // max((run.step for run in runs), default=1))
    fences = np.sort(np.concatenate([np.empty(0, np.uint64), *(run.fences for run in runs)]))
    edges = list(dict.fromkeys(fences[pages::pages].tolist()))
    return list(zip([0, *edges], [*edges, None], strict=True))


def _read_in_vain(runs: Runs) -> int:
    """Count the records that are read with a range and lie outside it: up to a page of each run."""
    return sum(run.step for run in runs)


def _range_records(runs: Runs, runtime: Runtime) -> int:
    """Choose how many records a thread merges at once: few enough that every thread has some, and room."""
    step = max((run.step for run in runs), default=1)
    spread = min(sum(run.size for run in runs), runtime.room // _MERGED_BYTES) // (2 * runtime.threads)
    least = 2 * step * max(8, len(runs))
    most = min(Share.KEY_RANGE.of(runtime.room) // RECORD_BYTES, _RANGE_PER_RUN * max(8, len(runs)))
    return max(step, min(most, max(least, spread)))


def _stretch_records(runs: Runs, runtime: Runtime) -> int:
    """Choose how many records all threads merge at once, or 0 if they should go straight to ranges."""
    if runtime.threads < _MANY_THREADS or len(runs) <= _GROUPS or isinstance(runs[0], MemoryRun):
        return 0
    fitting = Share.KEY_STRETCH.of(runtime.room) // _MERGED_BYTES - 2 * _read_in_vain(runs)
    stretch = min(fitting, _STRETCH_PER_THREAD * runtime.threads)
    return stretch if stretch >= 2 * _RANGE_PER_RUN * len(runs) else 0
