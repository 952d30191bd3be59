"""What the two optimisers' updates have in common, for kernels to call.

`state` is one flat float32 array, and a row is named by its offset there (see `Shape` for its
numbers). Offsets are unsigned, which spares Numba's code for negative indices. A vector has `n` numbers,
and is walked 16 at a time and then 4 at a time. If they are `half` precision, two share an item, so the
scalars start at `n >> half`.

Later pairs' rows are fetched among the arithmetic, a cache line at a time, since whole rows at once would
fill the CPU's queue. Those needed `soon` come into the first-level cache. If the rule `fetches_far`, those of
a pair that is `far` ahead come into the second-level cache before that.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from glove_ooc.native import Array
from glove_ooc.native.instructions import fold, prefetch, prefetch_far, read4, read16, unpack, zeros16
from glove_ooc.native.jit import inline

Offsets = tuple[uint64, ...]


class Rule(NamedTuple):
    rate: np.float32
    growth: np.float32  # 1 / dim: a row's accumulator grows by the mean of its squared gradient
    bias: np.float32  # 1, or 0 to leave the biases at zero
    symmetric: bool  # a stored pair also stands for its mirror image
    fetches_far: bool = True  # this changes no result


class Goal(NamedTuple):
    """What a pair asks of its rows. Each field is a number, or has a lane for each of four updates."""

    log_x: Any
    f: Any
    least: Any  # of the residual: 0 for an unseen pair, which does not mind a lower prediction


@inline
def rows_of(words: Offsets, width: uint64) -> tuple[Offsets, Offsets]:
    """Return the rows that the pairs (i, j) and (i, k) use, and those that their mirror images use."""
    i, j, k = words
    return (i, j + width, k + width), (i + width, j, k)


@inline
def products(state: Array, w: uint64, c: uint64, n: int, half: bool, far: Offsets, rule: Rule) -> Any:
    """Return four lanes that add up to the dot product of two rows' vectors, and fetch the `far` rows."""
    wide = zeros16()
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        if not (half and k & uint64(16)):
            fetch_far(state, far, k >> uint64(half), rule)
        wide = wide + read16(state, w, k, half) * read16(state, c, k, half)
    fetch_far(state, far, uint64(n >> half), rule)
    narrow = fold(fold(wide))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        narrow = narrow + read4(state, w, k, half) * read4(state, c, k, half)
    return narrow


@inline
def total(lanes: Any) -> np.float32:
    """Sum four lanes."""
    result: np.float32 = unpack(fold(fold(lanes)))[0]
    return result


@inline
def fetch(state: Array, soon: Offsets, k: Any) -> None:
    """Start fetching the cache line at the place `k` of each row."""
    for row in soon:
        prefetch(state, row + k)


@inline
def fetch_far(state: Array, far: Offsets, k: Any, rule: Rule) -> None:
    """Do as `fetch` does, but only into the second-level cache."""
    if rule.fetches_far:
        for row in far:
            prefetch_far(state, row + k)
