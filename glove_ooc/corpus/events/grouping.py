"""Sorting an event log on disk, and reading it back as a document for each group.

The log is read once into sorted runs, each of which says where reading goes on. They are merged straight
into the corpus's pieces. Groups come in the order of their hashes, which no budget changes, and in 64
*hash buckets* by the first six bits. A bucket stands for a file of text: a resume starts again at its own.

With `--group-by user --order-by time --column item`:

    user  time  item
    ann   9     tea           milk tea
    bob   2     jam     ->    jam
    ann   4     milk
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.corpus.events.keyed import KEY, Events, Keyed, keyed_events
from glove_ooc.corpus.events.logged import LoggedBatch
from glove_ooc.corpus.events.sessions import event_lines
from glove_ooc.corpus.pieces import Cursor, LeftOut, LineBatch, Section, batch_sections
from glove_ooc.errors import InputError
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import clauses
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.storage.arrays import CHUNK_ITEMS, ArrayFile, write_flat
from glove_ooc.storage.checked_json import Format
from glove_ooc.tabular.rows import MISSING_ADVICE
from glove_ooc.units import MIB
from glove_ooc.words import NEWLINE, Words

RUN_NAME = "events"
_BUCKET_BITS = 6
BUCKETS = 1 << _BUCKET_BITS
_RUN = Format("sorted events", 2)
_END = Cursor(source=2**62)
_LARGEST_RUN = 256 * MIB
_BLOCK_TEXT = MIB // 2
_MERGE_BYTES = 10 * MIB  # for each run: up to two blocks of it, and their copies while they are sorted
_EVENT_BYTES = 150  # while a block of events is sorted


@dataclass
class _Tally:
    """What a run's header says of the log, from its start to that run's end."""

    after: dict[str, Any] = field(default_factory=lambda: dataclasses.asdict(Cursor()))
    position: int = 0
    ungrouped: int = 0
    missing: int = 0
    bad: int = 0
    scales: list[str] = field(default_factory=list)


class EventLog:
    """The sorted runs of an event log, in a scratch folder.

    They keep the groups' names and the labels if it is `named`. A pause of `gap` seconds ends a session.
    """

    def __init__(self, folder: Path, named: bool = False, gap: float | None = None) -> None:
        self._runs, self._named, self._gap = RunFolder(folder, RUN_NAME), named, gap

    def clear(self) -> None:
        self._runs.clear()

    def rewind(self, sources: int) -> None:
        """Remove the runs that hold events from beyond the first so many sources."""
        while self._runs.spans() and not Cursor(**self._finished()[1].after).is_within(sources):
            files.remove(self._runs.path(self._runs.spans()[-1]))

    def sort(
        self, read: Callable[[Cursor], Iterator[LoggedBatch]], size: int | None, runtime: Runtime
    ) -> None:
        """Carry on until the whole log is in runs that are few enough to merge at once."""
        number, tally = self._finished()
        run_bytes = max(1, min(_LARGEST_RUN, Share.EVENT_RUN.of(runtime.room)))
        loads = _loads(
            read(Cursor(**tally.after)), self._named, tally, run_bytes, size, runtime.within(Share.EVENT_ROWS)
        )
        if Cursor(**tally.after) != _END:
            sorting = runtime.beside(Share.EVENT_ROWS)
            for _ in sorting.map(self._store, enumerate(loads, number), 3 * run_bytes):
                runtime.stop.progressed = True
        return_freed_memory()
        if any(dataclasses.astuple(left_out := self._left_out())):
            said = clauses(
                left_out.ungrouped
                and f"left out {left_out.ungrouped:,} events that have no value for --group-by",
                left_out.missing and f"left out {left_out.missing:,} events that have no value for --column",
                (left_out.ungrouped or left_out.missing) and MISSING_ADVICE,
                left_out.bad and f"skipped {left_out.bad:,} bad records whose group is unknown",
            )
            runtime.report.warn(said)
        self._merge_down(max(2, Share.EVENT_MERGE.of(runtime.room) // _MERGE_BYTES), runtime)

    def _left_out(self) -> LeftOut:
        tally = self._finished()[1]
        return LeftOut(tally.ungrouped, tally.missing, tally.bad)

    def _finished(self) -> tuple[int, _Tally]:
        """Return how many runs are finished without a gap, and the tally stored in the last."""
        if not (end := self._runs.reached()):
            return 0, _Tally()
        return end, _Tally(**ArrayFile(self._runs.path(self._runs.spans()[-1]), _RUN).header["tally"])

    def _store(self, numbered: tuple[int, tuple[list[Events], _Tally]]) -> None:
        number, (parts, tally) = numbered
        events = Events.join(parts)
        parts.clear()
        order = events.order()
        blocks = (events.take(order[at : at + CHUNK_ITEMS]) for at in range(0, len(order), CHUNK_ITEMS))
        _write_run(self._runs.path((number, number + 1)), blocks, dataclasses.asdict(tally))

    def _merge_down(self, fan_in: int, runtime: Runtime) -> None:
        """Merge the adjacent runs that cover least, until at most `fan_in` runs are left."""
        while len(spans := self._runs.spans()) > fan_in:
            size = min(fan_in, len(spans) - fan_in + 1)
            group = min(
                (spans[k : k + size] for k in range(len(spans) - size + 1)), key=lambda g: g[-1][1] - g[0][0]
            )
            runs = [ArrayFile(self._runs.path(span), _RUN) for span in group]
            with runtime.report.progress(
                "grouping, merging", sum(run.length("keys") for run in runs), "events"
            ) as advance:
                blocks = _merged(runs, range(BUCKETS), advance, runtime.within(Share.EVENT_ROWS))
                _write_run(self._runs.path((group[0][0], group[-1][1])), blocks, runs[-1].header["tally"])
            runtime.stop.progressed = True

    def _opened(self) -> list[ArrayFile]:
        return [ArrayFile(self._runs.path(span), _RUN) for span in self._runs.spans()]

    def merge_bytes(self) -> int:
        """Return the memory that `sections` takes, beside the room of its threads."""
        return len(self._runs.spans()) * _MERGE_BYTES

    def sections(self, start: Cursor, size: int | None, threads: Runtime) -> Iterator[Section]:
        """Yield the groups as text, from `start` on. Their progress adds up to `size`."""
        runs = self._opened()
        total = sum(run.length("keys") for run in runs)
        size = size or sum(run.length("text") for run in runs)
        done = sum(run.header["buckets"][start.source] for run in runs)

        def advance(events: int) -> None:
            nonlocal done
            done += events

        for bucket in range(start.source, BUCKETS):
            yield from batch_sections(
                "the grouped events",
                self._lines(_merged(runs, range(bucket, bucket + 1), advance, threads)),
                start if bucket == start.source else Cursor(bucket),
                Cursor(bucket + 1),
                lambda: size * done // max(1, total),
                self._left_out() if bucket == BUCKETS - 1 else LeftOut(),
            )

    def _lines(self, blocks: Iterator[Events]) -> Iterator[LineBatch]:
        return event_lines(blocks, self._named, self._gap)

    def names(self, runtime: Runtime) -> Iterator[Words]:
        """Yield the name of each line's group, in order."""
        runs = self._opened()
        with runtime.report.progress("naming", sum(run.length("keys") for run in runs), "events") as advance:
            for lines in self._lines(_merged(runs, range(BUCKETS), advance, runtime.within(Share.DECODERS))):
                yield lines.labels[0].slice(0, len(lines.labels[0]) - int(lines.text[-1] != NEWLINE))


def _loads(
    batches: Iterator[LoggedBatch],
    named: bool,
    tally: _Tally,
    run_bytes: int,
    size: int | None,
    runtime: Runtime,
) -> Iterator[tuple[list[Events], _Tally]]:
    """Yield the events for each run, with the tally at its end."""

    def keyed(batch: LoggedBatch) -> tuple[Cursor, int, str, Keyed]:
        rows = batch.rows()
        return (
            batch.after,
            batch.position,
            rows.place(0) if len(rows) else "",
            keyed_events(rows, batch.times, named),
        )

    parts, held = list[Events](), 0
    with runtime.report.progress("grouping", size, "B" if size else "events", tally.position) as advance:
        keyed_batches = runtime.map(keyed, runtime.stop.awaited(batches), lambda each: each.batch.nbytes)
        for after, position, place, found in keyed_batches:
            advance(position - tally.position if size else len(found.events))
            left_out = tally.ungrouped + found.ungrouped, tally.missing + found.missing, tally.bad + found.bad
            tally = _Tally(
                dataclasses.asdict(after), position, *left_out, sorted({*tally.scales, *found.scales})
            )
            if len(tally.scales) > 1:
                raise InputError(
                    f"--order-by has both numbers and times, which cannot be compared, near {place}"
                )
            parts.append(found.events)
            if (held := held + found.events.nbytes) >= run_bytes:
                yield parts, tally
                parts, held = [], 0
    yield parts, dataclasses.replace(tally, after=dataclasses.asdict(_END))


def _write_run(path: Path, blocks: Iterable[Events], tally: dict[str, Any]) -> None:
    bucketed = np.zeros(BUCKETS, np.int64)
    with write_flat(path, _RUN, {"keys": KEY, "offsets": "<i8", "text": "u1"}) as writer:
        writer.append(offsets=np.zeros(1, np.int64))
        for block in blocks:
            bucketed += np.bincount(
                (block.hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64), minlength=BUCKETS
            )
            writer.append(keys=block.keys)
            writer.append(offsets=block.tokens.offsets[1:] + writer.length("text"))
            writer.append(text=block.tokens.text)
        writer.header = {"tally": tally, "buckets": [0, *np.cumsum(bucketed).tolist()]}


class _RunReader:
    """The events of some buckets of a run, of which the next are in `held`."""

    def __init__(self, run: ArrayFile, first: int, stop: int) -> None:
        self._run, self._at, self._stop = run, run.header["buckets"][first], run.header["buckets"][stop]
        self.held = Events.join([])

    @property
    def has_more(self) -> bool:
        return bool(self._at < self._stop)

    def refill(self) -> None:
        if self.has_more and len(self.held) < CHUNK_ITEMS // 2 and len(self.held.tokens.text) < _BLOCK_TEXT:
            stop = min(self._stop, self._at + CHUNK_ITEMS - self._at % CHUNK_ITEMS)
            offsets = self._run.read("offsets", self._at, stop + 1)
            offsets = offsets[: max(2, int(offsets.searchsorted(offsets[0] + _BLOCK_TEXT)))]
            tokens = Words(self._run.read("text", offsets[0], offsets[-1]), offsets - offsets[0])
            block = Events(self._run.read("keys", self._at, self._at + len(tokens)), tokens)
            self._at += len(block)
            self.held = Events.join([self.held, block])

    def take(self, size: int) -> Events:
        taken, self.held = self.held.slice(0, size), self.held.slice(size, len(self.held))
        return taken


def _merged(
    runs: Sequence[ArrayFile], buckets: range, advance: Callable[[int], object], threads: Runtime
) -> Iterator[Events]:
    """Yield the events of some buckets in order, with ties in the order of the runs."""

    def in_order(parts: list[Events]) -> Events:
        events = Events.join(parts)
        return events.take(events.order())

    def size(parts: list[Events]) -> int:
        return sum(3 * part.tokens.nbytes + _EVENT_BYTES * len(part) for part in parts)

    for events in threads.map(
        in_order, _steps([_RunReader(run, buckets.start, buckets.stop) for run in runs]), size
    ):
        advance(len(events))
        yield events


def _steps(readers: Sequence[_RunReader]) -> Iterator[list[Events]]:
    """Take, at each step, all events up to the first after which some reader holds nothing."""
    while True:
        for reader in readers:
            reader.refill()
        sizes = [len(reader.held) for reader in readers]
        if lasts := [(reader.held.keys[-1], k) for k, reader in enumerate(readers) if reader.has_more]:
            key, owner = min(lasts)
            sizes = [
                int(r.held.keys.searchsorted(key, "right" if k <= owner else "left"))
                for k, r in enumerate(readers)
            ]
        if not any(sizes):
            return
        yield [reader.take(size) for reader, size in zip(readers, sizes, strict=True)]
