"""A batch of histories, as rows of a vector store."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.words import MISSING

ITEM_BYTES = 48  # the most that work on a batch takes for each of its items


@dataclass(frozen=True)
class Histories:
    """History k is `rows[starts[k] : starts[k + 1]]`, the oldest item first. An unknown item is MISSING."""

    rows: Array  # int32
    starts: Array  # int64, from 0 to len(rows)

    @staticmethod
    def of(rows: Array, lengths: Array) -> "Histories":
        return Histories(rows.astype(np.int32, copy=False), np.append(0, np.cumsum(lengths, dtype=np.int64)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        """The number of each item's history."""
        return np.arange(len(self)).repeat(self.lengths)

    def slice(self, start: int, stop: int) -> "Histories":
        starts = self.starts[start : stop + 1]
        return Histories(self.rows[starts[0] : starts[-1]], starts - starts[0])

    def batches(self, histories: int, items: int) -> Iterator["Histories"]:
        start = 0
        while start < len(self):
            stop = start + fitting(self.starts[start : start + histories + 1], items)
            yield self.slice(start, stop)
            start = stop

    def only(self, items: Array) -> "Histories":
        """Keep the items that a mask picks. Every history stays, even if it is then empty."""
        return Histories(self.rows[items], np.append(0, np.cumsum(items))[self.starts])

    def pairs(self) -> Array:
        """Return `history << 32 | row` for each distinct known item, rising, as a search takes exclusions."""
        return np.unique((self.owners << 32 | self.rows)[self.rows != MISSING])

    def cases(self) -> tuple["Histories", Array]:
        """Split each history of two items or more into its last item and those before."""
        long, asked = self.lengths > 1, np.ones(len(self.rows), np.bool_)
        asked[self.starts[1:][self.lengths > 0] - 1] = False
        return Histories.of(self.rows[asked], self.lengths[long] - 1), self.rows[self.starts[1:][long] - 1]


def fitting(starts: Array, items: int) -> int:
    """Return how many of the histories with these `starts` fit in so many items, but at least one."""
    return max(1, int(starts.searchsorted(starts[0] + items, "right")) - 1)
