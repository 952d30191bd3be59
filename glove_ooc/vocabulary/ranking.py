"""Ordering words by falling count and then by their bytes: a multikey quicksort, on threads."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.vocabulary.vocabulary import Vocabulary

_STACK = 256  # the largest of three parts always waits, so each two entries at least halve the range
_THREAD_WORDS = 1 << 15  # a range up to this is one thread's to finish


def rank(vocabulary: Vocabulary, runtime: Runtime) -> Array:
    """The words' places, in that order."""
    words, order = vocabulary.words, np.arange(len(vocabulary), dtype=np.int64)
    keys = np.empty(len(order), np.uint64)

    def work_on(task: list[int]) -> list[list[int]]:
        pending = np.empty((_STACK, 3), np.int64)
        pending[0] = start, stop, _ = task
        finish = stop - start <= _THREAD_WORDS
        waiting = _partition(words.text, words.offsets, vocabulary.counts, order, keys, pending, finish)
        left: list[list[int]] = pending[:waiting].tolist()
        return left

    tasks = [[0, len(order), 0]]
    while tasks:
        tasks = [task for left in runtime.map(work_on, tasks) for task in left]
    return order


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
