"""The vectors of given words, and the words nearest to them."""

import difflib
import heapq
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.errors import InputError, UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import whole_number
from glove_ooc.text import normalize_word
from glove_ooc.text.words import MISSING, WordIndex, Words
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.source import Source, scan

_SPELLINGS, _SPELLINGS_AMONG, _LEAST_LIKENESS = 5, 200_000, 0.7
_NEIGHBOUR_BYTES = 400


@dataclass(frozen=True)
class Neighbour:
    word: str
    similarity: float  # the cosine


def lookup(source: Source, words: Sequence[str], runtime: Runtime) -> Array:
    """A row for each of `words`."""
    return find(source, words, runtime)[1]


def similar(
    source: Source, words: Sequence[str], minus: Sequence[str], n: int, runtime: Runtime
) -> list[Neighbour]:
    """The `n` other words nearest to the sum of the unit vectors of `words`, less those of `minus`."""
    whole_number("n", n, 1)
    if not words and not minus:
        raise UsageError("give at least one word to find the neighbours of")
    names, vectors = find(source, [*words, *minus], runtime)
    scale_to_unit(vectors)
    target = vectors[: len(words)].sum(axis=0) - vectors[len(words) :].sum(axis=0)
    if not target.any():
        raise InputError(f"the vectors of {', '.join(map(repr, names))} add up to zero: choose other words")
    return nearest(source, target[None], set(names), n, runtime)[0]


def find(
    source: Source, words: Sequence[str], runtime: Runtime, *, normalize: bool = True
) -> tuple[list[str], Array]:
    """The words as the source spells them, and their vectors."""
    names = list(words)
    if normalize and source.text:
        names = [normalize_word(word, source.text) for word in words]
    runtime.require(4 * 2 * len(names) * 4 * source.dim, f"holding {len(names):,} vectors")
    wanted = Words.of(name.replace("\n", "\r") for name in names)  # no word holds either
    index = WordIndex(wanted, runtime)
    first = index.find(wanted)  # a word may be asked for twice
    vectors, found = np.zeros((len(names), source.dim), np.float32), np.zeros(len(names), bool)
    for batch in scan(source, "finding words", runtime):
        places = index.find(batch.words)
        hits = places != MISSING
        vectors[places[hits]], found[places[hits]] = batch.values[hits], True
        if found[first].all():
            break
    if not found[first].all():
        unknown = names[found[first].argmin()]
        close = ", ".join(map(repr, _close_spellings(source, unknown, runtime)))
        advice = f"close spellings: {close}" if close else "no word is spelled much like it"
        raise InputError(f"{unknown!r} is not in {source.path}; {advice}")
    return names, vectors[first]


def nearest(
    source: Source, targets: Array, excluded: Collection[str], n: int, runtime: Runtime
) -> list[list[Neighbour]]:
    """For each target the `n` nearest words. Of equally near ones, the earlier comes first."""
    runtime.require(4 * len(targets) * min(n, source.rows or n) * _NEIGHBOUR_BYTES, f"-n {n}")
    targets = targets.copy()
    scale_to_unit(targets)
    lists: list[list[Neighbour]] = [[] for _ in targets]
    for batch in scan(source, "finding neighbours", runtime):
        scale_to_unit(batch.values)
        for target, best in zip(targets, lists, strict=True):
            cosines = np.einsum("nd,d->n", batch.values, target).clip(-1, 1)  # unlike @, on one thread
            rows = np.flatnonzero(cosines > (best[-1].similarity if len(best) == n else -np.inf))
            for row in rows[np.argsort(-cosines[rows], kind="stable")[: n + len(excluded)]]:
                if (word := batch.words[row]) not in excluded:
                    best.append(Neighbour(word, float(cosines[row])))
            best.sort(key=lambda neighbour: -neighbour.similarity)
            del best[n:]
    return lists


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
