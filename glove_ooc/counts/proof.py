"""Proof that counting lost nothing: the sum of X follows from the lengths of the lines alone.

With a window of 2 and harmonic weights, the tokens of the line `a b c d` look back on 0, 1, 1 + 1/2 and
1 + 1/2, which is 4 in all. So the line adds 4 to a one-sided matrix and 8 to a symmetric one, whatever its
words are. Every sorted run is held to that sum as it is written, and so is the counts file.
"""

import itertools
import operator
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.counts.pairs import weights_of
from glove_ooc.counts.window_rows import Chunk
from glove_ooc.errors import DamagedFileError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.records import Records

_STEP = 1 << 20


class Counted(NamedTuple):
    """Pairs on their way, and what they must add up to."""

    batches: Iterable[Records]
    implied: int  # the weights of all pairs of tokens, each pair once, in units of 1/scale

    def proved(self, symmetric: bool, scratch: Path) -> Iterator[Records]:
        """Yield the batches. A wrong sum raises after the last one, and blames the scratch file `scratch`."""
        total = 0
        for batch in self.batches:
            total += int(_directed_sum(*batch, np.uint64(symmetric)))
            yield batch
        expected = self.implied * (1 + symmetric)
        if (total - expected) % 2**64:
            raise DamagedFileError(
                f"the counts in {scratch.parent} add up to {total:,}, and the tokens imply {expected:,}",
                scratch,
            )


def implied_sum(chunk: Chunk, settings: WindowSettings, runtime: Runtime) -> int:
    """Add up the weights of all the windows that end in the chunk's own tokens."""

    def count_windows(start: int) -> Array:
        by_length = np.zeros(settings.window + 1, np.int64)
        _count_windows(chunk.tokens, start, min(start + _STEP, len(chunk.tokens)), by_length)
        return by_length

    by_length = sum(runtime.map(count_windows, range(chunk.own, len(chunk.tokens), _STEP)))
    weights = itertools.accumulate(weights_of(settings)[1:].tolist(), initial=0)
    return sum(map(operator.mul, np.asarray(by_length).tolist(), weights))


@kernel
def _count_windows(tokens: Array, start: int, stop: int, by_length: Array) -> None:
    """Count the tokens from `start` to `stop` by how many earlier ones their windows hold."""
    window, length, whole = len(by_length) - 1, 0, 0
    for position in range(max(0, start - window), stop):
        if tokens[np.uint64(position)] == LINE_END:
            length = 0
        elif length < window:
            by_length[length] += position >= start
            length += 1
        else:
            whole += 1
    by_length[window] = whole


@kernel
def _directed_sum(keys: Array, values: Array, mirrored: np.uint64) -> np.uint64:
    """Sum the values modulo 2**64. If `mirrored` is 1, those off the diagonal count twice."""
    total = np.uint64(0)
    for k in range(len(keys)):
        off = np.uint64(keys[k] >> np.uint64(32) != keys[k] & np.uint64(0xFFFFFFFF))
        total += values[k] << (off & mirrored)
    return total
