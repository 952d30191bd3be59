"""The updates, and the loop in which threads share out a batch's tiles.

`state` is one flat float32 array, and a row is named by its offset there (see `Shape` for its
numbers). Offsets are unsigned, which spares Numba's code for negative indices.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from glove_ooc.system.arrays import Array
from glove_ooc.system.jit import atomic_add, atomic_load, inline, kernel, prefetch
from glove_ooc.system.words import draw, mix
from glove_ooc.training.lanes import clip, fold, load4, load16, pack, sqrt, store, unpack, zeros16
from glove_ooc.training.plan import Shape

# A field of two has an entry for either of the tile's strata.
TILE = np.dtype(
    [
        ("start", "i8"),  # its pairs: those whose row is in the first stratum,
        ("middle", "i8"),  # then those whose row is in the second
        ("stop", "i8"),
        ("base", "u8", 2),  # the offset in `state` of the stratum's first word
        ("clock", "i8", 2),  # where `clocks` counts the stratum's finished tiles
        ("turn", "i8", 2),  # what that count must be before this tile starts
        ("pace", "f4", 2),
        ("leads", "i8"),  # 1 for the first tile of a chain
    ]
)
CLOCK_SPACING = 8  # a cache line for each
FINISHED, UNCLAIMED = -1, -2
_PREFETCH_PAIRS = 4
_PATIENCE = 20_000  # looks at a clock before giving the core back; the awaited thread may need it


Rows = tuple[uint64, uint64]


class Rule(NamedTuple):
    rate: np.float32
    growth: np.float32  # 1 / dim: a row's accumulator grows by the mean of its squared gradient
    bias: np.float32  # 1, or 0 to leave the biases at zero
    symmetric: bool  # a stored pair also stands for its mirror image
    stride: np.uint64  # from one word of a stratum to the next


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
def _dot(state: Array, w: uint64, c: uint64, n: int) -> np.float32:
    wide = zeros16()
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        wide = wide + load16(state, w + k) * load16(state, c + k)
    narrow = fold(fold(wide))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        narrow = narrow + load4(state, w + k) * load4(state, c + k)
    return _total(narrow)


@inline
def _fetch(state: Array, soon: Rows, k: Any) -> None:
    """A line at a time, among the arithmetic: whole rows at once would fill the CPU's queue and stall it."""
    prefetch(state, soon[0] + k), prefetch(state, soon[1] + k)


@inline
def _residual(state: Array, w: uint64, c: uint64, n: int, goal: Goal) -> float32:
    residual: float32 = _dot(state, w, c, n) + (state[w + uint64(n)] + state[c + uint64(n)] - goal.log_x)
    return goal.least if residual < goal.least else residual


@inline
def _rowwise_step(
    state: Array, w: uint64, c: uint64, n: int, goal: Goal, paces: Any, rule: Rule
) -> tuple[float32, float32, float32]:
    """Update two rows' biases and accumulators. Returns each vector's step, and f * residual^2."""
    w_scalars, c_scalars = load4(state, w + uint64(n)), load4(state, c + uint64(n))
    _, w_norm, w_sum, w_bias_sum = unpack(w_scalars)
    _, c_norm, c_sum, c_bias_sum = unpack(c_scalars)
    w_rate, c_rate, w_bias_rate, c_bias_rate = unpack(
        paces / sqrt(pack(w_sum, c_sum, w_bias_sum, c_bias_sum))
    )
    # A full step would change the residual by `reach` times itself: more than once would overshoot.
    reach = goal.f * (w_rate * c_norm + c_rate * w_norm + w_bias_rate + c_bias_rate)
    residual = _residual(state, w, c, n, goal)
    step, error = goal.f / max(float32(1), reach) * residual, goal.f * residual
    squared, zero = error * error, float32(0)
    growth = squared * rule.growth
    store(state, w + uint64(n), w_scalars + pack(-step * w_bias_rate, zero, growth * c_norm, squared))
    store(state, c + uint64(n), c_scalars + pack(-step * c_bias_rate, zero, growth * w_norm, squared))
    return step * w_rate, step * c_rate, error * residual


@inline
def _rowwise_move(
    state: Array, w: uint64, c: uint64, n: int, w_step: float32, c_step: float32, soon: Rows
) -> None:
    """Move two vectors against each other's old values, and note their new norms while they are at hand."""
    w_wide = c_wide = zeros16()
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        _fetch(state, soon, k)
        w16, c16 = load16(state, w + k), load16(state, c + k)
        w16, c16 = w16 - w_step * c16, c16 - c_step * w16
        store(state, w + k, w16), store(state, c + k, c16)
        w_wide, c_wide = w_wide + w16 * w16, c_wide + c16 * c16
    _fetch(state, soon, uint64(n & -16))
    w_norm, c_norm = fold(fold(w_wide)), fold(fold(c_wide))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        w4, c4 = load4(state, w + k), load4(state, c + k)
        w4, c4 = w4 - w_step * c4, c4 - c_step * w4
        store(state, w + k, w4), store(state, c + k, c4)
        w_norm, c_norm = w_norm + w4 * w4, c_norm + c4 * c4
    state[w + uint64(n + 1)], state[c + uint64(n + 1)] = _total(w_norm), _total(c_norm)


@inline
def _rowwise_pair(
    state: Array, i: uint64, j: uint64, n: int, width: uint64, goal: Goal,
    i_pace: float32, j_pace: float32, rule: Rule, soon: Rows,
) -> float32:  # fmt: skip
    """The two directions use four different rows, so each can hide the other's latency."""
    paces = pack(i_pace * rule.rate, j_pace * rule.rate, i_pace * rule.bias, j_pace * rule.bias)
    wi_step, cj_step, cost = _rowwise_step(state, i, j + width, n, goal, paces, rule)
    mirrored = rule.symmetric and i != j
    ci_step = wj_step = mirror_cost = float32(0)
    if mirrored:
        ci_step, wj_step, mirror_cost = _rowwise_step(state, i + width, j, n, goal, paces, rule)
    _rowwise_move(state, i, j + width, n, wi_step, cj_step, (soon[0], soon[1] + width))
    if mirrored:
        _rowwise_move(state, i + width, j, n, ci_step, wj_step, (soon[0] + width, soon[1]))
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
    state: Array, w: uint64, c: uint64, n: int, goal: Goal, rule: Rule, soon: Rows
) -> float32:
    """Stanford's rule: an accumulator for each coordinate, and a constant rate."""
    bias, bias_sum, sums = uint64(n), uint64(n + 3), uint64(n + 4)
    residual = _residual(state, w, c, n, goal)
    error = goal.f * residual
    for k in range(uint64(0), uint64(n & -16), uint64(16)):
        _fetch(state, soon, k + k), _fetch(state, soon, k + k + uint64(16))
        w16, c16 = load16(state, w + k), load16(state, c + k)
        _adagrad(state, w + k, w + sums + k, w16, load16(state, w + sums + k), error * c16, rule)
        _adagrad(state, c + k, c + sums + k, c16, load16(state, c + sums + k), error * w16, rule)
    _fetch(state, soon, uint64(2 * (n & -16))), _fetch(state, soon, uint64(2 * n + 3))
    for k in range(uint64(n & -16), uint64(n), uint64(4)):
        w4, c4 = load4(state, w + k), load4(state, c + k)
        _adagrad(state, w + k, w + sums + k, w4, load4(state, w + sums + k), error * c4, rule)
        _adagrad(state, c + k, c + sums + k, c4, load4(state, c + sums + k), error * w4, rule)
    for row in (w, c):
        state[row + bias] -= rule.bias * error / np.sqrt(state[row + bias_sum])
        state[row + bias_sum] += error * error
    return error * residual


@inline
def _classic_pair(
    state: Array, i: uint64, j: uint64, n: int, width: uint64, goal: Goal, rule: Rule, soon: Rows
) -> float32:
    cost = _classic_update(state, i, j + width, n, goal, rule, (soon[0], soon[1] + width))
    if rule.symmetric and i != j:
        cost += _classic_update(state, j, i + width, n, goal, rule, (soon[1], soon[0] + width))
    return cost


@inline
def _words(tile: Any, pairs: Array, p: int, rule: Rule) -> tuple[uint64, uint64, uint64]:
    """Where a pair's row word and column word are, and which of the tile's strata has the row."""
    side, pair = uint64(p >= tile.middle), pairs[uint64(p)]
    i, j = tile.base[side] + pair.row * rule.stride, tile.base[side ^ uint64(1)] + pair.column * rule.stride
    return i, j, side


@inline
def _await_turn(tile: Any, clocks: Array) -> bool:
    for _ in range(_PATIENCE):
        if atomic_load(clocks, tile.clock[0]) == tile.turn[0] and (
            atomic_load(clocks, tile.clock[1]) == tile.turn[1]
        ):
            return True
    return False


@functools.cache
def tile_runner(shape: Shape) -> Callable[..., int]:
    """The training loop for one shape. Knowing the row length lets LLVM unroll it all: a fifth faster."""
    n, width, classic = shape.padded, shape.width, shape.classic

    def run_tiles(
        state: Array, pairs: Array, weights: Array, tiles: Array, chains: Array, costs: Array, rule: Rule,
        clocks: Array, claims: Array, number: int,
    ) -> int:  # fmt: skip
        """Claim chains in order and run each tile when its strata are free, until none is left.

        Each stratum thus sees its tiles in the batch's order, whichever threads run them. After a long
        wait this returns the tile it has come to, to be passed back in as `number`.
        """
        while True:
            if number == UNCLAIMED:
                chain = atomic_add(claims, 0, 1)
                if chain >= len(chains) - 1:
                    return FINISHED
                number = chains[chain]
            tile = tiles[number]
            if not _await_turn(tile, clocks):
                return number
            cost = idle_cost = np.float64(0)
            for p in range(tile.start, tile.stop):
                soon = _words(tile, pairs, min(p + _PREFETCH_PAIRS, tile.stop - 1), rule)[:2]
                i, j, side = _words(tile, pairs, p, rule)
                log_x, weight = pairs[uint64(p)].log_x, weights[uint64(p)]
                goal = Goal(log_x, abs(weight), float32(0 if weight < 0 else -np.inf))
                if classic:
                    loss = _classic_pair(state, i, j, n, uint64(width), goal, rule, soon)
                else:
                    i_pace, j_pace = tile.pace[side], tile.pace[side ^ uint64(1)]
                    loss = _rowwise_pair(state, i, j, n, uint64(width), goal, i_pace, j_pace, rule, soon)
                if weight > 0:
                    cost += loss
                    idle_cost += weight * (log_x * log_x + float32(1))
            costs[number, 0], costs[number, 1] = cost, idle_cost
            atomic_add(clocks, tile.clock[0], 1)
            if tile.clock[1] != tile.clock[0]:
                atomic_add(clocks, tile.clock[1], 1)
            number += 1
            if number == len(tiles) or tiles[number].leads:
                number = UNCLAIMED

    # A cache file for each shape: processes compiling different ones at once could mix up a shared one.
    run_tiles.__qualname__ = f"run_tiles_{n}_{'classic' if classic else 'rowwise'}"
    return kernel(run_tiles)


@kernel
def deal_turns(tiles: Array, dealt: Array) -> None:
    """Give tiles their turns. `dealt` is what `clocks` will show when all earlier tiles are finished."""
    for tile in tiles:
        tile.turn[0], tile.turn[1] = dealt[tile.clock[0]], dealt[tile.clock[1]]
        dealt[tile.clock[0]], dealt[tile.clock[1]] = tile.turn[0] + 1, tile.turn[1] + 1


@kernel
def fill_uniform(rows: Array, dim: int, first_id: int, id_step: int, seed: int, spread: float32) -> None:
    """Draw vectors within plus and minus `spread`, from the seed and the word's id alone."""
    for index in range(len(rows)):
        stream = mix(mix(uint64(seed)) + uint64(first_id + index * id_step))
        for side in range(2):
            for k in range(dim):
                bits = draw(stream, 2 * k + side)
                rows[index, side, k] = float32(np.int32(bits >> uint64(32))) * (spread / float32(1 << 31))
