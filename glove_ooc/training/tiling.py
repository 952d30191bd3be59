"""The tiles of a plan: their numbers, their strata, and the way from a pair to its tile.

A *tile* is the pairs between two strata, and a *block* is the tiles between two partitions. A block
falls into *rounds*, in which no two tiles share a stratum. Here is the round of each tile, for partitions of
three strata and a head of nine. The first partition's strata run down, and the second's across:

    two partitions      one with itself      one with the head
       0  1  2             0  2  1           0  3  6  1  4  7  2  5  8
       2  0  1                1  0           6  0  3  7  1  4  8  2  5
       1  2  0                   2           3  6  0  4  7  1  5  8  2

A tile's strata were last used at about the same place of the round before, so threads flow from one round
into the next without waiting. A *sweep* is a few consecutive rounds, and is what gets shuffled.
"""

from typing import NamedTuple

import numpy as np

from glove_ooc.model.partitioning import HEAD, Plan
from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.units import round_up

_SWEEP_ROUNDS = 8


class Sweep(NamedTuple):
    first: int  # partitions, first >= second
    second: int
    rounds: range
    weight: int = 1  # the number of epochs for which it is run this once
    # How far each partition is through its own epoch. Held partitions get there sooner than others.
    progress: tuple[float, float] = (0.0, 0.0)


def sweep_rounds(plan: Plan, first: int, second: int) -> list[range]:
    """List the rounds of each sweep of a block. A sweep takes every stratum equally often."""
    rounds = range(plan.strata_of(second))
    step = round_up(_SWEEP_ROUNDS, len(rounds) // plan.strata_of(first))
    return [rounds[start : start + step] for start in rounds[::step]]


def tile_numbers(plan: Plan, sweep: Sweep) -> range:
    """Number a sweep's tiles: by block, then by round, then by their place in it."""
    before, after, second = (int(plan.first_strata[p]) for p in (sweep.first, sweep.first + 1, sweep.second))
    k = after - before
    block = before * (before + 1) // 2 + second * k
    size = (k + 1) // 2 if sweep.first == sweep.second else k
    return range(block + sweep.rounds.start * size, block + sweep.rounds.stop * size)


class Walk(NamedTuple):
    """The way through a sweep's tiles, in *chains*, each of which one thread runs.

    A tile must follow the two that have its strata in the round before, which are at most one place away. So
    `depth` rounds are cut into trapezoids, which need not wait for each other, and the gaps between them:

        round 0    A A A A A A B B B B B B C C C C C C
        round 1    A A A A A d d B B B B e e C C C C C
        round 2    A A A A d d d d B B e e e e C C C C

    A chain comes back to the same few strata, which stay in the caches of one core. Every stratum still meets
    its tiles round by round, so the cut changes no result.
    """

    own: bool  # whether the block is of a partition with itself
    strata: int  # of the first partition
    layers: int  # the second has this many times as many
    first_round: int
    rounds: int
    depth: int
    width: int  # the places of a trapezoid

    @staticmethod
    def of(plan: Plan, sweep: Sweep, threads: int) -> "Walk":
        """Choose the chains. Long ones leave fewer to share out, so they shorten as threads grow."""
        own, k, rounds = sweep.first == sweep.second, plan.strata_of(sweep.first), len(sweep.rounds)
        layers, size = plan.strata_of(sweep.second) // k, (k + 1) // 2 if own else k
        if layers > 1:  # these rounds share no stratum of the head, so a chain can stay in one place
            return Walk(own, k, layers, sweep.rounds.start, rounds, layers, 1)
        width = max(1, size // (4 * threads))
        return Walk(own, k, layers, sweep.rounds.start, rounds, min(rounds, 1 + width // 2), width)


@kernel
def list_tiles(walk: Walk, halves: Array, tiles: Array) -> int:
    """Enter a sweep's tiles that have pairs between the bounds `halves` in a table. Returns their number."""
    size, count = len(halves) // (2 * walk.rounds), 0
    for lap in range(0, walk.rounds, walk.depth):
        for low in range(0, size, walk.width):
            count = _enter_chain(walk, halves, lap, low, min(low + walk.width, size), tiles, count)
        for edge in range(walk.width, size, walk.width):
            count = _enter_chain(walk, halves, lap, edge, edge, tiles, count)
    return count


@inline
def _enter_chain(walk: Walk, halves: Array, lap: int, low: int, high: int, tiles: Array, count: int) -> int:
    """Enter the trapezoid that starts from the places `low` to `high` of round `lap`, or the gap at one."""
    k, size, slant, leader = walk.strata, len(halves) // (2 * walk.rounds), int(walk.layers == 1), count
    spread = slant if low == high else -slant
    for diagonal in range(low, high + 2 * slant * (walk.depth - 1)):  # its tiles share a stratum
        for step in range(min(walk.depth, walk.rounds - lap)):
            place, number = diagonal - slant * step, walk.first_round + lap + step
            first, end = low and low - spread * step, min(high + spread * step, size) if high < size else size
            half = 2 * ((lap + step) * size + place)
            if not first <= place < end or halves[half] == halves[half + 2]:
                continue
            tile = tiles[count]
            tile.start, tile.middle, tile.stop = halves[half], halves[half + 1], halves[half + 2]
            if walk.own:  # a round-robin tournament, in which one stratum meets itself
                tile.clock[0], tile.clock[1] = (number + place) % k, (number - place) % k
            else:
                shift, layer = divmod(number, walk.layers)
                tile.clock[0], tile.clock[1] = place, (place + shift) % k + layer * k
            tile.leads = count == leader
            count += 1
    return count


@inline
def _modulo(difference: int, k: int) -> int:
    """Reduce a difference between -k and k modulo k, without a division or a branch."""
    return difference + (k & (difference >> 63))


class Dealing(NamedTuple):
    """The numbers of a plan that say where a word is, for a kernel."""

    head: int
    head_strata: int
    partitions: int  # of the tail
    strata: int

    @staticmethod
    def of(plan: Plan) -> "Dealing":
        return Dealing(plan.head, plan.head_strata, len(plan.tail), plan.strata)


@inline
def _divided(number: int, divisor: int) -> tuple[int, int]:
    """Do as `divmod` does, for numbers of 32 bits. A loop's one reciprocal is quicker than its divisions."""
    quotient = signed((number + 0.5) * (1 / divisor))
    return quotient, number - quotient * divisor


@inline
def _place(word: int, dealing: Dealing) -> tuple[int, int, int]:
    """Find the number of the first stratum of a word's partition, its stratum there, and its local id."""
    if word < dealing.head:
        local_id, stratum = _divided(word, dealing.head_strata)
        return HEAD, stratum, local_id
    index, partition = word - dealing.head, 0
    if dealing.partitions > 1:
        index, partition = _divided(index, dealing.partitions)
    local_id, stratum = _divided(index, dealing.strata)
    return dealing.head_strata + partition * dealing.strata, stratum, local_id


@kernel
def key_pairs(
    rows: Array, columns: Array, log_x: Array, dealing: Dealing, keys: Array, values: Array
) -> None:
    """Find each pair's tile: the inverse of `tile_numbers` and `list_tiles`.

    A key is the number of the tile's half above the two local ids. A value has log X in its place.
    """
    row_place = signed(0), signed(0), signed(0)
    for n in range(len(keys)):
        if n == 0 or rows[n] != rows[n - 1]:
            row_place = _place(signed(rows[n]), dealing)
        p, a, row = row_place
        q, b, column = _place(signed(columns[n]), dealing)
        k = dealing.head_strata if max(p, q) < dealing.head_strata else dealing.strata
        if p == q:  # a = round + place and b = round - place, modulo k
            twice = _modulo(a - b, k)
            place = (twice + (k & -(twice & 1))) >> 1
            flipped = place > k >> 1
            tile = _modulo(a - place, k) * ((k + 1) >> 1) + min(place, k - place)
        else:
            flipped = p < q
            if flipped:
                p, q, a, b = q, p, b, a
            layers = _divided(dealing.head_strata, dealing.strata)[0] if q < dealing.head_strata else 1
            layer, b = _divided(b, dealing.strata)
            tile = (_modulo(b - a, k) * layers + layer) * k + a
        tile += (p * (p + 1) >> 1) + q * k
        local_ids = np.uint64(row << 16 | column)
        keys[n] = np.uint64(2 * tile + flipped) << np.uint64(32) | local_ids
        values[n] = np.uint64(log_x[n]) << np.uint64(32) | local_ids
