"""The lists of any number of histories, within the budget. Finished ones wait in a scratch folder."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from glove_ooc.counts.file import CountsFile
from glove_ooc.native import Array
from glove_ooc.recommending.histories import ITEM_BYTES, Histories
from glove_ooc.recommending.history_file import HistoryFile
from glove_ooc.recommending.links import Links
from glove_ooc.recommending.recommender import Recommender, voted_items
from glove_ooc.recommending.votes import voting_bytes
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import Excluded, excluding_pairs
from glove_ooc.search.lists import StoredLists
from glove_ooc.search.tuned import TunedSearch, search_room
from glove_ooc.settings import RankingSettings
from glove_ooc.storage.lazy import AnyArray, LazyArray
from glove_ooc.units import MIB

Result = TypeVar("Result")

BLENDED = "blended"  # the name of the stored lists with the counts in them
# One search takes a round of histories. Rounds are the same under any budget, since faiss's results depend on
# which targets go together.
_ROUND_HISTORIES, _ROUND_ITEMS = 1 << 16, 1 << 18
_BATCH_ITEMS, _BATCH_ENTRIES = 1 << 14, 1 << 16  # that a thread takes: of histories, and of their lists
_ENTRY_BYTES = 100
_READING_BYTES = 3 * MIB  # of the store, by one thread


def round_bytes(longest: int = 0) -> int:
    """Return the memory that a round takes beside its search, if no history is longer than this."""
    return ITEM_BYTES * max(_ROUND_ITEMS, longest)


def batch_limits(recommender: Recommender) -> tuple[int, int]:
    """Return the most histories and items that a thread blends at once."""
    return max(1, _BATCH_ENTRIES // max(voted_items(recommender.n), recommender.store.dim // 8)), _BATCH_ITEMS


def batch_bytes(recommender: Recommender, longest: int) -> int:
    lists = _ENTRY_BYTES * max(_BATCH_ENTRIES, recommender.n)
    votes = voting_bytes(min(longest, recommender.weighting.reach))
    return ITEM_BYTES * max(_BATCH_ITEMS, longest) + lists + votes + _READING_BYTES


class Searched(NamedTuple):
    lists: StoredLists
    recall: float
    remark: str  # on the recall


class Lister:
    """Takes a file of histories through a recommender's steps, on threads."""

    def __init__(self, recommender: Recommender, file: HistoryFile, folder: Path, runtime: Runtime) -> None:
        self._recommender, self._file, self._folder, self._runtime = recommender, file, folder, runtime
        self._batch_bytes = batch_bytes(recommender, file.longest)

    def search(self, settings: RankingSettings) -> Searched:
        """Find the lists by the vectors alone that the folder does not have yet."""
        recommender, file, store = self._recommender, self._file, self._recommender.store
        wanted = settings.search(recommender.n)
        _, least = search_room(store.dim, recommender.n, wanted)
        self._runtime.require(least + round_bytes(file.longest), f"a history of {file.longest:,} items")
        runtime = self._runtime.less(round_bytes(file.longest))
        lists = StoredLists(self._folder, recommender.n)
        search = TunedSearch(store, wanted, runtime)
        search.tune(len(file), self._sample, self._folder)
        with runtime.report.progress("searching", len(file), "histories", lists.done) as advance:
            for start, stop in file.ranges(_ROUND_HISTORIES, _ROUND_ITEMS):
                if stop > lists.done:
                    with closing(search.best(*self._round(max(start, lists.done), stop))) as found:
                        for keys in found:
                            lists.append(keys)
                            runtime.stop.progressed = True
                            advance(len(keys))
        searched = Searched(lists, search.tuning.recall, search.remark())
        del search
        return_freed_memory()
        return searched

    def _round(self, start: int, stop: int) -> tuple[AnyArray, Excluded]:
        """Return targets that the threads of a search make as they need them, and their exclusions."""
        histories, recommender = self._file.read(start, stop), self._recommender
        shape = len(histories), recommender.store.dim
        targets = LazyArray(
            shape, np.float32, lambda first, end: recommender.targets(histories.slice(first, end))
        )
        return targets, excluding_pairs(recommender.excluded(histories))

    def _sample(self, places: Array) -> tuple[AnyArray, Excluded]:
        """Return the targets that tune faiss. Long histories are cut short, so that they fit a round."""
        most = _ROUND_ITEMS // len(places)
        rows = [self._file.read(place, place + 1).rows[-most:].copy() for place in places.tolist()]
        histories = Histories.of(np.concatenate(rows), np.array(list(map(len, rows))))
        return self._recommender.targets(histories), excluding_pairs(self._recommender.excluded(histories))

    def links(self, counts: CountsFile) -> Links:
        """Link the counts' items, in the room that one batch leaves."""
        self._runtime.require(self._batch_bytes, f"blending for a history of {self._file.longest:,} items")
        links = Links(counts, self._recommender.store, self._folder, self._runtime, self._batch_bytes)
        return_freed_memory()
        return links

    def blend(self, by_vectors: StoredLists, counts: CountsFile) -> StoredLists:
        """Blend the counts into those lists that the folder does not have so yet."""
        recommender, lists = self._recommender, StoredLists(self._folder, by_vectors.n, BLENDED)

        def blend(histories: Histories, start: int, stop: int) -> Array:
            votes = recommender.by_counts(histories, links)
            return recommender.blended(histories, by_vectors.between(start, stop), votes)

        if lists.done < len(self._file):
            links = self.links(counts)
            with closing(self.map(blend, "blending", links.nbytes, lists.done)) as blended:
                for keys in blended:
                    lists.append(keys)
                    self._runtime.stop.progressed = True
        return lists

    def map(
        self, function: Callable[[Histories, int, int], Result], label: str, held: int = 0, start: int = 0
    ) -> Generator[Result]:
        """Apply `function` to batches of histories and their ranges, beside `held` bytes."""
        file, runtime = self._file, self._runtime.less(held)

        def apply(bounds: tuple[int, int]) -> tuple[Result, int]:
            return function(file.read(*bounds), *bounds), bounds[1] - bounds[0]

        ranges = file.ranges(*batch_limits(self._recommender), start)
        with runtime.report.progress(label, len(file), "histories", start) as advance:
            for result, size in runtime.map(apply, ranges, self._batch_bytes):
                yield result
                advance(size)
