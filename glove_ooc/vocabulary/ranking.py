"""Ordering words by falling count and then by their bytes: a multikey quicksort, on threads.

A vocabulary that is too large for that is first dealt into *buckets* by the external sort. A sample of the
words is ranked, and a bucket holds all the words between two adjacent ones of that sample. Each is then small
enough to rank in memory.
"""

from collections.abc import Iterator

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import Records
from glove_ooc.sort.runs import RunFolder
from glove_ooc.units import ceil_div
from glove_ooc.vocabulary import dictionary
from glove_ooc.vocabulary.vocabulary import StoredVocabulary, Vocabulary

_STACK = 256  # the largest of three parts always waits, so each two entries at least halve the range
_THREAD_WORDS = 1 << 15  # a range up to this is one thread's to finish
_BUCKETS = 1 << 14
_ROOM_IN_BUCKETS = 64  # of the mean size, since the largest is about ten times that


def rank(vocabulary: Vocabulary, runtime: Runtime) -> Array:
    """Return the words' places by falling count, and then by their bytes."""
    order = np.arange(len(vocabulary), dtype=np.int64)
    keys = np.empty(len(order), np.uint64)

    def work_on(task: list[int]) -> list[list[int]]:
        pending = np.empty((_STACK, 3), np.int64)
        pending[0] = start, stop, _ = task
        finish = stop - start <= _THREAD_WORDS
        waiting = _partition(*_arrays(vocabulary), order, keys, pending, finish)
        left: list[list[int]] = pending[:waiting].tolist()
        return left

    tasks = [[0, len(order), 0]]
    while tasks:
        tasks = [task for left in runtime.map(work_on, tasks) for task in left]
    return order


def ranked_on_disk(vocabulary: StoredVocabulary, runs: RunFolder, runtime: Runtime) -> Iterator[Vocabulary]:
    """Yield all the words in rank, some at a time. They are best stored in no order, as by their hashes."""
    runtime.require(_ROOM_IN_BUCKETS * vocabulary.nbytes // _BUCKETS, f"ranking {len(vocabulary):,} words")
    step = ceil_div(len(vocabulary), _BUCKETS)
    sample = []
    for start, part in vocabulary.placed_parts():
        runtime.stop.check()
        sample.append(part.take(np.arange(-start % step, len(part), step)))
    edges = Vocabulary.join(sample)
    edges, runtime = edges.take(rank(edges, runtime)), runtime.less(2 * edges.nbytes)

    def buckets(part: Vocabulary) -> Array:
        found = np.empty(len(part), np.uint64)
        _search(*_arrays(edges), *_arrays(part), found)
        return found

    def ranked(records: Records) -> Vocabulary:
        part = dictionary.from_records(records)
        return part.take(rank(part, Runtime(0, 1)))

    half = runtime.within(Share.CHAINED_SORT)
    dealt = dictionary.sort_words(vocabulary.parts(), runs, half, "ranking", keys=buckets)
    return half.map(ranked, dealt, 4 * Share.KEY_RANGE.of(half.room))


def _arrays(vocabulary: Vocabulary) -> tuple[Array, Array, Array]:
    return vocabulary.words.text, vocabulary.words.offsets, vocabulary.counts


@inline
def _precedes(text: Array, start: int, stop: int, other: Array, other_start: int, other_stop: int) -> bool:
    """Tell whether one word's bytes come before another's."""
    for k in range(min(stop - start, other_stop - other_start)):
        if text[start + k] != other[other_start + k]:
            return bool(text[start + k] < other[other_start + k])
    return stop - start < other_stop - other_start


@kernel
def _search(
    edges: Array, edge_offsets: Array, edge_counts: Array,
    text: Array, offsets: Array, counts: Array, found: Array,
) -> None:  # fmt: skip
    """Count for each word the ranked `edges` that come before it."""
    for word in range(len(found)):
        low, high = 0, len(edge_counts)
        while low < high:
            middle = (low + high) // 2
            before = edge_counts[middle] > counts[word]
            if edge_counts[middle] == counts[word]:
                start, stop = edge_offsets[middle], edge_offsets[middle + 1] - 1
                before = _precedes(edges, start, stop, text, offsets[word], offsets[word + 1] - 1)
            low, high = (middle + 1, high) if before else (low, middle)
        found[word] = low


@kernel
def _partition(
    text: Array, offsets: Array, counts: Array, order: Array, keys: Array, pending: Array, finish: bool
) -> int:
    """Split the range in `pending[0]`, once or to the `finish`. Returns how many ranges then wait there.

    `pending` is a stack of (start, stop, depth). A word's key at depth 0 is its falling count; then come
    its bytes, by eights. A negative depth says that the keys are loaded.
    """
    waiting, draw = 1, pending[0, 1] + 1
    while waiting:
        waiting -= 1
        start, stop, depth = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        if depth < 0:
            depth = ~depth
        else:
            more = depth == 0
            for k in range(start, stop):
                key = ~np.uint64(counts[order[k]])
                if depth:
                    first, end = offsets[order[k]] + 8 * (depth - 1), offsets[order[k] + 1] - 1
                    more |= first < end
                    for at in range(first, first + 8):
                        key = (key << np.uint64(8)) | np.uint64(text[at] if at < end else 0)
                keys[k] = key
            if not more or stop - start < 2:
                continue
        draw = draw * 48271 % 2147483647
        pivot = keys[start + draw % (stop - start)]
        low, at, high = start, start, stop
        while at < high:
            other = at
            if keys[at] < pivot:
                other, low = low, low + 1
            elif keys[at] > pivot:
                other = high = high - 1
            step = keys[at] <= pivot
            keys[at], keys[other] = keys[other], keys[at]
            order[at], order[other] = order[other], order[at]
            at += step
        bottom = waiting
        for begin, end, level in ((start, low, ~depth), (low, high, depth + 1), (high, stop, ~depth)):
            if end - begin > 1:
                place = waiting
                if waiting > bottom and end - begin > pending[bottom, 1] - pending[bottom, 0]:
                    place = bottom
                    for field in range(3):
                        pending[waiting, field] = pending[bottom, field]
                pending[place, 0], pending[place, 1], pending[place, 2] = begin, end, level
                waiting += 1
        if not finish:
            break
    return waiting
