"""fastText's `.bin`, in its version 12, which gensim reads too.

    settings | dictionary | input matrix: a row for each word, then for each bucket | output matrix

There a known word's vector is the mean of its own row and its n-grams' rows. So its own row holds whatever
makes that mean our vector. Only further training uses the output matrix, and it holds zeros, as at the start.
"""

import struct
from collections.abc import Iterator

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.units import MIB
from glove_ooc.vectors.formats.encoding import Content
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.words import Words

_MAGIC, _VERSION = 793712314, 12
_NEGATIVE_SAMPLING, _SKIP_GRAM = 2, 2
_ENTRY_BYTES = 9  # after a word and its NUL: its count, and its kind, which is 0 for a word


def fasttext_content(source: Source, rows: int, runtime: Runtime) -> Content:
    ngrams = source.ngrams
    assert ngrams
    dim, scheme = source.dim, ngrams.scheme

    def before() -> Iterator[bytes | Array]:
        yield _settings(dim, scheme)
        tokens = sum(int(counts.clip(1).sum()) for _, counts in source.vocabulary(runtime))
        yield struct.pack("<3i2q", rows, rows, 0, tokens, -1)  # no labels, and nothing pruned
        for words, counts in source.vocabulary(runtime):
            entries = np.zeros(len(words.text) + _ENTRY_BYTES * len(words), np.uint8)
            _pack_entries(words.text, words.offsets, counts.clip(1), entries)
            yield entries
        yield struct.pack("<?2q", False, rows + scheme.buckets, dim)

    def own_rows(batch: Batch) -> Array:
        own = batch.values - ngrams.means(batch)
        own *= _ngram_counts(batch.words, scheme)[:, None]
        own += batch.values
        return np.asarray(own, "<f4")

    def after() -> Iterator[bytes | Array]:
        with runtime.report.progress("exporting n-grams", scheme.buckets, "rows") as advance:
            for part in ngrams.batches():
                yield part.astype("<f4", copy=False)
                advance(len(part))
        yield struct.pack("<?2q", False, rows, dim)
        yield from (bytes(min(left, MIB)) for left in range(4 * rows * dim, 0, -MIB))

    return Content(own_rows, before(), after())


def _settings(dim: int, scheme: NgramScheme) -> bytes:
    """Pack the header. What only training needs has fastText's defaults."""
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
