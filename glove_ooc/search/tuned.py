"""The choice between exact search and faiss, and of how hard faiss looks."""

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import Advance, ExactSearch, Excluded, job_bytes
from glove_ooc.search.faiss import EFFORTS, FAISS_BYTES, SHARD_NAMES, Shards, approximate_room, faiss
from glove_ooc.search.keys import Found
from glove_ooc.settings import NeighbourSettings
from glove_ooc.storage.checked_json import Format, parsed, read_record, write_record
from glove_ooc.storage.lazy import AnyArray
from glove_ooc.vectors.store import VectorStore

Sample = Callable[[Array], tuple[AnyArray, Excluded]]  # gives the targets at some places among all

_TUNING, _TUNING_NAME = Format("neighbour tuning", 1), "tuning.json"
TUNED_NAMES = [re.escape(_TUNING_NAME), SHARD_NAMES]  # of the files in the scratch folder
SAMPLE = 1000  # targets that choose the effort, and as many others that measure the recall
_WORTH_AN_INDEX = 5000  # targets; fewer are done by the time that it is built and tuned


@dataclass(frozen=True)
class Tuning:
    """How the search is done, and the share of the true neighbours that it finds."""

    effort: int | None = None  # a place in EFFORTS, or None for exact search
    recall: float = 1.0


def search_room(dim: int, n: int, settings: NeighbourSettings) -> tuple[int, int]:
    """Return the memory of a search's library, and the least room beside that. A missing faiss is refused."""
    least = 2 * job_bytes(dim, 1, n)
    if not settings.approximate:
        return 0, least
    faiss()
    return FAISS_BYTES, max(least, approximate_room(dim, n))


class TunedSearch:
    """Searches for the `n` best rows, which are exact unless `tune` finds that faiss pays."""

    def __init__(self, store: VectorStore, settings: NeighbourSettings, runtime: Runtime) -> None:
        self._store, self._settings, self._exact = store, settings, ExactSearch(store.vectors, runtime)
        self.n, self.tuning = max(1, min(settings.n, len(store))), Tuning()
        self._shards: Shards | None = None

    def tune(self, targets: int, sample: Sample, folder: Path) -> None:
        """Prepare faiss for this many targets, if --approximate asks for it. The work is kept in `folder`."""
        may_pay = targets >= _WORTH_AN_INDEX and EFFORTS[0].pays(len(self._store), self.n)
        if self._settings.approximate and may_pay:
            shards = Shards(self._store, self._settings.metric, folder, self._exact.runtime)
            if not (path := folder / _TUNING_NAME).exists():
                write_record(path, _TUNING, vars(self._least_effort(shards, targets, sample)))
            self.tuning = parsed(Tuning, read_record(path, _TUNING), path)
            self._shards = None if self.tuning.effort is None else shards

    def best(self, targets: AnyArray, excluded: Excluded, advance: Advance = int) -> Generator[Array]:
        """Yield keys as `ExactSearch.best` does."""
        if self._shards and self.tuning.effort is not None:
            return self._shards.best(targets, excluded, self.n, EFFORTS[self.tuning.effort], advance)
        return self._exact.best(targets, excluded, self.n, self._settings.metric, advance)

    def remark(self) -> str:
        """Return what the closing report says of --approximate."""
        if self.tuning.effort is not None:
            return f"recall {self.tuning.recall:.1%} of the true {self.n:,}, on a sample of {SAMPLE:,}"
        if self._settings.approximate:
            return "recall 100%: the search was exact, since an index would not have been faster"
        return ""

    def _least_effort(self, shards: Shards, targets: int, sample: Sample) -> Tuning:
        """Take the least effort that reaches the wanted recall on one sample, and measure it on another."""
        places = np.random.default_rng(0).choice(targets, 2 * SAMPLE, replace=False)

        def recall_on(places: Array) -> Callable[[int], float]:
            vectors, excluded = sample(places)
            pairs = len(places) * len(self._store)
            with self._exact.runtime.report.progress("searching a sample exactly", pairs, "pairs") as advance:
                true = self._exact.best(vectors, excluded, self.n, self._settings.metric, advance)
                floors = np.concatenate([_floors(Found.of(keys)) for keys in true], axis=1)
            return lambda effort: _recall(
                shards.best(vectors, excluded, self.n, EFFORTS[effort], int), *floors
            )

        recall = recall_on(places[:SAMPLE])
        paying = (k for k, effort in enumerate(EFFORTS) if effort.pays(len(self._store), self.n))
        effort = next((k for k in paying if recall(k) >= self._settings.recall), None)
        return Tuning() if effort is None else Tuning(effort, recall_on(places[SAMPLE:])(effort))


def _floors(true: Found) -> Array:
    """Return the lowest score in each list, above the list's length."""
    listed = true.rows >= 0
    return np.stack([true.scores.min(axis=1, initial=np.inf, where=listed), listed.sum(axis=1)])


def _recall(found: Iterator[Array], floors: Array, lengths: Array) -> float:
    """Return the share of the true neighbours that was found. A row that ties with the last counts."""
    hits = done = 0
    for keys in found:
        hits += int((Found.of(keys).scores >= floors[done : done + len(keys), None]).sum())
        done += len(keys)
    return hits / float(lengths.sum()) if lengths.any() else 1.0
