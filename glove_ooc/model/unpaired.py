"""Words that are in no pair. Training tells nothing of them, so their rows are noise, and read as zeros.

A model's vocabulary file has the array `unpaired`, with a bit for each word, or empty if all have pairs.
"""

from contextlib import closing

import numpy as np

from glove_ooc.counts.file import CountsFile
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime

UNPAIRED = "unpaired"
_STEP = 1 << 18


def as_bits(unpaired: Array) -> Array:
    """Pack what `unpaired_in` returns, as a model stores it."""
    return np.packbits(unpaired) if unpaired.any() else np.empty(0, np.uint8)


def unpaired_in(counts: CountsFile, runtime: Runtime) -> Array:
    """Tell for each word of some counts whether it is in no pair, as a row or as a column."""
    alone = np.empty(counts.words, bool)
    for first in range(0, counts.words, _STEP):
        alone[first : first + _STEP] = np.diff(counts.file.read("indptr", first, first + _STEP + 1)) == 0
    if not (left := np.count_nonzero(alone)):
        return alone
    # A symmetric file has a word as a column only in later rows.
    first = int(alone.argmax()) if counts.header.symmetric else 0
    starts = range(int(counts.file.read("indptr", first, first + 1)[0]), counts.stored, _STEP)

    def met(start: int) -> Array:
        columns = counts.file.read("indices", start, start + _STEP)
        return np.unique(columns[alone.take(columns, mode="clip")].clip(0, counts.words - 1))

    progress = runtime.report.progress("looking for words without a pair", len(starts), "parts")
    with progress as advance, closing(runtime.less(alone.nbytes).map(met, starts, 24 * _STEP)) as found:
        for words in found:
            left -= np.count_nonzero(alone[words])
            alone[words] = False
            advance(1)
            if not left:
                break
    return alone
