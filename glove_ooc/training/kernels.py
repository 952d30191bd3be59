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
from glove_ooc.training.classic import classic_pair
from glove_ooc.training.rowwise import rowwise_pair, rowwise_with_unseen
from glove_ooc.training.unseen import Drawn
from glove_ooc.training.updates import Goal, Offsets, Rule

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
        ("weight", "f4"),  # multiplies f: the number of epochs for which the tile is trained this once
        ("leads", "i4"),  # 1 for the first tile of a chain
    ]
)
CLOCK_SPACING = 8  # a cache line for each
FINISHED, UNCLAIMED = -1, -2
_FAR = 8  # how many pairs ahead rows are fetched into the second-level cache
_PATIENCE = 20_000  # looks at a clock before giving the core back; the awaited thread may need it


@inline
def _words(tile: Any, pairs: Array, unseen: Drawn | None, p: int) -> Offsets:
    """Locate a pair's row word, column word and unseen word. The last is the column word if none."""
    side, pair = uint64(p >= tile.middle), pairs[uint64(p)]
    base, stride = tile.base[side ^ uint64(1)], tile.stride[side ^ uint64(1)]
    i, j = tile.base[side] + pair.row * tile.stride[side], base + pair.column * stride
    if unseen is None:
        return i, j, j
    return i, j, base + unseen.columns[uint64(p)] * stride


@inline
def _later_words(tile: Any, following: Any, pairs: Array, unseen: Drawn | None, p: int) -> Offsets:
    """Return the `_words` of a pair to come. Places past the tile's end are in the tile that follows."""
    if p >= tile.stop:
        tile, p = following, min(following.start + p - tile.stop, following.stop - 1)
    return _words(tile, pairs, unseen, p)


@inline
def _await_turn(tile: Any, clocks: Array) -> bool:
    for _ in range(_PATIENCE):
        if atomic_load(clocks, tile.clock[0]) == tile.turn[0] and (
            atomic_load(clocks, tile.clock[1]) == tile.turn[1]
        ):
            return True
    return False


def tile_runner(shape: Shape, rule: Rule) -> Callable[..., int]:
    """Return the training loop. It is faster for having a row's length and the rule's switches built in."""
    return _tile_runner(shape, rule.symmetric, rule.fetches_far)


@functools.cache
def _tile_runner(shape: Shape, symmetric: bool, fetches_far: bool) -> Callable[..., int]:
    ahead = 2 if fetches_far else 4  # pairs, for the first-level cache
    n, width, classic, half = shape.padded, uint64(shape.width), shape.classic, shape.half

    def run_tiles(
        state: Array, pairs: Array, weights: Array, unseen: Drawn | None, tiles: Array, chains: Array,
        costs: Array, given: Rule, clocks: Array, claims: Array, number: int,
    ) -> int:  # fmt: skip
        """Claim chains in order and run each tile when its strata are free, until none is left.

        Each stratum thus sees its tiles in the batch's order, whichever threads run them. After a long
        wait this returns the tile it has come to, to be passed back in as `number`.
        """
        rule = Rule(given.rate, given.growth, given.bias, symmetric, fetches_far)
        while True:
            if number == UNCLAIMED:
                chain = atomic_add(claims, 0, 1)
                if chain >= len(chains) - 1:
                    return FINISHED
                number = chains[chain]
            tile = tiles[number]
            if not _await_turn(tile, clocks):
                return number
            last = number + 1 == len(tiles) or tiles[number + 1].leads != 0  # of its chain
            following = tiles[number + (not last)]
            cost = idle_cost = np.float64(0)
            for p in range(tile.start, tile.stop):
                i, j, k = words = _words(tile, pairs, unseen, p)
                soon = _later_words(tile, following, pairs, unseen, p + ahead)
                far = _later_words(tile, following, pairs, unseen, p + _FAR)
                side = uint64(p >= tile.middle)
                paces = tile.pace[side], tile.pace[side ^ uint64(1)]
                seen = Goal(pairs[uint64(p)].log_x, tile.weight * weights[uint64(p)], float32(-np.inf))
                idle_cost += seen.f * (seen.log_x * seen.log_x + float32(1))
                if unseen is not None and k != j and i != j:
                    held = Goal(unseen.log_x, tile.weight * unseen.f, float32(0))
                    if classic:
                        cost += classic_pair(state, words, n, width, seen, rule, soon, far)
                        soon, far = (soon[0], soon[2], soon[1]), (far[0], far[2], far[1])
                        classic_pair(state, (i, k, j), n, width, held, rule, soon, far)
                    else:
                        cost += rowwise_with_unseen(
                            state, words, n, half, width, seen, held, paces, rule, soon, far
                        )
                elif classic:
                    cost += classic_pair(state, words, n, width, seen, rule, soon, far)
                else:
                    cost += rowwise_pair(state, words, n, half, width, seen, paces, rule, soon, far)
            costs[number, 0], costs[number, 1] = cost, idle_cost
            atomic_add(clocks, tile.clock[0], 1)
            if tile.clock[1] != tile.clock[0]:
                atomic_add(clocks, tile.clock[1], 1)
            number = UNCLAIMED if last else number + 1

    return kernel(run_tiles)


@kernel
def deal_turns(tiles: Array, dealt: Array) -> None:
    """Give tiles their turns. `dealt` is what `clocks` will show when all earlier tiles are finished."""
    for tile in tiles:
        tile.turn[0], tile.turn[1] = dealt[tile.clock[0]], dealt[tile.clock[1]]
        dealt[tile.clock[0]], dealt[tile.clock[1]] = tile.turn[0] + 1, tile.turn[1] + 1
