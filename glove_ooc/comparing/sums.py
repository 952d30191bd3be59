"""Adding up the vectors of each word's contexts, by fold.

A context adds its unit vector, times two weights. One is less for frequent words, as in `embed`. The other is
1/distance, as in GloVe's counts; or 1 for every other item, if a line is unordered.

The sums are whole numbers, so neither the order of the pieces nor their cuts can change a bit of them.
"""

import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from glove_ooc.comparing.folds import Folds
from glove_ooc.comparing.pieces import END, KnownTokens
from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel
from glove_ooc.units import MIB
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.frequencies import Frequencies
from glove_ooc.vectors.store import VectorStore
from glove_ooc.words import MISSING

# What a context weighs at each distance from 1. All the contexts of one token, times _ONE, fit an int32.
WINDOW = (60 // np.arange(1, 7)).astype(np.int32)
WHOLE_LINE = np.ones(1000, np.int32)
_ONE = 2**20
_HALF_WEIGHT_SHARE = 0.001
_ID_BYTES, _ROW_BYTES = 32, 64


def word_bytes(folds: int, dim: int) -> int:
    """Return the memory that one word's sums take."""
    return 8 * folds * (dim + 2)


def piece_bytes(ids: int, rows: int, dim: int) -> int:
    """Return the memory that it takes to add a piece of this size."""
    return _ID_BYTES * ids + (_ROW_BYTES + 4 * dim) * rows


class Sums:
    """The sums of some words, to which many threads may add pieces at once.

    `totals` is int64 [words, folds, dim + 2]: the contexts' weighted vectors, their weights, and the uses.
    """

    def __init__(self, words: Array, store: VectorStore, folds: Folds, window: Array) -> None:
        """`words` are rows of the store, in rising order."""
        self._words, self._store, self._folds, self._window = words, store, folds, window
        self._locks = [threading.Lock() for _ in range(len(folds))]
        self.totals = np.zeros((len(words), len(folds), store.dim + 2), np.int64)

    def add(self, piece: KnownTokens, check: Callable[[], None]) -> None:
        places = np.minimum(self._words.searchsorted(piece.rows), len(self._words) - 1)
        places[self._words[places] != piece.rows] = MISSING
        uses = np.flatnonzero(np.append(places != MISSING, False)[piece.ids])  # END takes the last
        if not len(uses):
            return
        folds, vectors = self._folds.of_tokens(piece)[uses], self._contexts(piece, uses)
        uses, scratch = uses[folds.argsort(kind="stable")], np.empty(vectors.shape[1], np.int32)
        step = MIB // len(self._window)  # so that a stop need not wait long
        for fold, (start, stop) in enumerate(pairwise([0, *np.bincount(folds).cumsum().tolist()])):
            for first in range(start, stop, step):
                check()
                some = uses[first : min(first + step, stop)]
                with self._locks[fold]:
                    _add(
                        piece.ids,
                        piece.carried,
                        some,
                        places,
                        vectors,
                        self._window,
                        scratch,
                        self.totals,
                        fold,
                    )

    def _contexts(self, piece: KnownTokens, uses: Array) -> Array:
        """Return int32 [rows, dim + 1]: for these uses' contexts, the weighted vector and the weight."""
        store, needed = self._store, np.zeros(len(piece.rows), np.bool_)
        _mark(piece.ids, uses, len(self._window), needed)
        frequencies = Frequencies(len(store), store.tokens)
        vectors, wanted = np.zeros((len(needed), store.dim + 1), np.int32), np.flatnonzero(needed)
        for start in range(0, len(wanted), store.rows_at_once):
            ids = wanted[start : start + store.rows_at_once]
            rows = piece.rows[ids]
            scale_to_unit(values := store.take(rows))
            shares = frequencies.shares(rows, store.counts[rows])
            _quantise(values, _HALF_WEIGHT_SHARE / (_HALF_WEIGHT_SHARE + shares), ids, vectors)
        return vectors


@inline
def _reach(ids: Array, at: int, step: int, most: int) -> int:
    """Count the tokens of a line on one side of `at`, up to `most`."""
    found = 0
    while found < most and 0 <= at + step < len(ids) and ids[at + step] != END:
        at, found = at + step, found + 1
    return found


@kernel
def _mark(ids: Array, uses: Array, window: int, needed: Array) -> None:
    for at in uses:
        for near in range(at - _reach(ids, at, -1, window), at + _reach(ids, at, 1, window) + 1):
            needed[ids[near]] = True


@kernel
def _quantise(values: Array, weights: Array, ids: Array, vectors: Array) -> None:
    """A vector of zeros is none, and weighs nothing."""
    for row in range(len(ids)):
        weight, value, vector, has_vector = weights[row] * _ONE, values[row], vectors[ids[row]], False
        for k in range(len(value)):
            vector[k] = np.rint(weight * value[k])
            has_vector |= value[k] != 0
        vector[len(value)] = np.rint(weight) * has_vector


@kernel
def _add(
    ids: Array,
    carried: int,
    uses: Array,
    places: Array,
    vectors: Array,
    window: Array,
    scratch: Array,
    totals: Array,
    fold: int,
) -> None:
    for at in uses:
        for k in range(len(scratch)):
            scratch[k] = 0
        # Two carried tokens have met in an earlier piece.
        first = carried if at < carried else at - _reach(ids, at, -1, len(window))
        for near in range(first, at + _reach(ids, at, 1, len(window)) + 1):
            if near != at:
                weight, vector = window[abs(near - at) - 1], vectors[ids[near]]
                for k in range(len(scratch)):
                    scratch[k] += weight * vector[k]
        total = totals[places[ids[at]], fold]
        for k in range(len(scratch)):
            total[k] += scratch[k]
        total[len(scratch)] += at >= carried
