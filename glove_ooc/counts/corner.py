"""Counting the pairs among the most frequent words, when the matrix is symmetric.

Their rows are short, but hold half of all tokens. One pass over the text into a dense square meets each
of their pairs once, reads memory in order, and divides evenly among threads, as the row of "the" would not.
"""

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.counts.pairs import pair_keys
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import Records
from glove_ooc.units import ceil_div

WORDS = 256  # the square stays in the second-level cache
_SPILL = 16  # additions to a single place would wait for each other
_STRETCH_STEPS = 1 << 23


def count_corner(tokens: Array, own: int, words: int, weights: Array, runtime: Runtime) -> Records:
    """Count the pairs of the first `words` words whose later token is at `own` or beyond, in key order."""
    total, least = np.zeros((words, words + _SPILL), np.uint64), _STRETCH_STEPS // len(weights)
    stretch = min(max(least, ceil_div(len(tokens), 2 * runtime.threads)), 8 * least)

    def count_stretch(start: int) -> Array:
        sums = np.zeros_like(total)
        _add_windows(tokens, start, min(start + stretch, len(tokens)), weights, sums)
        return sums

    for sums in runtime.map(count_stretch, range(own, len(tokens), stretch), total.nbytes):
        total += sums
    lower = np.tril(total[:, :words] + total[:, :words].T)
    rows, columns = np.nonzero(lower)
    return Records(pair_keys(rows, columns), lower[rows, columns])


@kernel
def _add_windows(tokens: Array, start: int, stop: int, weights: Array, sums: Array) -> None:
    """Add windows to `sums[later word, earlier word]`. Other earlier words go to the _SPILL columns."""
    words = np.uint64(len(sums))
    for position in range(np.uint64(start), np.uint64(stop)):
        if tokens[position] < words:
            row = sums[tokens[position]]
            for distance in range(np.uint64(1), np.uint64(len(weights))):
                word = np.uint64(tokens[position - distance])
                if word == LINE_END:
                    break
                row[min(word, words + (word & np.uint64(_SPILL - 1)))] += weights[distance]
