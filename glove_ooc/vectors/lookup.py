"""The vectors of names as people type them, and what becomes of those that a store lacks."""

import difflib
import heapq
import unicodedata
from collections.abc import Sequence

import numpy as np

from glove_ooc.errors import UnknownWordError, UsageError
from glove_ooc.native import Array
from glove_ooc.settings import Unknown
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.store import VectorStore, as_words
from glove_ooc.words import MISSING

_SPELLINGS, _SPELLINGS_AMONG, _LEAST_LIKENESS = 5, 200_000, 0.7


def settled(source: Source, unknown: Unknown | None) -> Unknown:
    """Decide what unknown words get: if nothing was asked for, their spelling's vector where there is one."""
    if unknown == "spelling" and not source.ngrams:
        raise UsageError(
            f"--unknown spelling needs a .gvt exported with --subwords, which {source.path} is not"
        )
    return unknown or ("spelling" if source.ngrams else "error")


def look_up(
    store: VectorStore, names: Sequence[str], unknown: Unknown | None, *, advise: bool = True
) -> tuple[Array, Array]:
    """Return each name's row, or MISSING, and its vector. The caller pays for their memory.

    To `advise` is to list close spellings in the error for an unknown word, which takes a while.
    """
    rows, unknown = store.rows_of(names), settled(store, unknown)
    absent, known = np.flatnonzero(rows == MISSING), np.flatnonzero(rows != MISSING)
    if len(absent) and unknown == "error":
        name = names[absent[0]]
        raise UnknownWordError(f"{name!r} is not in {store.path}{_advice(store, name) if advise else ''}")
    vectors = np.zeros((len(names), store.dim), np.float32)
    for start in range(0, len(known), store.rows_at_once):
        some = known[start : start + store.rows_at_once]
        vectors[some] = store.take(rows[some])
    if len(absent) and unknown == "spelling":
        vectors[absent] = store.spelled(as_words([store.normal_form(names[k]) for k in absent.tolist()]))
    return rows, vectors


def _advice(store: VectorStore, name: str) -> str:
    close = ", ".join(map(repr, _close_spellings(store, name)))
    return f"; close spellings: {close}" if close else "; no word is spelled much like it"


def _close_spellings(store: VectorStore, word: str) -> list[str]:
    def letters(text: str) -> str:
        """Drop case, and take accents and Korean syllables apart."""
        return unicodedata.normalize("NFD", text.casefold())

    matcher = difflib.SequenceMatcher(b=letters(word))

    def likeness(other: str) -> float:
        matcher.set_seq1(letters(other))
        may_do = matcher.real_quick_ratio() >= _LEAST_LIKENESS and matcher.quick_ratio() >= _LEAST_LIKENESS
        return matcher.ratio() if may_do else 0.0

    others = (other for rows in store.ranges(_SPELLINGS_AMONG) for other in store.words_between(*rows))
    best = heapq.nlargest(_SPELLINGS, others, key=likeness)
    return [other for other in best if likeness(other) >= _LEAST_LIKENESS]
