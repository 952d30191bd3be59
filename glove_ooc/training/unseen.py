"""Pairs that never occur, for --unseen-weight: one is drawn beside each stored pair.

It has the same row, and a column from the gap between the row's neighbouring pairs in the tile. So it is
certain to be unseen without any look-up, and belongs to strata that the thread holds already.

Say that a row of a tile has the columns 2, 5, 6, 7 and 11, of 14:

    column    0  1  2  3  4  5  6  7  8  9 10 11 12 13
    seen      .  .  x  .  .  x  x  x  .  .  .  x  .  .

Beside column 2 the draw is among 0, 1, 3 and 4; beside 5, among 3 and 4; beside 6 there is no gap and so
no draw; and beside 11 it is among 8, 9, 10, 12 and 13. A symmetric row ends at its own column.
"""

import numpy as np

from glove_ooc.counts.matrix import NEARLY_ALL
from glove_ooc.model.manifest import Manifest
from glove_ooc.native import Array
from glove_ooc.native.hashing import draw
from glove_ooc.native.jit import kernel, signed
from glove_ooc.training.layout import Layout

_SAMPLE = 1 << 16  # pairs among which the least count is sought
_BELOW_EQUAL_COUNTS = 10  # if all counts are alike, unseen pairs are held this many times lower


class Unseen:
    """The unseen pairs of the current epoch. Each depends on the seed and its place, not on batches."""

    def __init__(self, layout: Layout, manifest: Manifest, unit: float) -> None:
        plan, self._layout = manifest.plan, layout
        sample = layout.read(0, _SAMPLE)["log_x"]
        self._log_bound = np.float32(np.log(unit)) if manifest.settings.relative else sample.min()
        if np.mean(sample == self._log_bound) >= NEARLY_ALL:  # or seen and unseen would have one target
            self._log_bound -= np.log(_BELOW_EQUAL_COUNTS, dtype=np.float32)
        self._stream = np.random.PCG64((manifest.settings.seed, len(manifest.history))).random_raw(1)[0]
        self._columns = plan.words // (plan.partitions * plan.strata)  # that every stratum has

    def beside(self, start: int, stop: int) -> tuple[Array, Array]:
        """The layout's pairs from `start` to `stop`, and one for each: with its own column, if no gap."""
        first = max(start - 1, 0)
        around = self._layout.read(first, stop + 1)
        drawn = around.copy()
        _draw_columns(around, first, self._stream, self._columns, self._layout.symmetric, drawn)
        drawn["log_x"] = self._log_bound
        own = slice(start - first, stop - first)
        return around[own], drawn[own]


@kernel
def _draw_columns(
    pairs: Array, first: int, stream: np.uint64, columns: int, symmetric: bool, drawn: Array
) -> None:
    """Draw a column beside each pair. A neighbour that is in another tile can only narrow the gap."""
    for k in range(len(pairs)):
        pair, before, after = pairs[k], pairs[max(k - 1, 0)], pairs[min(k + 1, len(pairs) - 1)]
        column, low, high = signed(pair.column), 0, signed(pair.row) if symmetric else columns
        if before.row == pair.row and before.column < column:
            low = signed(before.column) + 1
        if after.row == pair.row and after.column > column:
            high = signed(after.column)
        choices = max(high - 1, column) - low
        if choices:
            pick = low + (signed(draw(stream, first + k) >> np.uint64(32)) * choices >> 32)
            drawn[k].column = pick + (pick >= column)
