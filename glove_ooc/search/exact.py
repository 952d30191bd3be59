"""Exact search of a table for the rows that score highest with some targets.

BLAS multiplies a tile of targets with a tile of rows. Its rounding depends on the tiles' shapes, so its
products only sift: a row that might enter a target's list is scored again, by a sum in one fixed order.
Results therefore depend on neither the budget nor the threads.

A score and its row are one int64, the *key*, which is greater for a higher score and then for an earlier
row. Each target's list is a heap of keys, with the worst at its root.
"""

import itertools
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import reduce
from typing import NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Metric
from glove_ooc.storage.lazy import REUSED_BYTES, AnyArray
from glove_ooc.units import MIB, ceil_div
from glove_ooc.vectors.arithmetic import one_blas_thread
from glove_ooc.vectors.gvt.reader import Table

Advance = Callable[[int], object]

NO_KEY = -(2**31 - 2**23 + 1) << 32  # the score is minus infinity, and the row is -1
_TILE_TARGETS, _TILE_PRODUCTS = 512, 1 << 18  # the products stay in a core's own cache
_TILE_BYTES = 2 * MIB  # of the rows
_WORKING_BYTES = 3 * _TILE_BYTES + 3 * MIB  # a tile as read and as converted, its products, and BLAS's copies
_JOB_TARGETS, _JOB_VALUES = 4096, 1 << 38  # enough to pay for reading the table; and seconds of work
_THREAD_VALUES = 1 << 23  # fewer are not worth a thread
_FEW_TARGETS = 16  # with no more, reading a table that is not mapped takes longer than the products
_SIFTED = 64  # products that are compared at once


class Found(NamedTuple):
    """For each target its best rows, the best first. A list that is short ends in rows of -1."""

    rows: Array  # int32 [targets, n]
    scores: Array  # float32 [targets, n]

    @staticmethod
    def of(keys: Array) -> "Found":
        bits = (keys >> 32).astype(np.int32)
        return Found(~keys.astype(np.int32), (bits ^ (bits >> 31 & 0x7FFFFFFF)).view(np.float32))


def keys_of(scores: Array, rows: Array) -> Array:
    bits = scores.view(np.int32).astype(np.int64)
    return np.asarray((bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | (~rows & 0xFFFFFFFF))


def best_of(keys: Sequence[Array], n: int) -> Array:
    """Merge several lists for the same targets, which have no row in common."""
    return np.sort(np.hstack(keys), axis=1)[:, : -n - 1 : -1]


def inverse_lengths(values: Array) -> Array:
    """One over each row's length, as float32; 0 for a row of zeros."""
    scales = np.empty(len(values), np.float32)
    _inverse_lengths(_read_only(values), scales)
    return scales


def _read_only(values: Array) -> Array:
    """Mapped arrays are read-only, and kernels would be compiled again for the others."""
    view = np.ascontiguousarray(values, np.float32).view()
    view.flags.writeable = False
    return view


def _target_bytes(dim: int, n: int) -> int:
    return 16 * dim + 32 * n


def job_bytes(dim: int, targets: int, n: int) -> int:
    """The memory that one thread takes to search for so many targets."""
    return _WORKING_BYTES + targets * _target_bytes(dim, n)


class ExactSearch:
    """Searches of one table, in the room that it leaves."""

    def __init__(self, table: Table, runtime: Runtime) -> None:
        self.table, self._budget, self.runtime = table, runtime, runtime.less(table.nbytes)

    def _tile_rows(self, targets: int) -> int:
        size = _TILE_BYTES if self.table.nbytes or targets > _FEW_TARGETS else REUSED_BYTES
        return max(1, min(size // (4 * self.table.dim), _TILE_PRODUCTS // min(targets, _TILE_TARGETS)))

    def best(
        self, targets: AnyArray, own: AnyArray, n: int, metric: Metric, advance: Advance
    ) -> Generator[Array]:
        """The keys of each target's `n` best rows but its `own`, for some targets at a time and in order.

        Threads share the targets; and, if those are few, the rows. `advance` is told of each pair tried.
        """
        runtime, rows, dim = self.runtime, len(self.table), self.table.dim
        self._budget.require(self.table.nbytes + job_bytes(dim, 1, n), f"-n {n}")
        fitting = (runtime.room // (runtime.threads + 1) - _WORKING_BYTES) // _target_bytes(dim, n)
        least = min(_TILE_TARGETS, max(1, (runtime.room // 2 - _WORKING_BYTES) // _target_bytes(dim, n)))
        even = ceil_div(len(targets), runtime.threads)
        size = max(least, min(_JOB_TARGETS, _JOB_VALUES // max(rows * dim, 1), fitting, even))
        starts, work = range(0, len(targets), size), min(size, len(targets)) * rows * dim
        parts = max(1, min(runtime.threads // max(len(starts), 1), work // _THREAD_VALUES))
        bytes_each, reporting = job_bytes(dim, min(size, len(targets)), n), threading.Lock()

        def report(pairs: int) -> None:
            with reporting:
                advance(pairs)

        def job(place: tuple[int, int]) -> Array:
            start, part = place
            some = slice(start, start + size)
            stretch = range(rows * part // parts, rows * (part + 1) // parts)
            return self._scan(targets[some], own[some], stretch, n, metric, report)

        jobs = runtime.map(job, itertools.product(starts, range(parts)), bytes_each)
        with one_blas_thread(), closing(jobs):
            for _ in starts:
                yield reduce(lambda *keys: best_of(keys, n), itertools.islice(jobs, parts))

    def _scan(
        self, targets: Array, own: Array, rows: range, n: int, metric: Metric, advance: Advance
    ) -> Array:
        targets, own = prepared(targets, metric), own.astype(np.int64)
        heaps, step = np.full((len(targets), n), NO_KEY), self._tile_rows(len(targets))
        # A float32 sum of `dim` products is off by less than this, for each unit of a row's length.
        slack = (self.table.dim + 4) * 2.0**-23 * np.linalg.norm(targets.astype(np.float64), axis=1)
        slack[slack == 0] = np.nan  # nothing passes this, so a target of zeros has no neighbours
        space = np.empty(_TILE_PRODUCTS, np.float32)
        for first in range(rows.start, rows.stop, step):
            self.runtime.stop.check()
            tile = slice(first, min(first + step, rows.stop))
            values = _read_only(self.table.vectors[tile])
            scales = inverse_lengths(values)
            errors = slack
            if metric == "dot":
                errors, scales = slack / scales.min(initial=np.inf, where=scales > 0), np.ones_like(scales)
            for start in range(0, len(targets), _TILE_TARGETS):
                some = slice(start, start + _TILE_TARGETS)
                products = space[: len(heaps[some]) * len(values)].reshape(-1, len(values))
                with np.errstate(over="ignore"):  # an infinite product passes, to be scored in float64
                    np.matmul(targets[some], values.T, out=products)
                _sift(products, errors[some], targets[some], values, scales, first, own[some], heaps[some])
            advance(len(targets) * len(values))
        return best_of([heaps], n)


def prepared(targets: Array, metric: Metric) -> Array:
    """A copy of the targets, of length 1 if the scores are cosines."""
    return targets * (inverse_lengths(targets)[:, None] if metric == "cosine" else np.float32(1))


def offer(heaps: Array, targets: Array, owners: Array, rows: Array, values: Array, metric: Metric) -> None:
    """Score each of `rows`, whose vectors are `values`, for the list of its owner among the targets."""
    scales = inverse_lengths(values) if metric == "cosine" else np.ones(len(values), np.float32)
    _offer_all(heaps, targets, owners, rows, _read_only(values), scales)


@inline
def _dot(left: Array, i: int, right: Array, j: int) -> float:
    """The product of two rows in float64. Four sums run side by side, since each addition takes a while."""
    a = b = c = d = 0.0
    width = left.shape[1]
    for k in range(0, width - 3, 4):
        a += np.float64(left[i, k]) * right[j, k]
        b += np.float64(left[i, k + 1]) * right[j, k + 1]
        c += np.float64(left[i, k + 2]) * right[j, k + 2]
        d += np.float64(left[i, k + 3]) * right[j, k + 3]
    for k in range(width - width % 4, width):
        a += np.float64(left[i, k]) * right[j, k]
    return (a + b) + (c + d)


@kernel
def _inverse_lengths(values: Array, scales: Array) -> None:
    for row in range(len(values)):
        squares = _dot(values, row, values, row)
        scales[row] = min(1 / np.sqrt(squares), 3e38) if squares else 0.0


@inline
def _ordered(bits: int) -> int:
    """Turn a float32's bits into an integer that sorts as the float does, or back."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


@inline
def _offer(heaps: Array, target: int, score: float, row: int) -> None:
    """Put a row in a target's list in place of the worst, if it is better."""
    key = _ordered(signed(np.float32(score).view(np.int32))) << 32 | (0xFFFFFFFF - row)
    if key > heaps[target, 0]:
        at, size = 0, heaps.shape[1]
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and heaps[target, child + 1] < heaps[target, child]:
                child += 1
            if heaps[target, child] >= key:
                break
            heaps[target, at], at = heaps[target, child], child
        heaps[target, at] = key


@kernel
def _offer_all(
    heaps: Array, targets: Array, owners: Array, rows: Array, values: Array, scales: Array
) -> None:
    for k in range(len(rows)):
        _offer(heaps, owners[k], _dot(targets, owners[k], values, k) * scales[k], rows[k])


@inline
def _floor(heaps: Array, target: int, error: float) -> np.float32:
    """The product below which a row cannot enter a target's list."""
    return np.float32(np.int32(_ordered(heaps[target, 0] >> 32)).view(np.float32) - error)


@kernel
def _sift(
    products: Array,
    errors: Array,
    targets: Array,
    values: Array,
    scales: Array,
    first: int,
    own: Array,
    heaps: Array,
) -> None:
    for target in range(len(products)):
        floor, line = _floor(heaps, target, errors[target]), products[target]
        for start in range(0, len(line), _SIFTED):
            if start + _SIFTED <= len(line):
                above = False
                for k in range(_SIFTED):  # without a branch, so that it takes whole registers
                    above |= line[np.uint64(start + k)] * scales[np.uint64(start + k)] > floor
                if not above:
                    continue
            for k in range(start, min(start + _SIFTED, len(line))):
                if line[k] * scales[k] > floor and first + k != own[target]:
                    _offer(heaps, target, _dot(targets, target, values, k) * scales[k], first + k)
                    floor = _floor(heaps, target, errors[target])
