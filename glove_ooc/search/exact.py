"""Exact search of a matrix for the rows that score highest with some targets.

BLAS multiplies a tile of targets with a tile of rows. Its rounding depends on the tiles' shapes, so its
products only sift: a row that might enter a target's list is scored again, as `keys` says. Results therefore
depend on neither the budget nor the threads. A row of zeros is in no list, and a target of zeros has none.
"""

import itertools
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from functools import reduce

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.keys import NO_KEY, Found, best_of, improved, prepared
from glove_ooc.settings import Metric
from glove_ooc.storage.lazy import REUSED_BYTES, AnyArray
from glove_ooc.units import MIB, ceil_div
from glove_ooc.vectors.blas import one_blas_thread

Advance = Callable[[int], object]
# For a range of targets, the rows that they must not get: `target << 32 | row`, rising, with the range's
# first target as 0.
Excluded = Callable[[int, int], Array]

_TILE_TARGETS, _TILE_PRODUCTS = 512, 1 << 18  # the products stay in a core's own cache
_TILE_BYTES = 2 * MIB  # of the rows
# Each tile takes the GIL twice. Many threads would queue for it, so they get larger tiles if there is room.
_MANY_THREADS, _LARGER = 16, 4
_WORKING_BYTES = 3 * _TILE_BYTES + 3 * MIB  # a tile as read and as converted, its products, and BLAS's copies
_JOB_TARGETS, _JOB_VALUES = 4096, 1 << 38  # enough to pay for reading the rows; and seconds of work
_THREAD_VALUES = 1 << 23  # fewer are not worth a thread
_FEW_TARGETS = 16  # with no more, reading a tile takes longer than its products
_SMALL_ROOM = 256 * MIB  # under which a large tile takes fresh pages each time
_TINY_ROOM, _TINY_WORKING_BYTES = 32 * MIB, 2 * MIB  # with small tiles, as beside a model in training


def excluding(targets: Array, rows: Array) -> Excluded:
    """Keep `rows[k]` from the list of target number `targets[k]`. A row of -1 is ignored."""
    return excluding_pairs(np.sort((targets.astype(np.int64) << 32 | rows)[rows >= 0]))


def excluding_pairs(pairs: Array) -> Excluded:
    """Exclude what is given for all the targets at once."""
    return lambda start, stop: pairs[slice(*pairs.searchsorted([start << 32, stop << 32]))] - (start << 32)


def excluding_own(rows: AnyArray) -> Excluded:
    """Keep `rows[k]` from the list of target k. They are read as they are needed."""

    def pairs(start: int, stop: int) -> Array:
        own = rows[start:stop]
        return np.asarray((np.arange(len(own)) << 32 | own)[own >= 0])

    return pairs


def job_bytes(dim: int, targets: int, n: int) -> int:
    """Return the most memory that one thread takes to search for so many targets."""
    return _WORKING_BYTES + targets * _target_bytes(dim, n)


def _target_bytes(dim: int, n: int) -> int:
    return 16 * dim + 32 * n


class ExactSearch:
    """Searches of the first `rows` of some vectors, or of all. `runtime` has the room that these leave."""

    def __init__(self, vectors: AnyArray, runtime: Runtime, rows: int | None = None) -> None:
        self._vectors, self.runtime, self.dim = vectors, runtime, vectors.shape[1]
        self.rows = min(len(vectors), rows or len(vectors))

    def found(
        self, targets: AnyArray, excluded: Excluded, n: int, metric: Metric, label: str = "finding neighbours"
    ) -> Found:
        """Find each target's `n` best rows, on threads and with progress. The caller pays for the result."""
        with self.runtime.report.progress(label, len(targets) * self.rows, "pairs") as advance:
            keys = list(self.best(targets, excluded, n, metric, advance))
        return Found.of(np.vstack([np.empty((0, n), np.int64), *keys]))

    def best(
        self, targets: AnyArray, excluded: Excluded, n: int, metric: Metric, advance: Advance = int
    ) -> Generator[Array]:
        """Yield the keys of each target's `n` best rows, for some targets at a time and in order.

        Threads share the targets; and, if those are few, the rows. `advance` is told of each pair tried.
        """
        runtime, rows, dim = self.runtime, self.rows, self.dim
        roomy = runtime.room >= 2 * runtime.threads * _LARGER * _WORKING_BYTES
        larger = _LARGER if runtime.threads >= _MANY_THREADS and roomy else 1
        working = _TINY_WORKING_BYTES if runtime.room < _TINY_ROOM else larger * _WORKING_BYTES
        each = _target_bytes(dim, n)
        runtime.require(working + each, f"finding {n:,} neighbours")
        fitting = (runtime.room // (runtime.threads + 1) - working) // each
        least = min(_TILE_TARGETS, max(1, (runtime.room - working) // (2 * each)))
        even = ceil_div(len(targets), runtime.threads)
        size = max(least, min(_JOB_TARGETS, _JOB_VALUES // max(rows * dim, 1), fitting, even))
        starts, work = range(0, len(targets), size), min(size, len(targets)) * rows * dim
        parts = max(1, min(runtime.threads // max(len(starts), 1), work // _THREAD_VALUES))
        bytes_each, reporting = working + each * min(size, len(targets)), threading.Lock()

        def report(pairs: int) -> None:
            with reporting:
                advance(pairs)

        def job(place: tuple[int, int]) -> Array:
            start, part = place
            stop = min(start + size, len(targets))
            among = range(rows * part // parts, rows * (part + 1) // parts)
            return self.scan(targets[start:stop], excluded(start, stop), n, metric, among, report, larger)

        jobs = runtime.map(job, list(itertools.product(starts, range(parts))), bytes_each)
        with one_blas_thread(), closing(jobs):
            for _ in starts:
                yield reduce(lambda *keys: best_of(keys, n), itertools.islice(jobs, parts))

    def scan(
        self,
        targets: Array,
        excluded: Array,
        n: int,
        metric: Metric,
        among: range | None = None,
        advance: Advance = int,
        larger: int = 1,
    ) -> Array:
        """Return the keys of each target's `n` best rows. This takes `job_bytes`, and the calling thread.

        `excluded` is what an `Excluded` gives for these targets. Call it within `one_blas_thread`.
        Tiles that are some times `larger` take as many times the memory.
        """
        targets, among = prepared(targets, metric), range(self.rows) if among is None else among
        small = self.runtime.room < (_SMALL_ROOM if len(targets) <= _FEW_TARGETS else _TINY_ROOM)
        size = REUSED_BYTES if small else _TILE_BYTES
        step = max(1, min(size // (4 * self.dim), _TILE_PRODUCTS // max(1, min(len(targets), _TILE_TARGETS))))
        step *= larger
        # A float32 sum of `dim` products is off by less than this, for each unit of a row's length.
        slack = (self.dim + 4) * 2.0**-23 * np.linalg.norm(targets.astype(np.float64), axis=1)
        slack[slack == 0] = np.nan  # nothing passes this
        lists = _Lists(self._vectors, targets, slack, excluded, n, metric)
        consider = lists.consider_for_one if len(targets) == 1 else lists.consider
        with np.errstate(all="ignore"):  # an infinite product passes, to be scored in float64
            for first in range(among.start, among.stop, step):
                self.runtime.stop.check()
                consider(first, stop := min(first + step, among.stop))
                advance(len(targets) * (stop - first))
        return best_of([lists.keys], n)


class _Lists:
    """Some targets' best rows among the tiles that they have considered."""

    def __init__(
        self, vectors: AnyArray, targets: Array, slack: Array, excluded: Array, n: int, metric: Metric
    ) -> None:
        self._vectors, self._targets, self._slack = vectors, targets, slack
        self._excluded, self._metric = excluded, metric
        self._products, self.keys = np.empty(0, np.float32), np.full((len(targets), n), NO_KEY)

    def consider(self, first: int, stop: int) -> None:
        from glove_ooc.search import sifting  # a single question is answered sooner than a kernel loads

        values = sifting.read_only(self._vectors[first:stop])
        inverse, errors = sifting.inverse_lengths(values), self._slack
        scales = sifting.scales_for(self._metric, inverse)
        if self._metric == "dot":
            errors = errors / inverse.min(initial=np.inf, where=inverse > 0)
        if len(self._products) < (size := min(len(self._targets), _TILE_TARGETS) * len(values)):
            self._products = np.empty(size, np.float32)
        for start in range(0, len(self._targets), _TILE_TARGETS):
            some = self._targets[start : start + _TILE_TARGETS]
            products = self._products[: len(some) * len(values)].reshape(len(some), -1)
            np.matmul(some, values.T, out=products)
            sifting.sift(
                products, errors, self._targets, start, values, scales, first, self._excluded, self.keys
            )

    def consider_for_one(self, first: int, stop: int) -> None:
        """Do the same for a single target, without a kernel."""
        (target,), (slack,), n = self._targets, 2 * self._slack, self.keys.shape[1]  # lengths are off too
        if np.isnan(slack):
            return
        values = np.asarray(self._vectors[first:stop], np.float32)
        scores, lengths = values @ target, np.sqrt(np.einsum("ij,ij->i", values, values))
        scores, errors = (scores / lengths, slack) if self._metric == "cosine" else (scores, slack * lengths)
        bounded = (lengths > 1e-15) & (lengths < 1e18) & np.isfinite(scores)  # float32 could hold the sums
        allowed = np.ones(len(values), bool)
        allowed[self._excluded[slice(*self._excluded.searchsorted([first, stop]))] - first] = False
        floor = Found.of(self.keys).scores[0, -1]
        if floor == -np.inf and len(lows := (scores - errors)[bounded & allowed]) >= n:
            floor = np.partition(lows, -n)[-n]
        rows = first + np.flatnonzero(allowed & (~bounded | (scores + errors >= floor)))
        self.keys = improved(self.keys, self._vectors, rows, target, self._metric)
