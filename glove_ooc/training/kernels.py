"""The loop in which threads share out a batch's tiles."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32, uint64

from glove_ooc.model.shape import Shape
from glove_ooc.native import Array
from glove_ooc.native.instructions import atomic_add, atomic_load
from glove_ooc.native.jit import inline, kernel
from glove_ooc.training.updates import Goal, Rule, classic_pair, rowwise_pair

# A field of two has an entry for either of the tile's strata.
TILE = np.dtype(
    [
        ("start", "i8"),  # its pairs: those whose row is in the first stratum,
        ("middle", "i8"),  # then those whose row is in the second
        ("stop", "i8"),
        ("base", "u8", 2),  # the offset in `state` of the stratum's first word
        ("stride", "u8", 2),  # from one of its words to the next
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


@inline
def _words(tile: Any, pairs: Array, p: int) -> tuple[uint64, uint64, uint64]:
    """Where a pair's row word and column word are, and which of the tile's strata has the row."""
    side, pair = uint64(p >= tile.middle), pairs[uint64(p)]
    i = tile.base[side] + pair.row * tile.stride[side]
    j = tile.base[side ^ uint64(1)] + pair.column * tile.stride[side ^ uint64(1)]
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
    n, width, classic, half = shape.padded, shape.width, shape.classic, shape.half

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
                soon = _words(tile, pairs, min(p + _PREFETCH_PAIRS, tile.stop - 1))[:2]
                i, j, side = _words(tile, pairs, p)
                log_x, weight = pairs[uint64(p)].log_x, weights[uint64(p)]
                goal = Goal(log_x, abs(weight), float32(0 if weight < 0 else -np.inf))
                if classic:
                    loss = classic_pair(state, i, j, n, uint64(width), goal, rule, soon)
                else:
                    i_pace, j_pace = tile.pace[side], tile.pace[side ^ uint64(1)]
                    loss = rowwise_pair(state, i, j, n, half, uint64(width), goal, i_pace, j_pace, rule, soon)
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

    return kernel(run_tiles)


@kernel
def deal_turns(tiles: Array, dealt: Array) -> None:
    """Give tiles their turns. `dealt` is what `clocks` will show when all earlier tiles are finished."""
    for tile in tiles:
        tile.turn[0], tile.turn[1] = dealt[tile.clock[0]], dealt[tile.clock[1]]
        dealt[tile.clock[0]], dealt[tile.clock[1]] = tile.turn[0] + 1, tile.turn[1] + 1
