"""Telling which words of a vector file have come before, by their 64-bit hashes.

The hashes of the words so far are remembered while they fit. In a larger file, one more pass sorts all the
hashes on disk, to learn which of them occur twice. From then on, only those are remembered.
"""

from collections.abc import Iterable

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.spills import sorted_hashes

SEEN_BYTES = 16  # a hash, and its copy while two runs merge


def repeated(hashes: Iterable[Array], room: int, most: int) -> Array:
    """Find the hashes that occur more than once, in rising order. The search ends once it has over `most`."""
    found, last = bytearray(), np.empty(0, np.uint64)
    for batch in sorted_hashes(hashes, room, None):
        both = np.concatenate([last, batch])
        again = both[1:] == both[:-1]
        # The second of each row of equal hashes. With two carried over, no cut between batches hides it.
        seconds = 1 + np.flatnonzero(again & ~np.append(False, again[:-1]))
        found += both[seconds[seconds >= len(last)]].data
        last = both[-2:]
        if len(found) > 8 * most:
            break
    return np.frombuffer(found, np.uint64)


def _among(hashes: Array, rising: Array) -> Array:
    if not len(rising):
        return np.zeros(len(hashes), bool)
    return np.asarray(rising.take(rising.searchsorted(hashes), mode="clip") == hashes)


class Seen:
    """The hashes of the words so far, in sorted runs of falling size."""

    def __init__(self) -> None:
        self._runs: list[Array] = []
        self._watched: Array | None = None

    @property
    def is_selective(self) -> bool:
        return self._watched is not None

    def watch_only(self, repeats: Array) -> None:
        """Forget all hashes but these rising ones, and take any other for a new word's."""
        self._runs = [repeats[_among(repeats, run)] for run in self._runs]
        self._watched = repeats

    def add(self, hashes: Array) -> Array:
        """Tell whether each hash is met here for the first time."""
        new = np.zeros(len(hashes), bool) if self._watched is None else ~_among(hashes, self._watched)
        doubtful = np.flatnonzero(~new)
        hashes, places = np.unique(hashes[doubtful], return_index=True)
        for run in self._runs:
            unseen = ~_among(hashes, run)
            hashes, places = hashes[unseen], places[unseen]
        new[doubtful[places]] = True
        while self._runs and len(self._runs[-1]) <= 2 * len(hashes):
            hashes = np.concatenate([self._runs.pop(), hashes])
            hashes.sort()
        if len(hashes):
            self._runs.append(hashes)
        return new
