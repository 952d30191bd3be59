"""The default optimiser's update: one accumulator for a row, and steps that never overshoot.

A stored pair (i, j), its unseen pair (i, k) and their mirror images are up to four updates. Their steps are
all worked out at once, each in a lane, from the rows as they are:

    lane        0      1      2      3
    row  (w)    w_i    w_i    c_i    c_i        w_i: the word vector of i
    column (c)  c_j    c_k    w_j    w_k        c_i: its context vector

Then one pass moves the three vectors of lanes 0 and 1, and another those of lanes 2 and 3. So the rows of i
are written once for both pairs, and the wait for roots and divisions comes once in four updates. A pair
without an unseen one uses two lanes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from glove_ooc.model.shape import HALF_NORM_LIMIT
from glove_ooc.native import Array
from glove_ooc.native.instructions import (
    at_least,
    fold,
    load4,
    opaque,
    pack,
    read4,
    read16,
    sqrt,
    store,
    transpose,
    unpack,
    write,
    zeros16,
)
from glove_ooc.native.jit import inline
from glove_ooc.training.updates import Goal, Offsets, Rule, fetch, fetch_far, products, rows_of, total

Paces = tuple[float32, float32]  # of i, and of j and k


class _Moves(NamedTuple):
    """The outcome of four updates. Each field is a tuple, by lane."""

    w: Any  # the row's vector loses this many times the column's
    c: Any  # and the column's this many times the row's
    w_scalars: Any  # what is added to the row's scalars
    c_scalars: Any
    cost: Any  # f * residual^2


@inline
def _scalars(state: Array, at: uint64, rows: Offsets) -> Any:
    """Load four rows' biases, norms and two accumulators, each with a lane for a row."""
    a, b, c, d = rows
    return transpose(load4(state, a + at), load4(state, b + at), load4(state, c + at), load4(state, d + at))


@inline
def _four_products(
    state: Array, forth: Offsets, back: Offsets, n: int, half: bool, far: tuple[Offsets, Offsets], rule: Rule
) -> Any:
    """Do as `products` does, for two rows with two columns each. In one loop, the four sums overlap."""
    (w, c, u), (w2, c2, u2) = forth, back
    wc = wu = wc2 = wu2 = zeros16()
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        if not (half and k & uint64(16)):
            _fetch_all_far(state, far, k >> uint64(half), rule)
        x, x2 = read16(state, w, k, half), read16(state, w2, k, half)
        wc, wu = wc + x * read16(state, c, k, half), wu + x * read16(state, u, k, half)
        wc2, wu2 = wc2 + x2 * read16(state, c2, k, half), wu2 + x2 * read16(state, u2, k, half)
    _fetch_all_far(state, far, uint64(n >> half), rule)
    by_c, by_u, by_c2, by_u2 = fold(fold(wc)), fold(fold(wu)), fold(fold(wc2)), fold(fold(wu2))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        y, y2 = read4(state, w, k, half), read4(state, w2, k, half)
        by_c, by_u = by_c + y * read4(state, c, k, half), by_u + y * read4(state, u, k, half)
        by_c2, by_u2 = by_c2 + y2 * read4(state, c2, k, half), by_u2 + y2 * read4(state, u2, k, half)
    return by_c, by_u, by_c2, by_u2


@inline
def _fetch_all_far(state: Array, far: tuple[Offsets, Offsets], k: Any, rule: Rule) -> None:
    fetch_far(state, far[0], k, rule)
    if rule.symmetric:
        fetch_far(state, far[1], k, rule)


@inline
def _steps(w: Any, c: Any, dots: Any, goal: Goal, paces: Paces, rule: Rule) -> _Moves:
    """Work out four updates, from the `_scalars` of their rows and columns, and their `products`."""
    w_bias, w_norm, w_sum, w_bias_sum = w
    c_bias, c_norm, c_sum, c_bias_sum = c
    w_rate, c_rate = paces[0] * rule.rate / sqrt(w_sum), paces[1] * rule.rate / sqrt(c_sum)
    w_bias_rate = paces[0] * rule.bias / sqrt(w_bias_sum)
    c_bias_rate = paces[1] * rule.bias / sqrt(c_bias_sum)
    # A full step would change the residual by `reach` times itself: more than once would overshoot.
    reach = goal.f * (w_rate * c_norm + c_rate * w_norm + w_bias_rate + c_bias_rate)
    parts = transpose(*dots)
    dot = (parts[0] + parts[2]) + (parts[1] + parts[3])
    residual = at_least(dot + (w_bias + c_bias - goal.log_x), goal.least)
    step, error = goal.f / at_least(reach, 1) * residual, goal.f * residual
    squared, zero = error * error, fold(fold(zeros16()))
    growth = squared * rule.growth
    return _Moves(
        unpack(step * w_rate),
        unpack(step * c_rate),
        transpose(-1 * step * w_bias_rate, zero, growth * c_norm, squared),
        transpose(-1 * step * c_bias_rate, zero, growth * w_norm, squared),
        unpack(error * residual),
    )


@inline
def _finish(state: Array, at: uint64, changes: Any, squares: Any, half: bool) -> None:
    """Update a row's scalars. A vector too long for half precision gets an infinite norm."""
    bias, _, row_sum, bias_sum = unpack(load4(state, at) + changes)
    norm = total(squares)
    if half and norm >= float32(HALF_NORM_LIMIT):
        norm = float32(np.inf)
    store(state, at, pack(bias, norm, row_sum, bias_sum))


@inline
def _move_two(
    state: Array, rows: Offsets, n: int, half: bool, steps: _Moves, lane: int, soon: Offsets
) -> None:
    """Move two vectors against each other's old values, and note their new norms while they are at hand.

    The last bits of a step are as good as random, and the same after a resume, so they decide the rounding.
    The loop must stay one: unrolled, LLVM leaves all the norms' sums for last, and spills their terms.
    """
    (w, c), w_step, c_step, at = rows, steps.w[lane], steps.c[lane], uint64(n >> half)
    w_wide = c_wide = zeros16()
    k: Any = uint64(0)
    while k < uint64(n & -16):
        if not (half and k & uint64(16)):
            fetch(state, soon, k >> uint64(half))
        w16, c16 = read16(state, w, k, half), read16(state, c, k, half)
        w16, c16 = w16 - w_step * c16, c16 - c_step * w16
        w16, c16 = write(state, w, k, half, w16, w_step), write(state, c, k, half, c16, c_step)
        w_wide, c_wide = w_wide + w16 * w16, c_wide + c16 * c16
        k = opaque(k + uint64(16))
    fetch(state, soon, at)
    w_norm, c_norm = fold(fold(w_wide)), fold(fold(c_wide))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        w4, c4 = read4(state, w, k, half), read4(state, c, k, half)
        w4, c4 = w4 - w_step * c4, c4 - c_step * w4
        w4, c4 = write(state, w, k, half, w4, w_step), write(state, c, k, half, c4, c_step)
        w_norm, c_norm = w_norm + w4 * w4, c_norm + c4 * c4
    _finish(state, w + at, steps.w_scalars[lane], w_norm, half)
    _finish(state, c + at, steps.c_scalars[lane], c_norm, half)


@inline
def _move_three(
    state: Array, rows: Offsets, n: int, half: bool, steps: _Moves, lane: int, soon: Offsets
) -> None:
    """Do as `_move_two` does, with a third vector `u`: the unseen column of the next lane."""
    (w, c, u), at = rows, uint64(n >> half)
    by_c, by_u, c_step, u_step = steps.w[lane], steps.w[lane + 1], steps.c[lane], steps.c[lane + 1]
    w_wide = c_wide = u_wide = zeros16()
    k: Any = uint64(0)
    while k < uint64(n & -16):
        if not (half and k & uint64(16)):
            fetch(state, soon, k >> uint64(half))
        w16, c16, u16 = read16(state, w, k, half), read16(state, c, k, half), read16(state, u, k, half)
        w16, c16, u16 = w16 - by_c * c16 - by_u * u16, c16 - c_step * w16, u16 - u_step * w16
        w16, c16 = write(state, w, k, half, w16, by_c + by_u), write(state, c, k, half, c16, c_step)
        u16 = write(state, u, k, half, u16, u_step)
        w_wide, c_wide, u_wide = w_wide + w16 * w16, c_wide + c16 * c16, u_wide + u16 * u16
        k = opaque(k + uint64(16))
    fetch(state, soon, at)
    w_norm, c_norm, u_norm = fold(fold(w_wide)), fold(fold(c_wide)), fold(fold(u_wide))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        w4, c4, u4 = read4(state, w, k, half), read4(state, c, k, half), read4(state, u, k, half)
        w4, c4, u4 = w4 - by_c * c4 - by_u * u4, c4 - c_step * w4, u4 - u_step * w4
        w4, c4 = write(state, w, k, half, w4, by_c + by_u), write(state, c, k, half, c4, c_step)
        u4 = write(state, u, k, half, u4, u_step)
        w_norm, c_norm, u_norm = w_norm + w4 * w4, c_norm + c4 * c4, u_norm + u4 * u4
    _finish(state, w + at, steps.w_scalars[lane] + steps.w_scalars[lane + 1], w_norm, half)
    _finish(state, c + at, steps.c_scalars[lane], c_norm, half)
    _finish(state, u + at, steps.c_scalars[lane + 1], u_norm, half)


@inline
def rowwise_pair(
    state: Array, words: Offsets, n: int, half: bool, width: uint64, goal: Goal, paces: Paces, rule: Rule,
    soon: Offsets, far: Offsets,
) -> float32:  # fmt: skip
    """Update the pair of the first two `words`, and its mirror image. Returns their cost."""
    mirrored, at = rule.symmetric and words[0] != words[1], uint64(n >> half)
    (forth, back), soon_rows, far_rows = rows_of(words, width), rows_of(soon, width), rows_of(far, width)
    (w, c, _), (w2, c2, _) = forth, back if mirrored else forth
    rows, columns = _scalars(state, at, (w, w2, w, w2)), _scalars(state, at, (c, c2, c, c2))
    dot = products(state, w, c, n, half, far_rows[0][:2], rule)
    dot2 = products(state, w2, c2, n, half, far_rows[1][:2], rule) if mirrored else dot
    steps = _steps(rows, columns, (dot, dot2, dot, dot2), goal, paces, rule)
    _move_two(state, (w, c), n, half, steps, 0, soon_rows[0][:2])
    cost: float32 = steps.cost[0]
    if mirrored:
        _move_two(state, (w2, c2), n, half, steps, 1, soon_rows[1][:2])
        cost += steps.cost[1]
    return cost


@inline
def rowwise_with_unseen(
    state: Array, words: Offsets, n: int, half: bool, width: uint64, seen: Goal, unseen: Goal, paces: Paces,
    rule: Rule, soon: Offsets, far: Offsets,
) -> float32:  # fmt: skip
    """Update the pairs (i, j) and (i, k), and their mirror images. Returns the cost of the seen ones."""
    at = uint64(n >> half)
    (forth, back), soon_rows, far_rows = rows_of(words, width), rows_of(soon, width), rows_of(far, width)
    (w, c, u), (w2, c2, u2) = forth, back if rule.symmetric else forth
    rows, columns = _scalars(state, at, (w, w, w2, w2)), _scalars(state, at, (c, u, c2, u2))
    dots = _four_products(state, forth, (w2, c2, u2), n, half, far_rows, rule)
    goals = Goal(
        pack(seen.log_x, unseen.log_x, seen.log_x, unseen.log_x),
        pack(seen.f, unseen.f, seen.f, unseen.f),
        pack(seen.least, unseen.least, seen.least, unseen.least),
    )
    steps = _steps(rows, columns, dots, goals, paces, rule)
    _move_three(state, forth, n, half, steps, 0, soon_rows[0])
    cost: float32 = steps.cost[0]
    if rule.symmetric:
        _move_three(state, back, n, half, steps, 2, soon_rows[1])
        cost += steps.cost[2]
    return cost
