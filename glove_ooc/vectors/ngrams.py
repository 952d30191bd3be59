"""A word's character n-grams, cut and hashed as fastText does, so that both find the same rows.

With lengths 3 to 4, `Bär` is read as `<Bär>`, and has the n-grams `<Bä`, `<Bär`, `Bär`, `Bär>` and `är>`.
Letters are code points. The marks `<` and `>` are no n-grams by themselves.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.settings import ExportSettings
from glove_ooc.units import ceil_div
from glove_ooc.words import Words

if TYPE_CHECKING:
    from glove_ooc.model.reader import Model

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
        """Return the most n-grams that start at one byte of `Words.text`, whose newline stands for `<`."""
        return self.longest - self.shortest + 1

    def hashes(self, words: Words) -> Hashes:
        from glove_ooc.vectors.ngram_kernels import hash_ngrams

        offsets = np.zeros(len(words) + 1, np.int64)
        buckets = np.empty(self.per_byte * len(words.text), np.int32)
        hash_ngrams(words.text, words.offsets, self.shortest, self.longest, self.buckets, offsets, buckets)
        return Hashes(offsets, buckets[: offsets[-1]])

    def counts(self, words: Words) -> Array:
        """Count each word's n-grams."""
        lengths = np.arange(self.shortest, self.longest + 1)
        counts: Array = (_letters(words)[:, None] + 3 - lengths).clip(0).sum(axis=1)
        return counts - 2 * (self.shortest == 1)


def ngram_buckets(words: int, settings: ExportSettings) -> int:
    return settings.buckets or min(_MOST_BUCKETS, max(_FEWEST_BUCKETS, _BUCKETS_A_WORD * words))


def kept_buckets(buckets: int, words: int, settings: ExportSettings) -> int:
    """Return the rows that an export keeps of so many: --buckets, or else the same share as of the words."""
    return settings.buckets or ceil_div(buckets * min(words, settings.top or words), words)


def scheme_for(model: "Model", settings: ExportSettings) -> NgramScheme:
    """Return the scheme that the settings ask for, or else the one that suits the model's words.

    Where a letter stands for a syllable or more, as in Korean and Chinese, words are short, and so are the
    parts that mean something. The most frequent words are short in any script, so later ones are measured.
    """
    stop = min(model.words, 8 * _SAMPLE)
    short = np.median(_letters(model.vocabulary(max(0, stop - _SAMPLE), stop).words)) <= _SHORT_WORD
    shortest, longest = map(int, (settings.ngrams or ("1-4" if short else "3-6")).split("-"))
    return NgramScheme(shortest, longest, ngram_buckets(model.words, settings))


def _letters(words: Words) -> Array:
    return np.add.reduceat(words.text & 0xC0 != 0x80, words.offsets[:-1], dtype=np.int32) - 1


def mean_rows(hashes: Hashes, strips: Array) -> Array:
    """Return for each word the mean of its n-grams' rows, or zeros if it is too short to have one.

    The rows are those of the matrices in `strips`, side by side.
    """
    from glove_ooc.vectors.ngram_kernels import add_means

    means = np.zeros((len(hashes.offsets) - 1, len(strips), strips.shape[2]), np.float32)
    add_means(hashes.offsets, hashes.buckets, strips, means)
    return means.reshape(len(means), len(strips) * strips.shape[2])
