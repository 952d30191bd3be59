"""From the totals of all distinct tokens to the kept words in their order."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from glove_ooc.settings import MAX_WORDS
from glove_ooc.system.arrays import Array
from glove_ooc.system.errors import InputError, ResourceError
from glove_ooc.system.jit import kernel
from glove_ooc.system.runtime import Runtime
from glove_ooc.system.words import MISSING, WordIndex, Words
from glove_ooc.vocabulary.vocabulary import Vocabulary

BYTES_PER_WORD = 56  # at the peak, beside two copies of its letters


@dataclass
class Census:
    """Where the words went."""

    tokens: int = 0
    distinct: int = 0
    rare_words: int = 0  # under --min-count
    rare_tokens: int = 0


def room_needed(words: int, text_bytes: int) -> int:
    """The room in which a vocabulary leaves a third for all else."""
    return (BYTES_PER_WORD * words + 2 * text_bytes) * 3 // 2


def select(
    totals: Iterable[Vocabulary], min_count: int, max_vocab: int | None, runtime: Runtime
) -> tuple[Vocabulary, Census]:
    """Keep the words within the limits, by falling count and then by their bytes."""
    census, most = Census(), max_vocab or MAX_WORDS
    parts: list[Vocabulary] = []
    words = text_bytes = needed = 0
    for total in totals:
        part = total.take(np.flatnonzero(total.counts >= min_count))
        census.tokens += int(total.counts.sum())
        census.distinct += len(total)
        census.rare_words += len(total) - len(part)
        census.rare_tokens += int(total.counts.sum() - part.counts.sum())
        words, text_bytes = words + len(part), text_bytes + len(part.words.text)
        needed = max(needed, room_needed(words, text_bytes))
        if needed > runtime.room:
            parts.clear()  # read on all the same, to say how much would be enough
            if words > most:
                words, text_bytes = most, text_bytes * most // words
            continue
        parts.append(part)
        if words > most + most // 4:
            parts = [_ranked(parts, most)]
            words, text_bytes = most, len(parts[0].words.text)
    if words > MAX_WORDS:
        raise InputError(f"{words:,} words is over the limit of {MAX_WORDS:,}: set --max-vocab")
    try:
        runtime.require(needed, f"a vocabulary of {min(words, most):,} words")
    except ResourceError as error:
        raise ResourceError(f"{error}; or keep fewer with --min-count or --max-vocab") from None
    return _ranked(parts, most), census


def recount(totals: Iterable[Vocabulary], words: Words) -> tuple[Vocabulary, Census]:
    """Keep exactly `words`, in their own order, with the counts found."""
    census, index, counts = Census(), WordIndex(words), np.zeros(len(words), np.int64)
    for total in totals:
        census.tokens += int(total.counts.sum())
        census.distinct += len(total)
        ids = index.find(total.words)
        counts[ids[ids != MISSING]] += total.counts[ids != MISSING]
    return Vocabulary(words, counts), census


def _ranked(parts: list[Vocabulary], most: int) -> Vocabulary:
    """The first `most` words in order. It empties `parts`, to free them early."""
    vocabulary = Vocabulary.join(parts)
    parts.clear()
    words = vocabulary.words
    order = np.arange(len(words), dtype=np.int64)
    keys = np.empty(len(words), np.uint64)
    pending = np.empty((_STACK, 3), np.int64)
    _rank(words.text, words.offsets, vocabulary.counts, order, keys, pending)
    del keys
    return vocabulary.take(order[:most])


_STACK = 256  # the largest of three parts always waits, so each two entries at least halve the range


@kernel
def _rank(text: Array, offsets: Array, counts: Array, order: Array, keys: Array, pending: Array) -> None:
    """Multikey quicksort. A word's key at depth 0 is its falling count; then come its bytes, by eights.

    `pending` is a stack of (start, stop, depth). A negative depth says that the keys are loaded.
    """
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, len(order), 0
    waiting, draw = 1, 1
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
