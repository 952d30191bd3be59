"""The external sort: sorted runs in files, merged with bounded fan-in.

A run covers a span of its input and is named by it, as in `pairs-0-16.flat`. The names are all the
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

import numpy as np

from glove_ooc.errors import ResourceError
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.merging import MemoryRun, merged
from glove_ooc.sort.packed import FileRun, write_run
from glove_ooc.sort.records import RECORD_BYTES, Records, Reducer, sort
from glove_ooc.storage import files
from glove_ooc.units import MIB

Span = tuple[int, int]
Sorted = tuple[int, Records]  # how far an input has been read, and the sorted records of its latest stretch
_LARGEST_FAN_IN, _ROOM_PER_RUN = 256, 8 * MIB
_LARGEST_BATCH = 1 << 20
_BATCHES_PER_RUN = 256
_PACKED_BYTES = 12  # of a record whose value takes all its 8
_OVERGROWN = 2.5  # runs that take so many times the disk of their largest are worth merging


def merge_files(inputs: Sequence[Path], output: Path, reduce: Reducer, label: str, runtime: Runtime) -> None:
    if not output.exists():  # a job may run twice
        runs = [FileRun(path) for path in inputs]
        write_run(output, merged(runs, reduce, runtime, label), {"total": sum(run.total for run in runs)})


def sorted_batches(
    span: Span, read: Callable[[int, int], Records], reduce: Reducer, runtime: Runtime, lowest_bit: int = 0
) -> Iterator[Sorted]:
    """Sort batches for `RunFolder.collect`. `read(start, stop)` gives at most one record for each item.

    Key bits under `lowest_bit` must be in order already.
    """
    working = runtime.within(Share.NEW_BATCHES)
    size = max(1, min(_LARGEST_BATCH, working.room // (32 * RECORD_BYTES)))

    def sort_batch(start: int) -> Sorted:
        stop = min(start + size, span[1])
        records = reduce(sort(read(start, stop), lowest_bit))
        return stop, records if records.size == stop - start else Records(*map(np.copy, records))

    return working.map(sort_batch, range(*span, size), 5 * RECORD_BYTES * size)


@dataclass(frozen=True)
class RunFolder:
    """The runs of one sort, which share a name in a scratch folder."""

    folder: Path
    name: str

    @staticmethod
    def names(name: str) -> str:
        """Return the pattern of the runs' file names, as `Scratch` takes it."""
        return rf"{name}-(\d+)-(\d+)\.(?:flat|h5)"  # release 0.2 wrote HDF5

    def path(self, span: Span) -> Path:
        return self.folder / f"{self.name}-{span[0]}-{span[1]}.flat"

    def spans(self) -> list[Span]:
        """List the finished runs, in order. This removes those that a merge has replaced."""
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
        """List the spans of an input of `total` items that no run covers yet."""
        edges = [0, *itertools.chain(*self.spans()), total]
        return [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]

    def reached(self) -> int:
        """Return how far the runs cover the input without a gap. This removes any beyond one."""
        reached = 0
        for span in self.spans():
            if span[0] == reached:
                reached = span[1]
            else:
                files.remove(self.path(span))
        return reached

    def total(self, items: int) -> int:
        """Add up the runs' totals. The runs must cover an input of this many items."""
        return sum(FileRun(path).total for path in self._cover(items).values())

    def _cover(self, inputs: int | Sequence[Path]) -> dict[Span, Path]:
        """Find the files that hold each item of the input exactly once, in order."""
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
        """Merge all the runs, in as many passes as the fan-in needs.

        `inputs` is the number of items that the runs must cover. Or it is the items themselves, as runs kept
        for another use, which stand in wherever no run covers them yet.
        """
        while len(paths := self._cover(inputs)) > _fan_in(runtime):
            self._merge_pass(paths, _fan_in(runtime), reduce, runtime, label)
        return merged([FileRun(path) for path in paths.values()], reduce, runtime, label)

    def shrink(self, reduce: Reducer, runtime: Runtime, label: str) -> None:
        """Merge the runs so far into one, if they have outgrown the largest of them.

        Called after each new run, this keeps the runs within a few times the size of their merged result,
        however often they repeat each other's keys. It makes merging at most two thirds more work.
        """
        spans = self.spans()
        sizes = [self.path(span).stat().st_size for span in spans]
        if spans and not self.gaps(spans[-1][1]) and sum(sizes) > _OVERGROWN * max(sizes):
            while len(paths := self._cover(spans[-1][1])) > 1:
                self._merge_pass(paths, 1, reduce, runtime, label)

    def _merge_pass(
        self, paths: dict[Span, Path], wanted: int, reduce: Reducer, runtime: Runtime, label: str
    ) -> None:
        """Merge adjacent runs, but no more of them than it takes to leave `wanted` runs."""
        spans, excess, jobs = list(paths), len(paths) - wanted, []
        while excess > 0 and len(spans) > 1:
            size = min(_fan_in(runtime), excess + 1)
            group, spans, excess = spans[:size], spans[size:], excess - size + 1
            output = self.path((group[0][0], group[-1][1]))
            jobs.append(functools.partial(merge_files, [paths[s] for s in group], output, reduce, label))
        for _ in runtime.run_jobs(jobs):
            self.spans()

    def collect(
        self,
        batches: Iterable[Sorted],
        reduce: Reducer,
        runtime: Runtime,
        label: str,
        total: int | None = None,
    ) -> Iterator[Records]:
        """Merge sorted batches, which carry on from where the runs have `reached`.

        Making the batches may take Share.NEW_BATCHES. An input that fits in memory is not spilled. Progress
        is in items of the input if their `total` is known, and else in records.
        """
        start = stop = self.reached()
        held, working = list[MemoryRun](), runtime.beside(Share.RUN)
        most = Share.RUN.of(runtime.room) // RECORD_BYTES

        def spill() -> int:
            writing = working.less(Share.NEW_BATCHES.of(runtime.room))
            write_run(self.path((start, stop)), merged(held, reduce, writing, label))
            held.clear()
            runtime.stop.progressed = True
            return stop

        with runtime.report.progress(label, total, "records", start if total else 0) as advance:
            for end, records in batches:
                if held and (
                    len(held) == _BATCHES_PER_RUN or sum(r.size for r in held) + records.size > most
                ):
                    start = spill()
                held.append(MemoryRun(records))
                advance(end - stop if total else records.size)
                stop = end
            if start and held:
                spill()
        label = f"{label}, merging"
        return self.merged(reduce, runtime, label, stop) if start else merged(held, reduce, working, label)

    def sort(
        self,
        total: int,
        read: Callable[[int, int], Records],
        reduce: Reducer,
        runtime: Runtime,
        label: str,
        lowest_bit: int = 0,
    ) -> Iterator[Records]:
        """Sort an input of `total` items. The other arguments are those of `sorted_batches`."""
        batches = sorted_batches((self.reached(), total), read, reduce, runtime, lowest_bit)
        return self.collect(batches, reduce, runtime, label, total)


def disk_to_sort(records: int, room: int) -> int:
    """Estimate the most disk that the runs of so many pairs take."""
    return _PACKED_BYTES * records if RECORD_BYTES * records > Share.RUN.of(room) else 0


def _fan_in(runtime: Runtime) -> int:
    """Return how many runs a merge takes at once."""
    return max(4, min(_LARGEST_FAN_IN, runtime.room // _ROOM_PER_RUN))
