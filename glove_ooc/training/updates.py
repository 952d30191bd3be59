"""The two optimisers' updates of a pair, for kernels to call.

`state` is one flat float32 array, and a row is named by its offset there (see `Shape` for its
numbers). Offsets are unsigned, which spares Numba's code for negative indices. A vector has `n` numbers.
If they are `half` precision, two share an item, so the scalars start at `n >> half`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from glove_ooc.model.shape import BIAS, BIAS_SUM, HALF_NORM_LIMIT, NORM, SCALARS
from glove_ooc.native import Array
from glove_ooc.native.halves import read4, read16, write
from glove_ooc.native.instructions import prefetch
from glove_ooc.native.jit import inline
from glove_ooc.native.lanes import clip, fold, load4, load16, pack, sqrt, store, unpack, zeros16

Offsets = tuple[uint64, uint64]  # `soon` is those of a later pair, to be fetched meanwhile


class Rule(NamedTuple):
    rate: np.float32
    growth: np.float32  # 1 / dim: a row's accumulator grows by the mean of its squared gradient
    bias: np.float32  # 1, or 0 to leave the biases at zero
    symmetric: bool  # a stored pair also stands for its mirror image


class Goal(NamedTuple):
    """What a pair asks of its rows."""

    log_x: np.float32
    f: np.float32
    least: np.float32  # of the residual: 0 for an unseen pair, which does not mind a lower prediction


@inline
def _total(lanes: Any) -> np.float32:
    total: np.float32 = unpack(fold(fold(lanes)))[0]
    return total


@inline
def _norm(squares: Any, half: bool) -> np.float32:
    """The norm of a vector that is too long for half precision is infinite, which no check can miss."""
    norm = _total(squares)
    return float32(np.inf) if half and norm >= float32(HALF_NORM_LIMIT) else norm


@inline
def _dot(state: Array, w: uint64, c: uint64, n: int, half: bool) -> np.float32:
    wide = zeros16()
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        wide = wide + read16(state, w, k, half) * read16(state, c, k, half)
    narrow = fold(fold(wide))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        narrow = narrow + read4(state, w, k, half) * read4(state, c, k, half)
    return _total(narrow)


@inline
def _fetch(state: Array, soon: Offsets, k: Any) -> None:
    """A line at a time, among the arithmetic: whole rows at once would fill the CPU's queue and stall it."""
    prefetch(state, soon[0] + k), prefetch(state, soon[1] + k)


@inline
def _residual(state: Array, w: uint64, c: uint64, n: int, half: bool, goal: Goal) -> float32:
    bias = uint64((n >> half) + BIAS)
    residual: float32 = _dot(state, w, c, n, half) + (state[w + bias] + state[c + bias] - goal.log_x)
    return goal.least if residual < goal.least else residual


@inline
def _rowwise_step(
    state: Array, w: uint64, c: uint64, n: int, half: bool, goal: Goal, paces: Any, rule: Rule
) -> tuple[float32, float32, float32]:
    """Update two rows' biases and accumulators. Returns each vector's step, and f * residual^2."""
    scalars = uint64(n >> half)
    w_scalars, c_scalars = load4(state, w + scalars), load4(state, c + scalars)
    _, w_norm, w_sum, w_bias_sum = unpack(w_scalars)
    _, c_norm, c_sum, c_bias_sum = unpack(c_scalars)
    w_rate, c_rate, w_bias_rate, c_bias_rate = unpack(
        paces / sqrt(pack(w_sum, c_sum, w_bias_sum, c_bias_sum))
    )
    # A full step would change the residual by `reach` times itself: more than once would overshoot.
    reach = goal.f * (w_rate * c_norm + c_rate * w_norm + w_bias_rate + c_bias_rate)
    residual = _residual(state, w, c, n, half, goal)
    step, error = goal.f / max(float32(1), reach) * residual, goal.f * residual
    squared, zero = error * error, float32(0)
    growth = squared * rule.growth
    store(state, w + scalars, w_scalars + pack(-step * w_bias_rate, zero, growth * c_norm, squared))
    store(state, c + scalars, c_scalars + pack(-step * c_bias_rate, zero, growth * w_norm, squared))
    return step * w_rate, step * c_rate, error * residual


@inline
def _rowwise_move(
    state: Array, w: uint64, c: uint64, n: int, half: bool, w_step: float32, c_step: float32, soon: Offsets
) -> None:
    """Move two vectors against each other's old values, and note their new norms while they are at hand.

    The last bits of a step are as good as random, and the same after a resume, so they decide the rounding.
    """
    w_wide = c_wide = zeros16()
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        _fetch(state, soon, k >> uint64(half))
        w16, c16 = read16(state, w, k, half), read16(state, c, k, half)
        w16, c16 = w16 - w_step * c16, c16 - c_step * w16
        w16, c16 = write(state, w, k, half, w16, w_step), write(state, c, k, half, c16, c_step)
        w_wide, c_wide = w_wide + w16 * w16, c_wide + c16 * c16
    _fetch(state, soon, uint64((n & -16) >> half))
    w_norm, c_norm = fold(fold(w_wide)), fold(fold(c_wide))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        w4, c4 = read4(state, w, k, half), read4(state, c, k, half)
        w4, c4 = w4 - w_step * c4, c4 - c_step * w4
        w4, c4 = write(state, w, k, half, w4, w_step), write(state, c, k, half, c4, c_step)
        w_norm, c_norm = w_norm + w4 * w4, c_norm + c4 * c4
    norm = uint64((n >> half) + NORM)
    state[w + norm], state[c + norm] = _norm(w_norm, half), _norm(c_norm, half)


@inline
def rowwise_pair(
    state: Array, i: uint64, j: uint64, n: int, half: bool, width: uint64, goal: Goal,
    i_pace: float32, j_pace: float32, rule: Rule, soon: Offsets,
) -> float32:  # fmt: skip
    """Update a stored pair and its mirror image, and return their cost.

    The two directions use four different rows, so each can hide the other's latency.
    """
    paces = pack(i_pace * rule.rate, j_pace * rule.rate, i_pace * rule.bias, j_pace * rule.bias)
    wi_step, cj_step, cost = _rowwise_step(state, i, j + width, n, half, goal, paces, rule)
    mirrored = rule.symmetric and i != j
    ci_step = wj_step = mirror_cost = float32(0)
    if mirrored:
        ci_step, wj_step, mirror_cost = _rowwise_step(state, i + width, j, n, half, goal, paces, rule)
    _rowwise_move(state, i, j + width, n, half, wi_step, cj_step, (soon[0], soon[1] + width))
    if mirrored:
        _rowwise_move(state, i + width, j, n, half, ci_step, wj_step, (soon[0] + width, soon[1]))
    return cost + mirror_cost


@inline
def _adagrad(
    state: Array, at: uint64, sums_at: uint64, values: Any, sums: Any, slope: Any, rule: Rule
) -> None:
    gradient = clip(slope, float32(100)) * rule.rate
    store(state, at, values - gradient / sqrt(sums))
    store(state, sums_at, sums + gradient * gradient)


@inline
def _classic_update(
    state: Array, w: uint64, c: uint64, n: int, goal: Goal, rule: Rule, soon: Offsets
) -> float32:
    """Stanford's rule: an accumulator for each coordinate, and a constant rate."""
    bias, bias_sum, sums = uint64(n + BIAS), uint64(n + BIAS_SUM), uint64(n + SCALARS)
    residual = _residual(state, w, c, n, False, goal)
    error = goal.f * residual
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        _fetch(state, soon, k + k), _fetch(state, soon, k + k + uint64(16))
        w16, c16 = load16(state, w + k), load16(state, c + k)
        _adagrad(state, w + k, w + sums + k, w16, load16(state, w + sums + k), error * c16, rule)
        _adagrad(state, c + k, c + sums + k, c16, load16(state, c + sums + k), error * w16, rule)
    _fetch(state, soon, uint64(2 * (n & -16))), _fetch(state, soon, uint64(2 * n + SCALARS - 1))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        w4, c4 = load4(state, w + k), load4(state, c + k)
        _adagrad(state, w + k, w + sums + k, w4, load4(state, w + sums + k), error * c4, rule)
        _adagrad(state, c + k, c + sums + k, c4, load4(state, c + sums + k), error * w4, rule)
    for row in (w, c):
        state[row + bias] -= rule.bias * error / np.sqrt(state[row + bias_sum])
        state[row + bias_sum] += error * error
    return error * residual


@inline
def classic_pair(
    state: Array, i: uint64, j: uint64, n: int, width: uint64, goal: Goal, rule: Rule, soon: Offsets
) -> float32:
    cost = _classic_update(state, i, j + width, n, goal, rule, (soon[0], soon[1] + width))
    if rule.symmetric and i != j:
        cost += _classic_update(state, j, i + width, n, goal, rule, (soon[1], soon[0] + width))
    return cost
