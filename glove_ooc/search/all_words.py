"""The neighbours of many words. Finished lists wait in a scratch folder, so a search can be resumed."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.search.exact import ExactSearch, Found
from glove_ooc.search.faiss import EFFORTS, SHARD_NAMES, Shards
from glove_ooc.search.targets import Targets
from glove_ooc.settings import NeighbourSettings
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format, parsed, read_record, write_record
from glove_ooc.storage.lazy import AnyArray, LazyArray

_PART_NAMES = re.compile(r"lists-(\d+)-(\d+)\.h5")
_TUNING_NAME = "tuning.json"
SCRATCH_NAMES = [_PART_NAMES.pattern, re.escape(_TUNING_NAME), SHARD_NAMES]
_PART, _TUNING = Format("neighbour lists", 1), Format("neighbour tuning", 1)
SAMPLE = 1000  # words that choose the effort, and as many others that measure the recall
_WORTH_AN_INDEX = 5000  # words to look up; fewer are done by the time that it is built and tuned


@dataclass(frozen=True)
class Tuning:
    """How the search is done, and the share of the true neighbours that it finds."""

    effort: int | None = None  # a place in EFFORTS, or None for exact search
    recall: float = 1.0


class NeighbourLists:
    """The `n` best rows for each target, in parts that are named by their spans of targets."""

    def __init__(
        self, search: ExactSearch, targets: Targets, settings: NeighbourSettings, folder: Path
    ) -> None:
        self._search, self._targets, self._settings, self._folder = search, targets, settings, folder
        self.n = max(1, min(settings.n, len(search.table)))
        self._spans: list[tuple[int, int]] = []
        names = (_PART_NAMES.fullmatch(path.name) for path in folder.iterdir())
        stops = {int(name[1]): int(name[2]) for name in names if name}
        while stops.get(self._done, 0) > self._done:
            self._spans.append((self._done, stops[self._done]))

    @property
    def _done(self) -> int:
        return self._spans[-1][1] if self._spans else 0

    def _path(self, span: tuple[int, int]) -> Path:
        return self._folder / "lists-{}-{}.h5".format(*span)

    def complete(self) -> Tuning:
        """Find the lists that are still missing."""
        search, targets, metric = self._search, self._targets, self._settings.metric
        runtime, rows, tuning = search.runtime, len(search.table), Tuning()
        best = partial(search.best, n=self.n, metric=metric)
        if self._settings.approximate and len(targets) >= _WORTH_AN_INDEX and EFFORTS[0].pays(rows, self.n):
            shards = Shards(search, metric, self._folder)
            if (tuning := self._tuning(shards)).effort is not None:
                best = partial(shards.best, n=self.n, effort=EFFORTS[tuning.effort])
            del shards
        vectors, own = (_from(self._done, array) for array in (targets.vectors, targets.rows))
        progress = runtime.report.progress("finding neighbours", len(targets), "words", self._done)
        with progress as advance, closing(best(vectors, own, advance=_in_words(advance, rows))) as found:
            for keys in found:
                span = self._done, self._done + len(keys)
                with write_arrays(self._path(span), _PART, {"keys": "<i8"}) as writer:
                    writer.append(keys=keys.reshape(-1))
                self._spans.append(span)
                runtime.stop.progressed = True
        return tuning

    def _tuning(self, shards: Shards) -> Tuning:
        path = self._folder / _TUNING_NAME
        if not path.exists():
            write_record(path, _TUNING, vars(self._tune(shards)))
        return parsed(Tuning, read_record(path, _TUNING), path)

    def _tune(self, shards: Shards) -> Tuning:
        """Take the least effort that reaches the wanted recall on one sample, and measure it on another."""
        search, rows = self._search, len(self._search.table)
        places = np.random.default_rng(0).choice(len(self._targets), 2 * SAMPLE, replace=False)

        def recall_on(places: Array) -> Callable[[int], float]:
            vectors, own = (_at(places, array) for array in (self._targets.vectors, self._targets.rows))
            with search.runtime.report.progress(
                "searching a sample exactly", len(places), "words"
            ) as advance:
                true = search.best(vectors, own, self.n, self._settings.metric, _in_words(advance, rows))
                floors = np.concatenate([_floors(Found.of(keys)) for keys in true], axis=1)
            return lambda effort: _recall(shards.best(vectors, own, self.n, EFFORTS[effort], int), *floors)

        recall = recall_on(places[:SAMPLE])
        paying = (k for k, effort in enumerate(EFFORTS) if effort.pays(rows, self.n))
        effort = next((k for k in paying if recall(k) >= self._settings.recall), None)
        return Tuning() if effort is None else Tuning(effort, recall_on(places[SAMPLE:])(effort))

    def read(self, step: int) -> Generator[Found]:
        """The finished lists in order, `step` at a time, however they were cut into parts."""
        waiting = np.empty(0, np.int64)
        for span in self._spans:
            file = ArrayFile(self._path(span), _PART)
            for start in range(0, file.length("keys"), step * self.n):
                waiting = np.append(waiting, file.read("keys", start, start + step * self.n))
                if len(waiting) >= step * self.n:
                    keys, waiting = np.split(waiting, [step * self.n])
                    yield Found.of(keys.reshape(-1, self.n))
        if len(waiting):
            yield Found.of(waiting.reshape(-1, self.n))


def _from(first: int, array: AnyArray) -> LazyArray:
    shape = (len(array) - first, *array.shape[1:])
    return LazyArray(shape, array.dtype, lambda start, stop: array[first + start : first + stop])


def _at(places: Array, array: AnyArray) -> LazyArray:
    shape = (len(places), *array.shape[1:])
    return LazyArray(shape, array.dtype, lambda start, stop: array[places[start:stop]])


def _in_words(advance: Callable[[int], object], rows: int) -> Callable[[int], None]:
    """Turn progress in pairs of a target and a row into progress in whole targets."""
    rest = 0

    def count(pairs: int) -> None:
        nonlocal rest
        words, rest = divmod(rest + pairs, rows)
        advance(words)

    return count


def _floors(true: Found) -> Array:
    """The lowest score in each list, above the list's length."""
    listed = true.rows >= 0
    return np.stack([true.scores.min(axis=1, initial=np.inf, where=listed), listed.sum(axis=1)])


def _recall(found: Iterator[Array], floors: Array, lengths: Array) -> float:
    """The share of the true neighbours that was found. A row that ties with the last of them counts."""
    hits = done = 0
    for keys in found:
        hits += int((Found.of(keys).scores >= floors[done : done + len(keys), None]).sum())
        done += len(keys)
    return hits / float(lengths.sum()) if lengths.any() else 1.0
