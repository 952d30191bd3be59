"""The most frequent items, for a history that says nothing, and as the baseline of a score."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.search.keys import NO_KEY, best_of, keys_of
from glove_ooc.search.sifting import holds
from glove_ooc.vectors.store import VectorStore

_ROWS_AT_ONCE = 1 << 16


class Popular:
    """The `size` most frequent items, each scored by its share of the training data.

    A vector file has no counts, so its first rows are taken, with the score 0.
    """

    def __init__(self, store: VectorStore, size: int) -> None:
        self._keys = np.empty((1, 0), np.int64)
        for start in range(0, len(store), step := max(size, _ROWS_AT_ONCE)):
            shares = (store.counts[start : start + step] / max(store.tokens, 1)).astype(np.float32)
            self._keys = best_of([self._keys, keys_of(shares, start + np.arange(len(shares)))[None]], size)

    @staticmethod
    def is_needed(lists: Array) -> bool:
        return bool((lists[:, 0] == NO_KEY).any())

    def fill(self, lists: Array, excluded: Array) -> int:
        """Put the most frequent items in the lists that are empty, and return how many those were."""
        empty = np.flatnonzero(lists[:, 0] == NO_KEY)
        _fill(self._keys[0].copy(), empty, excluded, lists)
        return len(empty)


@kernel
def _fill(keys: Array, empty: Array, excluded: Array, lists: Array) -> None:
    for history in empty:
        filled = 0
        for key in keys:
            if not holds(excluded, history << 32 | (~key & 0xFFFFFFFF)):
                lists[history, filled] = key
                filled += 1
                if filled == lists.shape[1]:
                    break
