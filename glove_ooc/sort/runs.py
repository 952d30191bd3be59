"""The external sort: sorted runs in HDF5 files, merged by key range with bounded fan-in.

A run covers a span of its input and is named by it, as in `pairs-0-16.h5`. The names are all the
state there is: a resume works on the gaps between the spans, and a run whose span lies inside
another's has been merged already. A merge requires the spans to cover the input exactly.

A run's header may have a `total`, which a merge adds up: it is how a stage proves that nothing was lost.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.errors import ResourceError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import RECORD_BYTES, Records, Reducer, merge, sort
from glove_ooc.storage import files
from glove_ooc.storage.arrays import CHUNK_ITEMS, ArrayFile, Format, write_arrays
from glove_ooc.units import MIB

RUN = Format("sorted run", 1)
Span = tuple[int, int]
_CHUNK_BYTES = CHUNK_ITEMS * RECORD_BYTES
_LARGEST_FAN_IN = 64
_LARGEST_BATCH = 1 << 20
_BATCHES_PER_RUN = 256


class MemoryRun:
    def __init__(self, records: Records) -> None:
        self.records, self.size = records, records.size
        self.fences = records.keys[::CHUNK_ITEMS]

    def between(self, low: int, high: int | None) -> Records:
        return _trim(self.records, low, high)


class FileRun:
    """`fences` holds the first key of each chunk, so a key range is found without reading the run."""

    def __init__(self, path: Path) -> None:
        self.file = ArrayFile(path, RUN)
        self.size = self.file.length("keys")
        self.total: int = self.file.header.get("total", 0)
        self.fences = self.file.read("fences")

    def between(self, low: int, high: int | None) -> Records:
        first, last = _bounds(self.fences, low, high)
        start, stop = max(first - 1, 0) * CHUNK_ITEMS, last * CHUNK_ITEMS
        return _trim(Records(*(self.file.read(name, start, stop) for name in Records._fields)), low, high)


def _bounds(keys: Array, low: int, high: int | None) -> Span:
    stop = len(keys) if high is None else keys.searchsorted(np.uint64(high))
    return int(keys.searchsorted(np.uint64(low))), int(stop)


def _trim(records: Records, low: int, high: int | None) -> Records:
    return records.slice(*_bounds(records.keys, low, high))


def write_run(
    path: Path, batches: Iterable[Records], header: dict[str, Any] | None = None, **extras: Array
) -> None:
    """Store sorted batches as a run, with any other arrays that belong with it."""
    dtypes = {"keys": "<u8", "values": "<u8", "fences": "<u8"} | {n: a.dtype.str for n, a in extras.items()}
    with write_arrays(path, RUN, dtypes) as writer:
        for batch in batches:
            writer.append(fences=batch.keys[-writer.length("keys") % CHUNK_ITEMS :: CHUNK_ITEMS])
            writer.append(keys=batch.keys, values=batch.values)
        for name, array in extras.items():
            writer.append(**{name: array})
        writer.header = header or {}


def merged(
    runs: Sequence[MemoryRun | FileRun], reduce: Reducer, runtime: Runtime, label: str
) -> Iterator[Records]:
    """All the records of `runs` in key order. Threads take separate key ranges."""
    chunks = max(1, min(Share.KEY_RANGE.of(runtime.room) // _CHUNK_BYTES, max(8, len(runs))))
    fences = np.sort(np.concatenate([np.empty(0, np.uint64), *(run.fences for run in runs)]))
    edges = [0, *np.unique(fences[chunks::chunks]).tolist(), None]

    def merge_range(bounds: tuple[Any, Any]) -> tuple[int, Records]:
        records = merge([run.between(*bounds) for run in runs])
        return records.size, reduce(records)

    # A range holds its own chunks and part of one more from each run: once as read, twice to merge.
    bytes_each = 3 * (chunks + len(runs)) * _CHUNK_BYTES
    with runtime.report.progress(label, sum(run.size for run in runs), "records") as advance:
        for size, records in runtime.map(merge_range, itertools.pairwise(edges), bytes_each):
            advance(size)
            yield records


def merge_files(inputs: Sequence[Path], output: Path, reduce: Reducer, label: str, runtime: Runtime) -> None:
    if not output.exists():  # a job may run twice
        runs = [FileRun(path) for path in inputs]
        write_run(output, merged(runs, reduce, runtime, label), {"total": sum(run.total for run in runs)})


@dataclass(frozen=True)
class RunFolder:
    folder: Path
    name: str

    @staticmethod
    def names(name: str) -> str:
        """The pattern of the runs' file names, as `Scratch` takes it."""
        return rf"{name}-(\d+)-(\d+)\.h5"

    def path(self, span: Span) -> Path:
        return self.folder / f"{self.name}-{span[0]}-{span[1]}.h5"

    def spans(self) -> list[Span]:
        """The finished runs, in order. This removes those that a merge has replaced."""
        names = (re.fullmatch(self.names(self.name), path.name) for path in self.folder.iterdir())
        found = sorted(((int(m[1]), int(m[2])) for m in names if m), key=lambda span: (span[0], -span[1]))
        spans: list[Span] = []
        for span in found:
            if spans and span[0] < spans[-1][1]:
                files.remove(self.path(span))
            else:
                spans.append(span)
        return spans

    def clear(self) -> None:
        files.remove_all(map(self.path, self.spans()))

    def gaps(self, total: int) -> list[Span]:
        """The spans of an input of `total` items that no run covers yet."""
        edges = [0, *itertools.chain(*self.spans()), total]
        return [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]

    def total(self, items: int) -> int:
        """The sum of the runs' totals. They must cover an input of this many items."""
        return sum(FileRun(path).total for path in self._cover(items).values())

    def _cover(self, inputs: int | Sequence[Path]) -> dict[Span, Path]:
        """The files that hold each item of the input exactly once, in order."""
        items, sources = (inputs, ()) if isinstance(inputs, int) else (len(inputs), inputs)
        paths = {(k, k + 1): sources[k] for gap in self.gaps(items) if sources for k in range(*gap)}
        paths = dict(sorted({**paths, **{span: self.path(span) for span in self.spans()}}.items()))
        edges = [0, *itertools.chain(*paths), items]
        for gap in zip(edges[::2], edges[1::2], strict=True):
            if gap[0] != gap[1]:  # the other runs stay, and the next command makes only this one
                raise ResourceError(f"the sorted run {self.path(gap)} is missing: run the command again")
        return paths

    def merged(
        self, reduce: Reducer, runtime: Runtime, label: str, inputs: int | Sequence[Path]
    ) -> Iterator[Records]:
        """The records of all the runs, after as many passes as the fan-in needs.

        `inputs` is the number of items that the runs must cover. Or it is the items themselves, as runs kept
        for another use, which stand in wherever no run covers them yet.
        """
        fan_in = max(4, min(_LARGEST_FAN_IN, runtime.room // (12 * MIB)))
        while True:
            paths = self._cover(inputs)
            if len(paths) <= fan_in:
                return merged([FileRun(path) for path in paths.values()], reduce, runtime, label)
            jobs = [
                functools.partial(
                    merge_files,
                    [paths[s] for s in group],
                    self.path((group[0][0], group[-1][1])),
                    reduce,
                    label,
                )
                for group in _groups(list(paths), fan_in)
            ]
            for _ in runtime.run_jobs(jobs):
                self.spans()

    def sort(
        self,
        total: int,
        read: Callable[[int, int], Records],
        reduce: Reducer,
        runtime: Runtime,
        label: str,
        lowest_bit: int = 0,
    ) -> Iterator[Records]:
        """Sort an input of `total` items. `read(start, stop)` gives at most one record for each.

        Key bits under `lowest_bit` must be in order already. An input that fits in memory is not spilled.
        """
        working = runtime.beside(Share.RUN)
        batch = max(1, min(_LARGEST_BATCH, working.room // (32 * RECORD_BYTES)))
        per_run = batch * max(1, min(_BATCHES_PER_RUN, Share.RUN.of(runtime.room) // (batch * RECORD_BYTES)))
        gaps = self.gaps(total)

        def sorted_span(span: Span) -> Iterator[Records]:
            def sort_batch(start: int) -> MemoryRun:
                return MemoryRun(reduce(sort(read(start, min(start + batch, span[1])), lowest_bit)))

            runs = list(working.map(sort_batch, range(*span, batch), 5 * RECORD_BYTES * batch))
            return merged(runs, reduce, working, label)

        if gaps == [(0, total)] and total <= per_run:
            return sorted_span((0, total))
        done = total - sum(stop - start for start, stop in gaps)
        with runtime.report.progress(label, total, "records", done) as advance:
            for start, stop in gaps:
                for span in itertools.pairwise([*range(start, stop, per_run), stop]):
                    write_run(self.path(span), sorted_span(span))
                    runtime.stop.progressed = True
                    advance(span[1] - span[0])
        return self.merged(reduce, runtime, f"{label}, merging", total)


def _groups(spans: list[Span], fan_in: int) -> Iterator[list[Span]]:
    """Neighbours to merge in one pass: no more than it takes to leave `fan_in` runs."""
    excess = len(spans) - fan_in
    while excess > 0 and len(spans) > 1:
        size = min(fan_in, excess + 1)
        yield spans[:size]
        spans, excess = spans[size:], excess - size + 1
