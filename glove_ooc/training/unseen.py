"""Pairs that never occur, for --unseen-weight: one is drawn beside each stored pair.

It has the same row, and a column from the gap between the row's neighbouring pairs in the tile. So it is
certain to be unseen without any look-up, and belongs to strata that the thread holds already.

Say that a row of a tile has the columns 2, 5, 6, 7 and 11, of 14:

    column    0  1  2  3  4  5  6  7  8  9 10 11 12 13
    seen      .  .  x  .  .  x  x  x  .  .  .  x  .  .

Beside column 2 the draw is among 0, 1, 3 and 4; beside 5, among 3 and 4; beside 6 there is no gap and so
no draw; and beside 11 it is among 8, 9, 10, 12 and 13. A symmetric row ends at its own column,
which for a word of the tail lies past all of the head's.
"""

from typing import NamedTuple

import numpy as np

from glove_ooc.counts.file import NEARLY_ALL
from glove_ooc.model.manifest import Manifest
from glove_ooc.native import Array
from glove_ooc.native.hashing import draw
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.training.layout import Layout
from glove_ooc.training.tiling import Sweep

_SAMPLE = 1 << 16  # pairs among which the least count is sought
_BELOW_EQUAL_COUNTS = 10  # if all counts are alike, unseen pairs are held this many times lower


class Drawn(NamedTuple):
    """The unseen pairs of a batch."""

    columns: Array  # one beside each stored pair: that pair's own column if there was no gap
    log_x: np.float32  # what the prediction for each is held under
    f: np.float32


class Unseen:
    """The unseen pairs of the current epoch. Each depends on the seed and its place, not on batches."""

    def __init__(self, layout: Layout, manifest: Manifest, unit: float) -> None:
        self._plan, self._layout = manifest.plan, layout
        sample = layout.sample(_SAMPLE)["log_x"]
        self.log_bound = np.float32(np.log(unit)) if manifest.settings.relative else sample.min()
        if np.mean(sample == self.log_bound) >= NEARLY_ALL:  # or seen and unseen would have one target
            self.log_bound -= np.log(_BELOW_EQUAL_COUNTS, dtype=np.float32)
        self._stream = np.random.PCG64((manifest.settings.seed, len(manifest.history))).random_raw(1)[0]

    def read(self, sweep: Sweep, halves: Array, pairs: Array, drawn: Array) -> None:
        """Fill `pairs` with those between the bounds `halves` of a sweep, and `drawn` with unseen columns."""
        start, stop = int(halves[0]), int(halves[-1])
        first = max(start - 1, 0)
        around = self._layout.pairs[first : stop + 1].view(np.int64)
        if start == 0 or len(around) == stop - first:  # a pair that is its own neighbour narrows no gap
            around = np.concatenate([around[: start == 0], around, around[-1:]])
        pairs.view(np.int64)[:] = around[1 : len(pairs) + 1]
        plan, symmetric = self._plan, self._layout.symmetric
        alike = (sweep.first in plan.tail) == (sweep.second in plan.tail)
        _draw(around, start, self._stream, plan.stratum_words(sweep.second), symmetric and alike, drawn)
        if not (alike or symmetric):  # in each tile's second half, the columns are the tail's
            _draw(around, start, self._stream, plan.stratum_words(sweep.first), False, other := drawn.copy())
            np.copyto(drawn, other, where=np.repeat(np.arange(len(halves) - 1) % 2 == 1, np.diff(halves)))


@inline
def _local_ids(pair: int) -> tuple[int, int]:
    """Take the row and the column out of a pair's 64 bits."""
    return pair >> 16 & 0xFFFF, pair & 0xFFFF


@kernel
def _draw(pairs: Array, start: int, stream: np.uint64, columns: int, triangular: bool, drawn: Array) -> None:
    """Draw a column for each pair from the second on, which is the layout's pair number `start`.

    A neighbour that is in another tile can only narrow the gap. Pairs come as integers, with which the
    compiler does several at once, and without branches.
    """
    for k in range(len(drawn)):
        row_before, before = _local_ids(pairs[k])
        row, column = _local_ids(pairs[k + 1])
        row_after, after = _local_ids(pairs[k + 2])
        end = row if triangular else columns
        low = before + 1 if (row_before == row) & (before < column) else 0
        high = after if (row_after == row) & (after > column) else end
        choices = max(min(high, end) - 1, column) - low
        pick = low + (signed(draw(stream, start + k) >> np.uint64(32)) * choices >> 32)
        drawn[k] = pick + ((pick >= column) & (choices > 0))
