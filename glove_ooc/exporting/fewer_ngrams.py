"""Spreading n-grams over fewer rows, so that an export of fewer words is smaller in step.

Fewer rows mean another hash for each n-gram, and an old row does not say which n-grams it serves. The words
do: each n-gram of each word links an old row to a new one. A new row is the mean of its links' old rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.spills import Spill, sorted_hashes
from glove_ooc.units import MIB
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.vectors.source import Ngrams, Source
from glove_ooc.vectors.store import StoredNgrams

_LINKED_BYTES = 16 * MIB  # of the most frequent words: over a million ordinary ones
_WORDS_AT_ONCE = 256  # long ones have thousands of n-grams each
_SHIFT = np.uint64(32)  # a link is its old row, and then its new one


def fewer_ngrams(
    ngrams: Ngrams, buckets: int, whole: Source, folder: Path | None, runtime: Runtime
) -> Ngrams:
    """Return `ngrams` in so many rows, which wait on disk. `whole` has the words that they were fitted to."""
    scheme, rows = replace(ngrams.scheme, buckets=buckets), Spill("<f4", folder)
    step = max(1, Share.NGRAM_SUMS.of(runtime.room) // (4 * whole.dim + 4))
    firsts, sorting = range(0, buckets, step), runtime.beside(Share.NGRAM_SUMS)
    with runtime.report.progress("shrinking n-grams", len(firsts) * ngrams.scheme.buckets, "rows") as advance:
        for first in firsts:
            new = range(first, min(first + step, buckets))
            sums, links = np.zeros((len(new), whole.dim), np.float32), np.zeros(len(new), np.float32)
            unsorted = _links(whole, ngrams.scheme, scheme, new, sorting.within(Share.VECTOR_BATCHES))
            olds, old, start = ngrams.batches(), np.empty((0, whole.dim), np.float32), 0
            for keys in sorted_hashes(unsorted, Share.NGRAM_LINKS.of(sorting.room), folder):
                while len(keys := keys[_add_links(keys, old, start, sums, links) :]):
                    runtime.stop.check()
                    start, old = start + len(old), next(olds).astype(np.float32, copy=False)
                    advance(len(old))
            advance(ngrams.scheme.buckets - start - len(old))
            sums /= links.clip(1)[:, None]
            rows.append(sums)
            del sums
    return StoredNgrams(scheme, rows.array(whole.dim))


def _links(
    source: Source, old: NgramScheme, new: NgramScheme, wanted: range, runtime: Runtime
) -> Iterator[Array]:
    """Yield the links to a range of new rows, which are numbered from its start."""
    left = _LINKED_BYTES
    for part, _ in source.vocabulary(runtime):
        runtime.stop.check()
        words = part.slice(0, int(part.offsets.searchsorted(left)))
        for start in range(0, len(words), _WORDS_AT_ONCE):
            some = words.slice(start, start + _WORDS_AT_ONCE)
            olds, news = old.hashes(some).buckets, new.hashes(some).buckets - wanted.start
            inside = (news >= 0) & (news < len(wanted))
            yield olds[inside].astype(np.uint64) << _SHIFT | news[inside].astype(np.uint64)
        if (left := left - len(part.text)) <= 0:
            return


@kernel
def _add_links(keys: Array, old: Array, start: int, sums: Array, links: Array) -> int:
    """Add the old rows from `start` on, for the first of these rising links. Return how many they served."""
    for at in range(len(keys)):
        source, target = signed(keys[at] >> _SHIFT) - start, signed(keys[at]) & 0xFFFFFFFF
        if source >= len(old):
            return at
        links[target] += 1
        for k in range(old.shape[1]):
            sums[target, k] += old[source, k]
    return len(keys)
