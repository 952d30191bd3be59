"""The product of the counts with a matrix, when neither fits in memory.

Each pass over the counts serves a strip of the matrix's columns. Threads first deal a group of pairs out
by the row that they add to, and then each adds up the rows that it owns. A row's terms always come in the
order of the contexts' ids, so the sums are the same for any budget and any number of threads.

Where even the narrowest strip is too long, it is cut into blocks of rows. The counts then fall into
*corners*, one for each two blocks, and a corner reads only the pairs that are stored in the rows of one.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.counts.file import CountsFile
from glove_ooc.exporting.borrowing.matrix import (
    LANES,
    WRITER_BYTES,
    Matrix,
    add_row,
    clear,
    even_width,
    zeros,
)
from glove_ooc.native import Array
from glove_ooc.native.instructions import prefetch
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings
from glove_ooc.units import ceil_div

_BATCH = 1 << 16  # stored pairs
_TERM = np.dtype([("row", np.int32), ("context", np.int32), ("weight", np.float32)], align=True)
_BATCH_BYTES = _BATCH * (2 * _TERM.itemsize + 48)  # its terms, and its pairs while they are read
_JOINED = 4  # batches become one if many threads still have one each, since each takes the GIL for a while
_HEAVIEST = 1e25  # imported counts can be larger, and their sums would overflow
PRODUCT_ROOM = WRITER_BYTES + Share.DEALT_PAIRS.room_for(_BATCH_BYTES)  # the least
_AHEAD = 24  # terms between asking for a row and using it


@dataclass(frozen=True)
class ProductPlan:
    """How much of the matrix, and of the product, a pass holds."""

    columns: int
    rows: int  # fewer than all only if the narrowest strip does not fit
    batches: int  # that are dealt together
    batch: int  # the stored pairs in each

    @staticmethod
    def of(words: int, width: int, runtime: Runtime) -> "ProductPlan":
        room = runtime.less(WRITER_BYTES).room
        batches = max(1, min(8 * runtime.threads, Share.DEALT_PAIRS.of(room) // _BATCH_BYTES))
        cells = max(1, (room - Share.DEALT_PAIRS.of(room)) // 8)
        rows = ceil_div(words, ceil_div(words * LANES, cells))
        joined = _JOINED if batches >= _JOINED * max(runtime.threads, 8) else 1
        return ProductPlan(even_width(width, cells // words), rows, batches // joined, joined * _BATCH)


class _Corner(NamedTuple):
    """The part of the counts that a pass uses, by its first row and context, and their numbers."""

    row: int
    rows: int
    context: int
    contexts: int


def multiply(
    counts: CountsFile, settings: ExportSettings, matrix: Matrix, out: Matrix, runtime: Runtime
) -> None:
    """Store the columns of `X ** power @ matrix` that `out` still lacks."""
    plan = ProductPlan.of(counts.words, matrix.width, runtime)
    starts, missing = range(0, counts.words, plan.rows), out.missing(plan.columns)
    pairs = sum(len(_stored_pairs(counts, plan, row, context)) for row in starts for context in starts)
    with runtime.report.progress("smoothing", len(missing) * pairs, "pairs") as advance:
        product = _Product(counts, settings, plan, advance, runtime)
        for columns in missing:
            out.write(columns, product.strip(matrix, columns), runtime)


def _stored_pairs(counts: CountsFile, plan: ProductPlan, row: int, context: int) -> range:
    """Find the places of the pairs that the corner from this row and context on may use.

    A symmetric file has each pair in the later of its two rows.
    """
    first = max(row, context) if counts.header.symmetric else row
    last = min(first + plan.rows, counts.words)
    return range(*(int(counts.file.read("indptr", k, k + 1)[0]) for k in (first, last)))


class _Product:
    def __init__(
        self,
        counts: CountsFile,
        settings: ExportSettings,
        plan: ProductPlan,
        advance: Callable[[int], object],
        runtime: Runtime,
    ) -> None:
        self._counts, self._settings, self._plan = counts, settings, plan
        self._advance, self._runtime = advance, runtime
        self._owners = 1 << (2 * runtime.threads - 2).bit_length()
        self._terms = np.empty((plan.batches, 2 * plan.batch), _TERM)
        self._bounds = np.zeros((plan.batches, self._owners + 2), np.int64)
        self._memory = zeros(2, plan.rows * plan.columns)

    def strip(self, matrix: Matrix, columns: range) -> Iterator[Array]:
        """Yield some columns of the product, in batches of rows. Each batch is valid until the next."""
        starts = range(0, matrix.rows, self._plan.rows)
        for row in starts:
            sums = self._held(0, row, columns)
            clear(sums, self._runtime)
            for context in starts:
                vectors = self._held(1, context, columns)
                self._load(matrix, vectors, context, columns.start)
                self._add(_Corner(row, len(sums), context, len(vectors)), vectors, sums)
            yield sums

    def _load(self, matrix: Matrix, out: Array, row: int, column: int) -> None:
        """Fill `out` from a row and column of the matrix on. Threads have the room of the pairs' batches."""

        def load(top: int) -> None:
            start = max(top, row)
            matrix.read_into(out[start - row : top + matrix.band - row], start, column)

        tops = range(row - row % matrix.band, row + len(out), matrix.band)
        self._runtime.within(Share.DEALT_PAIRS).each(load, tops, _BATCH_BYTES)

    def _held(self, which: int, start: int, columns: range) -> Array:
        rows = min(self._plan.rows, self._counts.words - start)
        return self._memory[which, : rows * len(columns)].reshape(rows, -1)

    def _add(self, corner: _Corner, vectors: Array, sums: Array) -> None:
        counts, batch = self._counts, self._plan.batch
        stored = _stored_pairs(counts, self._plan, corner.row, corner.context)
        starts = iter(stored[::batch])

        def deal(place: tuple[int, int]) -> None:
            slot, start = place
            pairs = counts.read(start, min(start + batch, stored.stop))
            weights = counts.values(pairs).clip(None, _HEAVIEST).astype(np.float32)
            weights **= self._settings.smooth_power
            if not self._settings.smooth_map:
                weights[pairs.rows == pairs.columns] = 0
            mirrored, terms = counts.header.symmetric, self._terms[slot]
            _deal(pairs.rows, pairs.columns, weights, mirrored, corner, terms, self._bounds[slot])

        def add(owner: int) -> None:
            _add_terms(self._terms, self._bounds[: len(group)], owner, vectors, sums)

        while group := list(itertools.islice(starts, self._plan.batches)):
            self._runtime.each(deal, list(enumerate(group)))
            self._runtime.each(add, range(self._owners))
            self._advance(min(len(group) * batch, stored.stop - group[0]))


@inline
def _place(row: int, context: int, corner: _Corner, bounds: Array, ahead: int) -> int:
    """Take the next place of a term's owner, or -1 for a term outside the corner."""
    if not (0 <= row - corner.row < corner.rows and 0 <= context - corner.context < corner.contexts):
        return -1
    owner = ((row - corner.row) >> 2) & (len(bounds) - 3)  # four rows fill whole cache lines
    bounds[owner + ahead] += 1
    return signed(bounds[owner + ahead] - 1)


@kernel
def _deal(
    rows: Array, columns: Array, weights: Array, mirrored: bool, corner: _Corner, terms: Array, bounds: Array
) -> None:
    """Sort the pairs' terms by owner, and stably. Owner k gets those from `bounds[k]` to `bounds[k + 1]`.

    This is a counting sort. The owners are a power of two, and two fewer than the bounds.
    """
    for k in range(len(bounds)):
        bounds[k] = 0
    for k in range(len(rows)):
        _place(signed(rows[k]), signed(columns[k]), corner, bounds, signed(2))
        if mirrored and rows[k] != columns[k]:
            _place(signed(columns[k]), signed(rows[k]), corner, bounds, signed(2))
    for k in range(1, len(bounds)):
        bounds[k] += bounds[k - 1]
    for k in range(len(rows)):
        for mirror in range(2 if mirrored and rows[k] != columns[k] else 1):
            row = signed(columns[k] if mirror else rows[k])
            context = signed(rows[k] if mirror else columns[k])
            at = _place(row, context, corner, bounds, signed(1))
            if at >= 0:
                terms[at]["row"], terms[at]["context"] = row - corner.row, context - corner.context
                terms[at]["weight"] = weights[k]


@kernel
def _add_terms(terms: Array, bounds: Array, owner: int, vectors: Array, sums: Array) -> None:
    width = sums.shape[1]
    for slot in range(len(bounds)):
        stop = bounds[slot, owner + 1]
        for k in range(bounds[slot, owner], stop):
            term, later = terms[slot, k], terms[slot, min(k + _AHEAD, stop - 1)]
            for column in (0, width - 1):  # even a short row may lie in two cache lines
                prefetch(sums, width * signed(later.row) + column)
                prefetch(vectors, width * signed(later.context) + column)
            add_row(sums, signed(term.row), vectors, signed(term.context), term.weight, width)
