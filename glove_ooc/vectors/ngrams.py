"""A word's character n-grams, cut and hashed as fastText does, so that both find the same rows.

With lengths 3 to 4, `Bär` is read as `<Bär>`, and has the n-grams `<Bä`, `<Bär`, `Bär`, `Bär>` and `är>`.
Letters are code points. The marks `<` and `>` are no n-grams by themselves.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.native.instructions import prefetch
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.settings import ExportSettings
from glove_ooc.words import Words

_OPEN, _CLOSE = b"<>"
_FNV_START, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)
_AHEAD = 16  # n-grams between asking for a row and using it
_BUCKETS_A_WORD, _FEWEST_BUCKETS, _MOST_BUCKETS = 16, 10_000, 2_000_000
_SAMPLE = 4096  # words whose lengths choose those of the n-grams
_SHORT_WORD = 4  # letters


class Hashes(NamedTuple):
    """Word k has the n-grams in `buckets[offsets[k] : offsets[k + 1]]`."""

    offsets: Array  # int64
    buckets: Array  # int32


@dataclass(frozen=True)
class NgramScheme:
    """Which n-grams a word has, and over how many rows they are spread."""

    shortest: int
    longest: int
    buckets: int

    @property
    def per_byte(self) -> int:
        """The most n-grams that start at one byte of `Words.text`, where the newline stands for `<`."""
        return self.longest - self.shortest + 1

    def hashes(self, words: Words) -> Hashes:
        offsets = np.zeros(len(words) + 1, np.int64)
        buckets = np.empty(self.per_byte * len(words.text), np.int32)
        _hash_ngrams(words.text, words.offsets, self.shortest, self.longest, self.buckets, offsets, buckets)
        return Hashes(offsets, buckets[: offsets[-1]])

    def counts(self, words: Words) -> Array:
        """How many n-grams each word has."""
        lengths = np.arange(self.shortest, self.longest + 1)
        counts: Array = (_letters(words)[:, None] + 3 - lengths).clip(0).sum(axis=1)
        return counts - 2 * (self.shortest == 1)


class Ngrams(Protocol):
    """The rows that were fitted to a model's vectors."""

    @property
    def scheme(self) -> NgramScheme: ...

    def batches(self) -> Iterator[Array]:
        """The row of each bucket, in order and a megabyte at a time."""

    def means(self, start: int, stop: int) -> Array:
        """The mean of each word's rows, for a range of ids. `<unk>` has the id after the model's last."""


def ngram_buckets(words: int, settings: ExportSettings) -> int:
    return settings.buckets or min(_MOST_BUCKETS, max(_FEWEST_BUCKETS, _BUCKETS_A_WORD * words))


def scheme_for(model: Model, settings: ExportSettings) -> NgramScheme:
    """The scheme that the settings ask for, or else the one that suits the model's words.

    Where a letter stands for a syllable or more, as in Korean and Chinese, words are short, and so are the
    parts that mean something. The most frequent words are short in any script, so later ones are measured.
    """
    stop = min(model.words, 8 * _SAMPLE)
    short = np.median(_letters(model.vocabulary(max(0, stop - _SAMPLE), stop).words)) <= _SHORT_WORD
    shortest, longest = map(int, (settings.ngrams or ("1-4" if short else "3-6")).split("-"))
    return NgramScheme(shortest, longest, ngram_buckets(model.words, settings))


def _letters(words: Words) -> Array:
    return np.add.reduceat(words.text & 0xC0 != 0x80, words.offsets[:-1], dtype=np.int32) - 1


def mean_rows(hashes: Hashes, rows: Array) -> Array:
    """For each word, the mean of its n-grams' rows, or zeros if it is too short to have one."""
    means = np.zeros((len(hashes.offsets) - 1, rows.shape[1]), np.float32)
    _mean_rows(hashes.offsets, hashes.buckets, rows, means)
    return means


@inline
def _marked(text: Array, start: int, stop: int, at: int) -> int:
    """The byte at a place of `text[start:stop]`, which has its marks at `start - 1` and `stop`."""
    return _OPEN if at < start else _CLOSE if at >= stop else signed(text[at])


@kernel
def _hash_ngrams(
    text: Array, ends: Array, shortest: int, longest: int, rows: int, offsets: Array, buckets: Array
) -> None:
    filled = 0
    for word in range(len(ends) - 1):
        start, stop = ends[word], ends[word + 1] - 1
        for first in range(start - 1, stop):
            if _marked(text, start, stop, first) & 0xC0 == 0x80:  # inside a letter
                continue
            state, letters = _FNV_START, 0
            for at in range(first, stop + 1):
                # fastText widens each byte with its sign, which changes the hash of all but ASCII.
                state = np.uint32((state ^ np.uint32(np.int8(_marked(text, start, stop, at)))) * _FNV_PRIME)
                if _marked(text, start, stop, at + 1) & 0xC0 == 0x80:
                    continue
                letters += 1
                if letters >= shortest and at >= start:
                    buckets[filled] = state % np.uint32(rows)
                    filled += 1
                if letters == longest:
                    break
        offsets[word + 1] = filled


@kernel
def _mean_rows(offsets: Array, buckets: Array, rows: Array, means: Array) -> None:
    width = rows.shape[1]
    for word in range(len(means)):
        mean, start, stop = means[word], offsets[word], offsets[word + 1]
        for k in range(start, stop):
            prefetch(rows, width * signed(buckets[min(k + _AHEAD, len(buckets) - 1)]))
            row = rows[buckets[k]]
            for column in range(width):
                mean[column] += row[column]
        for column in range(width):
            mean[column] /= np.float32(max(stop - start, 1))
