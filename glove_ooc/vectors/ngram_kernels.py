"""The kernels of `ngrams`, which loads them at their first use: opening a vector store needs none."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.instructions import prefetch
from glove_ooc.native.jit import inline, kernel, signed

_OPEN, _CLOSE = b"<>"
_FNV_START, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)
_AHEAD = 16  # n-grams between asking for a row and using it


@inline
def _marked(text: Array, start: int, stop: int, at: int) -> int:
    """Return the byte at a place of `text[start:stop]`, which has its marks at `start - 1` and `stop`."""
    return _OPEN if at < start else _CLOSE if at >= stop else signed(text[at])


@kernel
def hash_ngrams(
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
def add_means(offsets: Array, buckets: Array, strips: Array, means: Array) -> None:
    width = strips.shape[2]
    for number in range(len(strips)):
        rows = strips[number]
        for word in range(len(means)):
            mean, start, stop = means[word, number], offsets[word], offsets[word + 1]
            for k in range(start, stop):
                prefetch(rows, width * signed(buckets[min(k + _AHEAD, len(buckets) - 1)]))
                row = rows[buckets[k]]
                for column in range(width):
                    mean[column] += row[column]
            for column in range(width):
                mean[column] /= np.float32(max(stop - start, 1))
