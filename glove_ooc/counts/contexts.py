"""Looking into the counts: a word's strongest contexts, and those that tell two words apart."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.counts.matrix import CountsFile, Pairs
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.text import normalize_word
from glove_ooc.text.words import MISSING, Words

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


def word_rows(counts: CountsFile, words: Sequence[str], runtime: Runtime) -> tuple[list[str], Array]:
    """The words as the counts spell them, and a dense row of X for each."""
    if text := TextSettings.of_counts(counts.header.recipe):
        words = [normalize_word(word, text) for word in words]
    ids = _find(counts, words, runtime)
    runtime.require((48 + 8 * len(ids)) * counts.words, f"a row of {counts.words:,} contexts")
    rows = np.zeros((len(ids), counts.words))

    def select(pairs: Pairs) -> Pairs:
        touching = np.isin(pairs.rows, ids) | np.isin(pairs.columns, ids)
        return counts.directed(Pairs(*(column[touching] for column in pairs)))

    for pairs in counts.scan(select, runtime.less(rows.nbytes), "reading"):
        for row, id_ in zip(rows, ids, strict=True):
            row[pairs.columns[pairs.rows == id_]] = counts.values(pairs)[pairs.rows == id_]
    return list(words), rows


def _find(counts: CountsFile, words: Sequence[str], runtime: Runtime) -> list[int]:
    ids = counts.vocabulary.find(Words.of(word.replace("\n", " ") for word in words), runtime)
    for word in (word for word, id_ in zip(words, ids, strict=True) if id_ == MISSING):
        raise InputError(f"{word!r} is not among the {counts.words:,} words of {counts.path}")
    return [int(id_) for id_ in ids]


def contexts(counts: CountsFile, words: Sequence[str], n: int, runtime: Runtime) -> Contexts:
    names, rows = word_rows(counts, words, runtime)
    totals = rows.sum(axis=1)
    seen = np.flatnonzero(rows.all(axis=0))
    two = len(names) == 2
    scores = (rows[0, seen] / totals[0]) / (rows[1, seen] / totals[1]) if two else rows[0, seen]

    highest, lowest = (-scores).argsort(kind="stable")[:n], scores.argsort(kind="stable")[: n * two]
    listed = np.union1d(highest, lowest)
    held = (48 + 8 * len(names)) * len(seen) + rows.nbytes + _CONTEXT_BYTES * len(listed)
    text_bytes = sum(len(words.text) for words in counts.vocabulary.pick(seen[listed]))
    runtime.require(held + _BYTES_PER_LETTER * text_bytes, f"listing {len(listed):,} contexts (see -n)")
    spellings = itertools.chain.from_iterable(counts.vocabulary.pick(seen[listed]))
    found = [
        Context(
            word=word,
            x=tuple(rows[:, seen[k]].tolist()),
            probability=tuple((rows[:, seen[k]] / totals).tolist()),
            ratio=float(scores[k]) if two else None,
        )
        for k, word in zip(listed, spellings, strict=True)
    ]
    ends = (tuple(found[k] for k in listed.searchsorted(end)) for end in (highest, lowest))
    return Contexts(tuple(names), tuple(totals.tolist()), *ends)
