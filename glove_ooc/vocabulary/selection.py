"""From the totals of all distinct tokens to the kept words in their order."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from glove_ooc.errors import InputError, ResourceError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_WORDS
from glove_ooc.text.words import MISSING, PART_WORDS, WordIndex, Words
from glove_ooc.vocabulary.ranking import rank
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
            parts = [_ranked(parts, most, runtime)]
            words, text_bytes = most, len(parts[0].words.text)
    if words > MAX_WORDS:
        raise InputError(f"{words:,} words is over the limit of {MAX_WORDS:,}: set --max-vocab")
    try:
        runtime.require(needed, f"a vocabulary of {min(words, most):,} words")
    except ResourceError as error:
        raise ResourceError(f"{error}; or keep fewer with --min-count or --max-vocab") from None
    return _ranked(parts, most, runtime), census


def recount(totals: Iterable[Vocabulary], words: Words, runtime: Runtime) -> tuple[Vocabulary, Census]:
    """Keep exactly `words`, in their own order, with the counts found."""
    census, index, counts = Census(), WordIndex(words, runtime), np.zeros(len(words), np.int64)
    for total in totals:
        census.tokens += int(total.counts.sum())
        census.distinct += len(total)
        ids = index.find(total.words)
        counts[ids[ids != MISSING]] += total.counts[ids != MISSING]
    return Vocabulary(words, counts), census


def _ranked(parts: list[Vocabulary], most: int, runtime: Runtime) -> Vocabulary:
    """The first `most` words in order. It empties `parts`, to free them early."""
    vocabulary = Vocabulary.join(parts)
    parts.clear()
    order = rank(vocabulary, runtime)[:most]
    taken = list(runtime.map(vocabulary.take, np.split(order, range(PART_WORDS, len(order), PART_WORDS))))
    del vocabulary, order
    return Vocabulary.join(taken)
