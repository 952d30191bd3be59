"""Sorting an event log on disk, and reading it back as a document for each group.

The log is read once into sorted runs, each of which says where reading goes on. They are merged straight
into the corpus's pieces. Groups come in the order of their hashes, which no budget changes, and in 64
*shelves* by the first six bits. A shelf stands for a file of text: a resume starts again only at its own.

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

from glove_ooc.corpus.events.keyed import KEY, Events, apart, keyed_events
from glove_ooc.corpus.pieces import Cursor, Passage
from glove_ooc.errors import InputError
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.storage.arrays import CHUNK_ITEMS, ArrayFile, write_arrays
from glove_ooc.storage.buffers import without_first
from glove_ooc.storage.checked_json import Format
from glove_ooc.tabular.rows import TableRows
from glove_ooc.units import MIB
from glove_ooc.words import NEWLINE, Words

RUN_NAME = "events"
_SHELF_BITS = 6
SHELVES = 1 << _SHELF_BITS
_RUN = Format("sorted events", 1)
_END = Cursor(source=2**62)
_LARGEST_RUN = 256 * MIB
_BLOCK_TEXT = MIB // 2
_MERGE_BYTES = 10 * MIB  # for each run: up to two blocks of it, and their copies while they are sorted
_KEYING_BYTES = 8 * MIB  # for a batch of rows on its way to events


@dataclass(frozen=True)
class LoggedRows:
    """A batch of the log, of which the rows from `first` on are new."""

    rows: TableRows
    first: int
    after: Cursor  # its offset counts rows
    position: int  # stored bytes read so far


@dataclass
class _Tally:
    """What a run's header says of the log, from its start to that run's end."""

    after: dict[str, Any] = field(default_factory=lambda: dataclasses.asdict(Cursor()))
    position: int = 0
    ungrouped: int = 0
    scales: list[str] = field(default_factory=list)


class EventLog:
    """The sorted runs of an event log, in a scratch folder. They keep the groups' names if it is `named`."""

    def __init__(self, folder: Path, named: bool) -> None:
        self._runs, self._named = RunFolder(folder, RUN_NAME), named

    def clear(self) -> None:
        self._runs.clear()

    def rewind(self, sources: int) -> None:
        """Remove the runs that hold events from beyond the first so many sources."""
        while self._runs.spans() and not Cursor(**self._finished()[1].after).is_within(sources):
            files.remove(self._runs.path(self._runs.spans()[-1]))

    def sort(
        self, read: Callable[[Cursor], Iterator[LoggedRows]], size: int | None, runtime: Runtime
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
        if ungrouped := self._finished()[1].ungrouped:
            runtime.report.warn(f"left out {ungrouped:,} events that have no value for --group-by")
        self._merge_down(max(2, Share.EVENT_MERGE.of(runtime.room) // _MERGE_BYTES), runtime)

    def _finished(self) -> tuple[int, _Tally]:
        """The end of the unbroken row of runs, and the tally there."""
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
        """Merge the neighbours that cover least, until at most `fan_in` runs are left."""
        while len(spans := self._runs.spans()) > fan_in:
            size = min(fan_in, len(spans) - fan_in + 1)
            group = min(
                (spans[k : k + size] for k in range(len(spans) - size + 1)), key=lambda g: g[-1][1] - g[0][0]
            )
            runs = [ArrayFile(self._runs.path(span), _RUN) for span in group]
            with runtime.report.progress(
                "grouping, merging", sum(run.length("keys") for run in runs), "events"
            ) as advance:
                blocks = _merged([_RunReader(run, 0, SHELVES) for run in runs], advance, runtime.stop.check)
                _write_run(self._runs.path((group[0][0], group[-1][1])), blocks, runs[-1].header["tally"])
            runtime.stop.progressed = True

    def _opened(self) -> list[ArrayFile]:
        return [ArrayFile(self._runs.path(span), _RUN) for span in self._runs.spans()]

    def merge_bytes(self) -> int:
        """The memory that `passages` takes."""
        return len(self._runs.spans()) * _MERGE_BYTES

    def passages(self, start: Cursor, size: int | None) -> Iterator[Passage]:
        """The groups as text, from `start` on. Their progress adds up to `size`."""
        runs = self._opened()
        total = sum(run.length("keys") for run in runs)
        size = size or sum(run.length("text") for run in runs)
        done = sum(run.header["shelves"][start.source] for run in runs)

        def advance(events: int) -> None:
            nonlocal done
            done += events

        for shelf in range(start.source, SHELVES):
            at = start if shelf == start.source else Cursor(shelf)
            blocks = _merged([_RunReader(run, shelf, shelf + 1) for run in runs], advance)
            text = _documents((apart(events)[1] for events in blocks) if self._named else blocks)
            yield Passage(
                "the grouped events",
                without_first(at.offset, text),
                at,
                Cursor(shelf + 1),
                lambda: size * done // max(1, total),
                already_split=True,
            )

    def names(self, runtime: Runtime) -> Iterator[Words]:
        """The names of the groups, in the order of their lines."""
        runs, last = self._opened(), None
        with runtime.report.progress("naming", sum(run.length("keys") for run in runs), "events") as advance:
            for events in _merged([_RunReader(run, 0, SHELVES) for run in runs], advance, runtime.stop.check):
                starts = (
                    Events.join([last, events]).group_changes() if last else [True, *events.group_changes()]
                )
                yield apart(events.take(np.flatnonzero(starts)))[0]
                last = events.take(np.array([len(events) - 1]))


def _loads(
    batches: Iterator[LoggedRows],
    named: bool,
    tally: _Tally,
    run_bytes: int,
    size: int | None,
    runtime: Runtime,
) -> Iterator[tuple[list[Events], _Tally]]:
    """The events for each run, with the tally at its end."""

    def keyed(batch: LoggedRows) -> tuple[Any, ...]:
        return batch.after, batch.position, batch.rows.place, *keyed_events(batch.rows, batch.first, named)

    parts, held = list[Events](), 0
    with runtime.report.progress("grouping", size, "B" if size else "events", tally.position) as advance:
        keyed_batches = runtime.map(keyed, runtime.stop.awaited(batches), _KEYING_BYTES)
        for after, position, place, events, ungrouped, scales in keyed_batches:
            advance(position - tally.position if size else len(events))
            scales = sorted({*tally.scales, *scales})
            tally = _Tally(dataclasses.asdict(after), position, tally.ungrouped + ungrouped, scales)
            if len(tally.scales) > 1:
                raise InputError(
                    f"--order-by has both numbers and times, which cannot be compared, near {place(0)}"
                )
            parts.append(events)
            if (held := held + events.nbytes) >= run_bytes:
                yield parts, tally
                parts, held = [], 0
    yield parts, dataclasses.replace(tally, after=dataclasses.asdict(_END))


def _write_run(path: Path, blocks: Iterable[Events], tally: dict[str, Any]) -> None:
    shelved = np.zeros(SHELVES, np.int64)
    with write_arrays(path, _RUN, {"keys": KEY, "offsets": "<i8", "text": "u1"}) as writer:
        writer.append(offsets=np.zeros(1, np.int64))
        for block in blocks:
            shelved += np.bincount(
                (block.hashes >> np.uint64(64 - _SHELF_BITS)).astype(np.int64), minlength=SHELVES
            )
            writer.append(keys=block.keys)
            writer.append(offsets=block.tokens.offsets[1:] + writer.length("text"))
            writer.append(text=block.tokens.text)
        writer.header = {"tally": tally, "shelves": [0, *np.cumsum(shelved).tolist()]}


class _RunReader:
    """The events of some shelves of a run, of which the next are in `held`."""

    def __init__(self, run: ArrayFile, first: int, stop: int) -> None:
        self._run, self._at, self._stop = run, run.header["shelves"][first], run.header["shelves"][stop]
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
    readers: Sequence[_RunReader], advance: Callable[[int], object], check: Callable[[], None] = lambda: None
) -> Iterator[Events]:
    """The readers' events in order, with ties in the order of the readers.

    Each step takes all that come no later than the first event after which some reader holds nothing.
    """
    while True:
        check()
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
        events = Events.join([reader.take(size) for reader, size in zip(readers, sizes, strict=True)])
        events = events.take(events.order())
        advance(len(events))
        yield events


def _documents(blocks: Iterable[Events]) -> Iterator[bytes]:
    """Sorted events as a line for each group. The text does not depend on where the blocks end."""
    last = None
    for events in blocks:
        if last:
            yield b"\n" if Events.join([last, events.slice(0, 1)]).group_changes()[0] else b" "
        text, offsets = events.tokens.text, events.tokens.offsets
        text[offsets[1:-1] - 1] = np.where(events.group_changes(), NEWLINE, ord(" "))
        for start in range(0, len(text) - 1, _BLOCK_TEXT):
            yield text[:-1][start : start + _BLOCK_TEXT].tobytes()
        last = events.take(np.array([len(events) - 1]))
    if last:  # the last group has its line even if it has no token
        yield b"\n"
