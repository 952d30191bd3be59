"""A counting sort in memory, for records that fall into few buckets. It is stable, and runs on threads.

Each batch is sorted where it stands. Then threads each collect a range of buckets from all the batches:

    read        b1 a2 c3 a4 | c5 a6 b7 b8
    sorted      a2 a4 b1 c3 | a6 b7 b8 c5
    collected   a2 a4 a6 | b1 b7 b8 | c3 c5
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import RECORD_BYTES, Records

_BATCH = 1 << 18
_MOST_BUCKETS = 1 << 18  # with more, sorting a batch would miss the caches all the time
_RECORDS_PER_BUCKET = 4  # of a batch, at the least
_READING_BYTES = 5 * RECORD_BYTES  # for each record of a batch


def _batch_size(buckets: int) -> int:
    return max(_BATCH, _RECORDS_PER_BUCKET * buckets)


def fit_buckets(total: int, buckets: int, room: int) -> bool:
    """Tell whether `BucketSort` can take so many records."""
    size = _batch_size(buckets)
    needed = 9 * (total + size) + _READING_BYTES * min(size, total)
    return buckets <= _MOST_BUCKETS and needed <= Share.RUN.of(room)


class BucketSort:
    """The values of `total` records, ordered by their buckets. A bucket is the upper half of a key."""

    def __init__(
        self, total: int, buckets: int, read: Callable[[int, int], Records], runtime: Runtime, label: str
    ) -> None:
        self._size, self._label = _batch_size(buckets), label
        firsts = range(0, total, self._size)
        self._values = np.empty(total, np.uint64)
        self._bounds = np.zeros((len(firsts), buckets + 2), np.uint32)  # of the buckets within each batch
        self._runtime = runtime.less(self._values.nbytes + self._bounds.nbytes)

        def sort_batch(first: int) -> int:
            records = read(first, min(first + self._size, total))
            _sort_batch(*records, self._bounds[first // self._size], self._values[first:])
            return records.size

        with runtime.report.progress(label, total, "records") as advance:
            for size in self._runtime.map(sort_batch, firsts, _READING_BYTES * self._size):
                advance(size)
        self.starts: Array = self._bounds.sum(axis=0, dtype=np.int64)[:-1]  # of each bucket, and the end

    def whole(self) -> Array:
        """Return all the values in order, which takes as much memory again."""
        out = np.empty_like(self._values)
        deque(self._collected(lambda start, stop: out[start:stop], self._runtime.less(out.nbytes)), maxlen=0)
        return out

    def batches(self) -> Iterator[Array]:
        """Yield all the values in order, a few whole buckets at a time."""
        return self._collected(lambda start, stop: np.empty(stop - start, np.uint64), self._runtime)

    def _collected(self, memory: Callable[[int, int], Array], runtime: Runtime) -> Iterator[Array]:
        """Collect ranges of the values, each into the array that `memory` gives for it."""
        total = len(self._values)
        edges = sorted({*self.starts.searchsorted(range(0, total, _BATCH)).tolist(), len(self.starts) - 1})
        most = int(np.diff(self.starts[edges]).max(initial=0))

        def collect(buckets: tuple[int, int]) -> Array:
            low, high = buckets
            start = self.starts[low]
            out = memory(start, self.starts[high])
            _collect(self._values, self._size, self._bounds, low, self.starts[low:high] - start, out)
            return out

        ranges = list(itertools.pairwise(edges))
        with runtime.report.progress(f"{self._label}, merging", total, "records") as advance:
            for values in runtime.map(collect, ranges, 8 * (most + len(self.starts))):
                advance(len(values))
                yield values


@kernel
def _sort_batch(keys: Array, values: Array, bounds: Array, out: Array) -> None:
    """Sort values into `out`, where bucket b is then from `bounds[b]` to `bounds[b + 1]`."""
    shift, one = np.uint64(32), np.uint64(1)
    for k in range(len(keys)):
        bounds[(keys[k] >> shift) + one + one] += 1
    for bucket in range(1, len(bounds)):
        bounds[bucket] += bounds[bucket - 1]
    for k in range(len(keys)):
        following = (keys[k] >> shift) + one
        out[bounds[following]] = values[k]
        bounds[following] += 1


@kernel
def _collect(values: Array, size: int, bounds: Array, low: int, places: Array, out: Array) -> None:
    """Copy the buckets from `low` on out of every batch of `size` values, to their `places` in `out`."""
    for batch in range(len(bounds)):
        own, ends = values[batch * size :], bounds[batch, low:]
        for bucket in range(len(places)):
            place = np.uint64(places[bucket])
            for k in range(np.uint64(ends[bucket]), np.uint64(ends[bucket + 1])):
                out[place] = own[k]
                place += np.uint64(1)
            places[bucket] = place
