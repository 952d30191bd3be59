"""Proof that counting lost nothing: the sum of X follows from the lengths of the lines alone.

With a window of 2 and harmonic weights, the tokens of the line `a b c d` look back on 0, 1, 1 + 1/2 and
1 + 1/2, which is 4 in all. So the line adds 4 to a one-sided matrix and 8 to a symmetric one, whatever its
words are. Every sorted run is held to that sum as it is written, and so is the counts file.
"""

import itertools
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
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.records import Records

_STEP = 1 << 17


class Counted(NamedTuple):
    """Pairs on their way, and what they must add up to."""

    batches: Iterable[Records]
    implied: int  # the weights of all pairs of tokens, each pair once, in units of 1/scale

    def proved(self, symmetric: bool, scratch: Path) -> Iterator[Records]:
        """The batches. A wrong sum raises after the last one, and blames the scratch file `scratch`."""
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


def implied_sum(chunk: Chunk, settings: WindowSettings) -> int:
    """The weights of all the windows that end in the chunk's own tokens."""
    looked_back = list(itertools.accumulate(weights_of(settings)[1:].tolist(), initial=0))
    by_length = list(itertools.accumulate(looked_back, initial=0))[:-1]  # of lines up to a window long
    total, line_start = -by_length[chunk.own - 1], 0
    for start in range(0, len(chunk.tokens), _STEP):
        ends = start + np.flatnonzero(chunk.tokens[start : start + _STEP] == LINE_END)
        if len(ends):
            lengths, line_start = np.diff(ends, prepend=line_start - 1) - 1, int(ends[-1]) + 1
            heads = lengths.clip(max=settings.window)
            total += sum(
                lines * by_length[length] for length, lines in enumerate(np.bincount(heads).tolist())
            )
            total += int(lengths.sum() - heads.sum()) * looked_back[-1]
    return int(total)


@kernel
def _directed_sum(keys: Array, values: Array, mirrored: np.uint64) -> np.uint64:
    """The sum of the values modulo 2**64. If `mirrored` is 1, those off the diagonal count twice."""
    total = np.uint64(0)
    for k in range(len(keys)):
        off = np.uint64(keys[k] >> np.uint64(32) != keys[k] & np.uint64(0xFFFFFFFF))
        total += values[k] << (off & mirrored)
    return total
