"""Looking into the counts: a word's strongest contexts, and those that tell two words apart."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.counts.file import CountsFile, Pairs
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.words import MISSING, Words, normalize_word

_CONTEXT_BYTES = 600  # a `Context` with its tuples and numbers
_BYTES_PER_LETTER = 4  # in a Python string, at the most


@dataclass(frozen=True)
class Context:
    """`x` and `probability` have a number for each word asked about."""

    word: str
    x: tuple[float, ...]
    probability: tuple[float, ...]  # P(context | word): X over the row's total
    ratio: float | None  # of two words' probabilities


@dataclass(frozen=True)
class Contexts:
    words: tuple[str, ...]
    totals: tuple[float, ...]
    highest: tuple[Context, ...]  # by X for one word; by ratio for two, among the contexts of both
    lowest: tuple[Context, ...]  # by ratio; empty for one word


def _find(counts: CountsFile, words: Sequence[str], runtime: Runtime) -> list[int]:
    ids = counts.vocabulary.find(Words.of(word.replace("\n", " ") for word in words), runtime)
    for word in (word for word, id_ in zip(words, ids, strict=True) if id_ == MISSING):
        raise InputError(f"{word!r} is not among the {counts.words:,} words of {counts.path}")
    return [int(id_) for id_ in ids]


def contexts(counts: CountsFile, words: Sequence[str], n: int, runtime: Runtime) -> Contexts:
    """Find the `n` strongest contexts of one word, or the `n` at either end of the ratio between two."""
    if text := TextSettings.of_counts(counts.header.recipe):
        words = [normalize_word(word, text) for word in words]
    ids, totals, two = _find(counts, words, runtime), np.zeros(len(words)), len(words) == 2
    waiting = 8 * counts.words * two
    runtime.require(waiting, f"comparing two rows of {counts.words:,} contexts")
    runtime = runtime.less(waiting)

    def ends(x: Array, columns: Array) -> tuple[Array, Array]:
        scores = x[0] / x[1] if two else x[0]
        return np.lexsort([columns, -scores])[:n], np.lexsort([columns, scores])[: n * two]

    columns, x, held = np.empty(0, np.int32), np.empty((len(ids), 0)), 0
    for more, more_x in _shared(counts, ids, totals, runtime):
        if not len(more):
            continue
        columns, x = np.append(columns, more), np.append(x, more_x, axis=1)
        listed = np.union1d(*ends(x, columns))
        columns, x, held = columns[listed], x[:, listed], _CONTEXT_BYTES * len(listed)
        if held > runtime.room:
            most = min(n * len(ids), counts.words)
            runtime.require(_CONTEXT_BYTES * most, f"listing up to {most:,} contexts (see -n)")
    columns, x = np.sort(columns), x[:, columns.argsort()]
    text_bytes = sum(len(words.text) for words in counts.vocabulary.pick(columns))
    runtime.require(held + _BYTES_PER_LETTER * text_bytes, f"listing {len(columns):,} contexts (see -n)")
    spellings = itertools.chain.from_iterable(counts.vocabulary.pick(columns))
    found = [
        Context(
            word=word,
            x=tuple(each.tolist()),
            probability=tuple((each / totals).tolist()),
            ratio=float(each[0] / each[1] * (totals[1] / totals[0])) if two else None,
        )
        for word, each in zip(spellings, x.T, strict=True)
    ]
    highest, lowest = (tuple(found[k] for k in end) for end in ends(x, columns))
    return Contexts(tuple(words), tuple(totals.tolist()), highest, lowest)


def _shared(
    counts: CountsFile, ids: list[int], totals: Array, runtime: Runtime
) -> Iterator[tuple[Array, Array]]:
    """Yield the contexts that one or two words share, with a row of X for each. It sums their `totals`."""

    def select(pairs: Pairs) -> Pairs:
        touching = np.isin(pairs.rows, ids) | np.isin(pairs.columns, ids)
        return counts.directed(Pairs(*(column[touching] for column in pairs)))

    waiting = np.zeros(counts.words * (len(ids) - 1))  # X of the word that was first seen with a context
    for pairs in counts.scan(select, runtime, "reading"):
        for side, id_ in enumerate(ids):
            columns, x = pairs.columns[pairs.rows == id_], counts.values(pairs)[pairs.rows == id_]
            totals[side] += x.sum()
            if len(ids) == 1:
                yield columns, x[None]
                continue
            met = waiting[columns] > 0
            yield columns[met], np.roll([x[met], waiting[columns[met]]], side, axis=0)
            waiting[columns] = x
