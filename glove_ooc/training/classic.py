"""Stanford's update of a pair: an accumulator for each coordinate, and a constant rate."""

from typing import Any

import numpy as np
from numpy import float32, uint64

from glove_ooc.model.shape import BIAS, BIAS_SUM, SCALARS
from glove_ooc.native import Array
from glove_ooc.native.instructions import at_least, at_most, load4, load16, sqrt, store
from glove_ooc.native.jit import inline
from glove_ooc.training.updates import Goal, Offsets, Rule, fetch, products, rows_of, total

_STEEPEST = 100


@inline
def _adagrad(
    state: Array, at: uint64, sums_at: uint64, values: Any, sums: Any, slope: Any, rule: Rule
) -> None:
    gradient = at_least(at_most(slope, _STEEPEST), -_STEEPEST) * rule.rate
    store(state, at, values - gradient / sqrt(sums))
    store(state, sums_at, sums + gradient * gradient)


@inline
def _update(
    state: Array, w: uint64, c: uint64, n: int, goal: Goal, rule: Rule, soon: Offsets, far: Offsets
) -> float32:
    bias, bias_sum, sums = uint64(n + BIAS), uint64(n + BIAS_SUM), uint64(n + SCALARS)
    dot = total(products(state, w, c, n, False, far, rule))
    residual = dot + (state[w + bias] + state[c + bias] - goal.log_x)
    residual = goal.least if residual < goal.least else residual
    error: float32 = goal.f * residual
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        fetch(state, soon, k + k), fetch(state, soon, k + k + uint64(16))
        w16, c16 = load16(state, w + k), load16(state, c + k)
        _adagrad(state, w + k, w + sums + k, w16, load16(state, w + sums + k), error * c16, rule)
        _adagrad(state, c + k, c + sums + k, c16, load16(state, c + sums + k), error * w16, rule)
    fetch(state, soon, uint64(2 * (n & -16))), fetch(state, soon, uint64(2 * n + SCALARS - 1))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        w4, c4 = load4(state, w + k), load4(state, c + k)
        _adagrad(state, w + k, w + sums + k, w4, load4(state, w + sums + k), error * c4, rule)
        _adagrad(state, c + k, c + sums + k, c4, load4(state, c + sums + k), error * w4, rule)
    for row in (w, c):
        state[row + bias] -= rule.bias * error / np.sqrt(state[row + bias_sum])
        state[row + bias_sum] += error * error
    return float32(error * residual)


@inline
def classic_pair(
    state: Array, words: Offsets, n: int, width: uint64, goal: Goal, rule: Rule, soon: Offsets, far: Offsets
) -> float32:
    """Update the pair of the first two `words`, and its mirror image. Returns their cost."""
    (forth, back), soon_rows, far_rows = rows_of(words, width), rows_of(soon, width), rows_of(far, width)
    cost = _update(state, forth[0], forth[1], n, goal, rule, soon_rows[0][:2], far_rows[0][:2])
    if rule.symmetric and words[0] != words[1]:
        cost += _update(state, back[1], back[0], n, goal, rule, soon_rows[1][:2], far_rows[1][:2])
    return cost
