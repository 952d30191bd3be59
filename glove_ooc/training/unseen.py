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

    def read(self, start: int, stop: int, out: Array) -> None:
        """Fill `out` with the layout's pairs from `start` to `stop`, each followed by its unseen pair."""
        first = max(start - 1, 0)
        around, symmetric = self._layout.read(first, stop + 1), self._layout.symmetric
        _interleave(
            around, first, start - first, self._stream, self._columns, symmetric, self._log_bound, out
        )


@kernel
def _interleave(
    pairs: Array, first: int, skip: int, stream: np.uint64, columns: int, symmetric: bool,
    log_bound: np.float32, out: Array,
) -> None:  # fmt: skip
    """Copy the pairs after the first `skip`, and draw one after each: with the same column, if no gap.

    A neighbour that is in another tile can only narrow the gap. Products stand in for branches, which the
    CPU could not predict.
    """
    for place in range(len(out) // 2):
        k = place + skip
        pair, before, after = pairs[k], pairs[max(k - 1, 0)], pairs[min(k + 1, len(pairs) - 1)]
        column, end = signed(pair.column), signed(pair.row) if symmetric else columns
        low = (signed(before.column) + 1) * ((before.row == pair.row) & (before.column < column))
        high = end + (signed(after.column) - end) * ((after.row == pair.row) & (after.column > column))
        choices = max(high - 1, column) - low
        pick = low + (signed(draw(stream, first + k) >> np.uint64(32)) * choices >> 32)
        out[2 * place], drawn = pair, out[2 * place + 1]
        drawn.row, drawn.column, drawn.log_x = pair.row, pick + ((pick >= column) & (choices > 0)), log_bound
