"""For each n-gram, the frequent words that have it. The index stays on disk, and is read in parts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.native.instructions import prefetch
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format
from glove_ooc.units import KIB, MIB
from glove_ooc.vectors.ngrams import Hashes, NgramScheme
from glove_ooc.words import Words

INDEX_NAME = "ngram-index.h5"
HASHING_BYTES = 8 * MIB  # some words, however long, and the n-grams of a part of them
PART_BYTES = 6 * MIB
_INDEX = Format("n-gram index", 1)
_WORDS, _TEXT_BYTES = 4096, 16 * KIB  # read at once; hashed at once
# An n-gram that occurs more often than this says little, and is left out. That bounds the size of a part.
_COMMONEST = 1 << 18
_PART_BUCKETS = 1 << 16
_JOINED = 8  # parts of an index that stays in memory become one, since each takes the GIL
_LEFT_OUT = -1
_AHEAD = 16  # n-grams between asking for a place in memory and using it


class IndexPart(NamedTuple):
    """Bucket `first + k` has the entries from `ends[k]` to `ends[k + 1]`, in the order of the words."""

    first: int
    ends: Array
    words: Array  # int32; a word that has the n-gram twice is listed twice


def word_parts(model: Model, stop: int) -> Iterator[Words]:
    """Yield the first words of a model, in parts whose n-grams take little memory."""
    for start in range(0, stop, _WORDS):
        words = model.vocabulary(start, min(start + _WORDS, stop)).words
        for low, high in pairwise(_cuts(words.offsets, _TEXT_BYTES)):
            yield words.slice(low, high)


def _cuts(ends: Array, size: int) -> list[int]:
    """Find where to cut a run of items, given where each ends, into parts of about `size`."""
    return sorted({0, *ends.searchsorted(np.arange(0, ends[-1], size)).tolist(), len(ends) - 1})


def index_room(buckets: int) -> int:
    return Share.INDEX_ENTRIES.room_for(8 * _COMMONEST) + 12 * buckets + 3 * HASHING_BYTES


def write_index(path: Path, model: Model, scheme: NgramScheme, fitted: int, runtime: Runtime) -> None:
    """Index the first `fitted` words.

    The words are hashed once to count, and again for each range of buckets whose entries fit in memory.
    """

    def hashed() -> Iterator[tuple[int, Hashes]]:
        first, parts = 0, word_parts(model, fitted)
        for hashes in runtime.beside(Share.INDEX_ENTRIES).map(scheme.hashes, parts, HASHING_BYTES):
            yield first, hashes
            first += len(hashes.offsets) - 1

    runtime = runtime.less(12 * scheme.buckets + HASHING_BYTES)
    ends = np.zeros(scheme.buckets + 1, np.int64)
    for _, hashes in hashed():
        _count(hashes.buckets, ends[1:])
    ngrams = int(ends.sum())
    ends[ends > _COMMONEST] = 0
    np.cumsum(ends, out=ends)
    most = max(1, min(Share.INDEX_ENTRIES.of(runtime.room) // 4, 2**31 - 1) - _COMMONEST)
    with (
        write_arrays(path, _INDEX, {"cuts": "<i8", "ends": "<i8", "words": "<i4"}) as out,
        runtime.report.progress("indexing n-grams", int(ends[-1]), "n-grams") as advance,
    ):
        out.header = {"usual": max(1.0, ngrams / fitted)}
        out.append(cuts=np.union1d(_cuts(ends, _COMMONEST), np.arange(0, scheme.buckets, _PART_BUCKETS)))
        out.append(ends=ends)
        for low, high in pairwise(_cuts(ends, most)):
            words, places = np.empty(ends[high] - ends[low], np.int32), np.empty(high - low, np.int32)
            np.subtract(ends[low:high], ends[low], out=places, casting="unsafe")
            places[ends[low:high] == ends[low + 1 : high + 1]] = _LEFT_OUT
            for first, hashes in hashed():
                _fill(hashes, first, low, places, words)
            out.append(words=words)
            advance(len(words))
            del words, places


@kernel
def _count(buckets: Array, counts: Array) -> None:
    for k in range(len(buckets)):
        prefetch(counts, buckets[min(k + _AHEAD, len(buckets) - 1)])
        counts[buckets[k]] += 1


@kernel
def _fill(hashes: Hashes, first: int, low: int, places: Array, words: Array) -> None:
    """Enter the words from `first` on in the buckets from `low` on, at the next of each bucket's `places`."""
    buckets, last = hashes.buckets, len(hashes.buckets) - 1
    for word in range(len(hashes.offsets) - 1):
        for k in range(hashes.offsets[word], hashes.offsets[word + 1]):
            prefetch(places, buckets[min(k + 2 * _AHEAD, last)] - low)
            later = buckets[min(k + _AHEAD, last)] - low
            if 0 <= later < len(places):
                prefetch(words, places[later])
            bucket = buckets[k] - low
            if 0 <= bucket < len(places) and places[bucket] != _LEFT_OUT:
                words[places[bucket]] = first + word
                places[bucket] += 1


class NgramIndex:
    """A stored index. If it fits in `room` it is read once, and all threads share it."""

    def __init__(self, path: Path, room: int) -> None:
        self._file = ArrayFile(path, _INDEX)
        self.usual: float = self._file.header["usual"]  # the mean number of n-grams in a word
        size = 8 * (self._file.length("ends") + self._file.length("cuts")) + 4 * self._file.length("words")
        self._cached = list(self._read(_JOINED)) if size + PART_BYTES <= room else None
        self.nbytes = size if self._cached else 0

    def parts(self) -> Iterable[IndexPart]:
        return self._cached or self._read()

    def _read(self, joined: int = 1) -> Iterator[IndexPart]:
        read = self._file.read
        *cuts, end = read("cuts").tolist()
        for low, high in pairwise([*cuts[::joined], end]):
            ends = read("ends", low, high + 1)
            yield IndexPart(low, ends - ends[0], read("words", int(ends[0]), int(ends[-1])))
