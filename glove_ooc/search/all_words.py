"""The neighbours of many words: finding the lists that are still missing, and naming them all."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import Excluded, excluding_own
from glove_ooc.search.keys import Found
from glove_ooc.search.lists import StoredLists
from glove_ooc.search.output import lists_at_once
from glove_ooc.search.targets import Targets
from glove_ooc.search.tuned import TunedSearch
from glove_ooc.storage.lazy import AnyArray, LazyArray
from glove_ooc.words import Words

COLUMNS = {"word": str, "neighbour": str, "similarity": np.float32}


def find_lists(
    search: TunedSearch, targets: Targets, rows: int, folder: Path, runtime: Runtime
) -> StoredLists:
    """Find the lists that `folder` does not have yet, among so many rows."""

    def sample(places: Array) -> tuple[AnyArray, Excluded]:
        return _at(places, targets.vectors), excluding_own(_at(places, targets.rows))

    lists = StoredLists(folder, search.n)
    search.tune(len(targets), sample, folder)
    vectors, own = _from(lists.done, targets.vectors), excluding_own(_from(lists.done, targets.rows))
    progress = runtime.report.progress("finding neighbours", len(targets), "words", lists.done)
    with progress as advance, closing(search.best(vectors, own, _in_words(advance, rows))) as found:
        for keys in found:
            lists.append(keys)
            runtime.stop.progressed = True
    return lists


def named_lists(targets: Targets, lists: StoredLists) -> Iterator[tuple[Words, Found]]:
    """Yield the lists with their words, in batches for `write_lists`."""
    for start in range(0, len(targets), step := lists_at_once(lists.n)):
        stop = min(start + step, len(targets))
        yield targets.words(start, stop), Found.of(lists.between(start, stop))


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
