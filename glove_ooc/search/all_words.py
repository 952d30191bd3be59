"""The neighbours of many words: finding the lists that are still missing, and writing them all."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.exporting.tables import ResultFile
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import Excluded, excluding_own
from glove_ooc.search.lists import StoredLists
from glove_ooc.search.targets import Targets
from glove_ooc.search.tuned import TunedSearch
from glove_ooc.storage.lazy import AnyArray, LazyArray
from glove_ooc.units import MIB
from glove_ooc.vectors.store import VectorStore
from glove_ooc.words import Words

COLUMNS = {"word": str, "neighbour": str, "similarity": np.float32}
_PART_PAIRS, _PART_WORDS, _PART_BYTES = 1 << 15, 1 << 11, MIB  # the most that one part of the output holds
_ENCODING_BYTES = 12 * MIB  # that a part takes on its way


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


def write_lists(
    file: ResultFile, store: VectorStore, targets: Targets, lists: StoredLists, runtime: Runtime
) -> int:
    """Write a row for each word and neighbour. Returns the number of words that have none."""
    alone = 0

    def parts() -> Iterator[tuple[Words, Array, Array, Array]]:
        """Cut the pairs by the true length of their words, since those of a few hubs may be very long."""
        nonlocal alone
        done = 0
        for found in lists.read(max(1, min(_PART_WORDS, _PART_PAIRS // lists.n))):
            listed, words = found.rows >= 0, targets.words(done, done + len(found.rows))
            owners, rows, scores = (
                listed.nonzero()[0],
                found.rows[listed].astype(np.int64),
                found.scores[listed],
            )
            starts, stops = store.word_bounds(rows)
            sizes = np.cumsum(stops - starts + np.diff(words.offsets)[owners])
            cuts = np.flatnonzero(np.diff(sizes // _PART_BYTES)) + 1
            for start, stop in pairwise([0, *cuts.tolist(), len(rows)] if len(rows) else []):
                yield words, owners[start:stop], rows[start:stop], scores[start:stop]
            done, alone = done + len(words), alone + int(np.count_nonzero(~listed[:, 0]))
            advance(len(words))

    def encode(part: tuple[Words, Array, Array, Array]) -> Any:
        words, owners, rows, scores = part
        return file.encode([words.take(owners), store.words_at(rows), scores])

    with runtime.report.progress("writing", len(targets), "words") as advance:
        file.write(runtime.map(encode, parts(), _ENCODING_BYTES))
    return alone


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
