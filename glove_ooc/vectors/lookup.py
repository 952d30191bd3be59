"""The rows and vectors of given words: by a table's index, or else in a pass over the source."""

import difflib
import heapq
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import normalize_word
from glove_ooc.errors import UnknownWordError, UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Unknown
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.source import Source, scan
from glove_ooc.words import MISSING, WordIndex, Words

_SPELLINGS, _SPELLINGS_AMONG, _LEAST_LIKENESS = 5, 200_000, 0.7
_FEW_WORDS = 16  # fewer are found faster one by one


class Located(NamedTuple):
    names: list[str]  # as the source spells them
    rows: Array  # int64, or MISSING
    vectors: Array


def normalised(source: Source, words: Sequence[str]) -> list[str]:
    """The words as the source would spell them."""
    return [normalize_word(word, source.text) for word in words] if source.text else list(words)


def settled(source: Source, unknown: Unknown | None) -> Unknown:
    """What unknown words get: if nothing was asked for, their spelling's vector where there is one."""
    spells = isinstance(source, Table) and source.subwords
    if unknown == "spelling" and not spells:
        raise UsageError(
            f"--unknown spelling needs a table exported with --subwords, which {source.path} is not"
        )
    return unknown or ("spelling" if spells else "error")


def find(source: Source, names: list[str], runtime: Runtime, unknown: Unknown = "error") -> Located:
    """A vector for each name as it is spelled. The caller pays for the result, which may exceed the room."""
    if isinstance(source, Table):
        rows = rows_of(source, names)
        vectors, known = np.zeros((len(names), source.dim), np.float32), np.flatnonzero(rows != MISSING)
        for start in range(0, len(known), source.rows_at_once):
            some = known[start : start + source.rows_at_once]
            vectors[some] = source.take(rows[some])
    else:
        rows, vectors = _find_in_pass(source, names, runtime)
    if len(absent := np.flatnonzero(rows == MISSING)):
        if unknown == "error":
            raise unknown_word(source, names[absent[0]], runtime)
        if unknown == "spelling" and isinstance(source, Table):
            vectors[absent] = source.spelled(_listed([names[k] for k in absent]))
    return Located(names, rows, vectors)


def rows_of(table: Table, names: list[str]) -> Array:
    if len(names) < _FEW_WORDS:
        return np.array([table.row(name) for name in names], np.int64)
    return table.find(_listed(names))


def _listed(names: list[str]) -> Words:
    return Words.of(name.replace("\n", "\r") for name in names)  # no word holds either


def _find_in_pass(source: Source, names: list[str], runtime: Runtime) -> tuple[Array, Array]:
    runtime.require(4 * 2 * len(names) * 4 * source.dim, f"holding {len(names):,} vectors")
    index = WordIndex(wanted := _listed(names), runtime)
    first = index.find(wanted)  # a word may be asked for twice
    vectors, rows = np.zeros((len(names), source.dim), np.float32), np.full(len(names), MISSING)
    done = 0
    for batch in scan(source, "finding words", runtime):
        places = index.find(batch.words)
        hits = np.flatnonzero(places != MISSING)
        vectors[places[hits]], rows[places[hits]] = batch.values[hits], done + hits
        done += len(places)
        if (rows[first] != MISSING).all():
            break
    return rows[first], vectors[first]


def unknown_word(source: Source, name: str, runtime: Runtime) -> UnknownWordError:
    close = ", ".join(map(repr, _close_spellings(source, name, runtime)))
    advice = f"close spellings: {close}" if close else "no word is spelled much like it"
    return UnknownWordError(f"{name!r} is not in {source.path}; {advice}")


def _close_spellings(source: Source, word: str, runtime: Runtime) -> list[str]:
    def letters(text: str) -> str:
        """Without case, and with accents and Korean syllables taken apart."""
        return unicodedata.normalize("NFD", text.casefold())

    matcher = difflib.SequenceMatcher(b=letters(word))

    def likeness(other: str) -> float:
        matcher.set_seq1(letters(other))
        may_do = matcher.real_quick_ratio() >= _LEAST_LIKENESS and matcher.quick_ratio() >= _LEAST_LIKENESS
        return matcher.ratio() if may_do else 0.0

    batches = scan(source, "finding close spellings", runtime, _SPELLINGS_AMONG)
    best = heapq.nlargest(_SPELLINGS, (other for batch in batches for other in batch.words), key=likeness)
    return [other for other in best if likeness(other) >= _LEAST_LIKENESS]
