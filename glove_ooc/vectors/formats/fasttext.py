"""fastText's `.bin`, in its version 12, which gensim reads too.

    settings | dictionary | input matrix: a row for each word, then for each bucket | output matrix

There a known word's vector is the mean of its own row and its n-grams' rows. So its own row holds whatever
makes that mean our vector. Only further training uses the output matrix, and it holds zeros, as at the start.
"""

import struct
from contextlib import closing

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.streams import Write
from glove_ooc.settings import MAX_TOKEN_BYTES
from glove_ooc.units import MIB
from glove_ooc.vectors.ngrams import Ngrams, NgramScheme
from glove_ooc.vectors.transforms import ModelBatch, ModelSource
from glove_ooc.words import Words

_MAGIC, _VERSION = 793712314, 12
_NEGATIVE_SAMPLING, _SKIP_GRAM = 2, 2
_ENTRY_BYTES = 9  # after a word and its NUL: its count, and its kind, which is 0 for a word


def write_fasttext(source: ModelSource, ngrams: Ngrams, write: Write, runtime: Runtime) -> None:
    rows, dim, scheme = source.rows or 0, source.dim, ngrams.scheme
    write(_settings(dim, scheme))
    tokens = sum(int(part.counts.clip(1).sum()) for part in source.vocabularies())
    write(struct.pack("<3i2q", rows, rows, 0, tokens, -1))  # no labels, and nothing pruned
    for part in source.vocabularies():
        entries = np.zeros(len(part.words.text) + _ENTRY_BYTES * len(part), np.uint8)
        _pack_entries(part.words.text, part.words.offsets, part.counts.clip(1), entries)
        write(entries)

    def own_rows(batch: ModelBatch) -> Array:
        numbers = _ngram_counts(batch.words, scheme)[:, None]
        means = ngrams.means(batch.start, batch.start + len(batch.words))
        own: Array = batch.values + numbers * (batch.values - means)
        return own

    own = source.map(own_rows, 16 * dim + 3 * MAX_TOKEN_BYTES)
    with runtime.report.progress("exporting", rows + scheme.buckets, "rows") as advance, closing(own):
        write(struct.pack("<?2q", False, rows + scheme.buckets, dim))
        for batches in (own, ngrams.batches()):
            for batch in batches:
                runtime.stop.check()
                write(batch.astype("<f4", copy=False))
                advance(len(batch))
    write(struct.pack("<?2q", False, rows, dim))
    for left in range(4 * rows * dim, 0, -MIB):
        runtime.stop.check()
        write(bytes(min(left, MIB)))


def _settings(dim: int, scheme: NgramScheme) -> bytes:
    """The header. What only training needs has fastText's defaults."""
    window, epochs, min_count, negatives, word_ngrams, rate_updates, sample = 5, 5, 1, 5, 1, 100, 1e-4
    training = window, epochs, min_count, negatives, word_ngrams, _NEGATIVE_SAMPLING, _SKIP_GRAM
    cutting = scheme.buckets, scheme.shortest, scheme.longest
    return struct.pack("<14id", _MAGIC, _VERSION, dim, *training, *cutting, rate_updates, sample)


def _ngram_counts(words: Words, scheme: NgramScheme) -> Array:
    counts = scheme.counts(words).astype(np.float32)
    if (at := (b"\n" + words.text.tobytes()).find(b"\n</s>\n")) >= 0:  # fastText gives this word none
        counts[words.offsets.searchsorted(at)] = 0
    return counts


@kernel
def _pack_entries(text: Array, offsets: Array, counts: Array, entries: Array) -> None:
    for word in range(len(counts)):
        shift = _ENTRY_BYTES * word
        for at in range(offsets[word], offsets[word + 1] - 1):
            entries[at + shift] = text[at]
        for byte in range(8):
            entries[offsets[word + 1] + shift + byte] = (counts[word] >> 8 * byte) & 255
