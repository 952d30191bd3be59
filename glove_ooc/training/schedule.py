"""The order of an epoch's tiles, and the way from a pair to its tile: pure functions of a plan and a seed.

A *tile* is the pairs between two strata, and a *block* is the tiles between two partitions. A block
falls into *rounds*, in which no two tiles share a stratum. With three strata in each partition, this is
the round of each tile (on the right, the two strata are of one partition):

              second partition
                  0  1  2            0  1  2
     first   0    0  1  2       0    0  2  1
             1    2  0  1       1       1  0
             2    1  2  0       2          2

A tile's strata were last used at about the same place of the round before, so threads flow from one round
into the next without waiting. A *sweep* is a few consecutive rounds, and is what gets shuffled.

A *visit* is all the sweeps between one partition, the visitor, and those being held. If an epoch draws
five partitions in the order A to E and holds two, its visits are:

    visitor   A   B   E   D   C   C   D   E   E
    held      A   AB  AB  AB  AB  C   CD  CD  E

A checkpoint is a place in this order. So any other order needs a name of its own in `model.manifest`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from glove_ooc.model.partitioning import Plan
from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel, signed

_SWEEP_ROUNDS = 8


class Sweep(NamedTuple):
    first: int  # partitions, first >= second
    second: int
    rounds: range
    # How far each partition is through its own epoch. Held partitions get there sooner than others.
    progress: tuple[float, float]


class Visit(NamedTuple):
    visitor: int
    held: list[int]  # ends in the visitor if that is one of them

    @property
    def partitions(self) -> set[int]:
        return {self.visitor, *self.held}


def _shuffled(count: int, *seed: int) -> list[int]:
    # From raw bits: unlike Generator's methods, they will be the same in every NumPy, and so will a resume.
    order: list[int] = np.random.PCG64(seed).random_raw(count).argsort(kind="stable").tolist()
    return order


def visits(plan: Plan, seed: int, epoch: int) -> Iterator[Visit]:
    """Hold a group of partitions and stream all later ones past it. A visit adds one partition."""
    order = _shuffled(plan.partitions, seed, epoch)
    for start in range(0, plan.partitions, plan.held):
        group = order[start : start + plan.held]
        for size, member in enumerate(group, 1):
            yield Visit(member, group[:size])
        for visitor in reversed(order[start + plan.held :]):  # ends in the next group's first
            yield Visit(visitor, group)


def sweeps(plan: Plan, seed: int, epoch: int) -> Iterator[tuple[Visit, list[Sweep]]]:
    rounds_done = [0] * plan.partitions
    spans = [range(plan.strata)[k : k + _SWEEP_ROUNDS] for k in range(0, plan.strata, _SWEEP_ROUNDS)]
    for number, visit in enumerate(visits(plan, seed, epoch)):
        ordered = []
        for pick in _shuffled(len(visit.held) * len(spans), seed, epoch, number + 1):
            rounds = spans[pick % len(spans)]
            low, high = sorted((visit.visitor, visit.held[pick // len(spans)]))
            a, b = ((rounds_done[p] + len(rounds) / 2) / (plan.partitions * plan.strata) for p in (high, low))
            ordered.append(Sweep(high, low, rounds, (a, b)))
            for partition in {high, low}:
                rounds_done[partition] += len(rounds)
        yield visit, ordered


def tile_numbers(plan: Plan, sweep: Sweep) -> range:
    """Tiles are numbered by block, then by round, then by their place in it."""
    k, p, q = plan.strata, sweep.first, sweep.second
    block = (p * (p - 1) // 2 + q) * k * k + p * k * (k + 1) // 2
    size = (k + 1) // 2 if p == q else k
    return range(block + sweep.rounds.start * size, block + sweep.rounds.stop * size)


def tile_strata(plan: Plan, sweep: Sweep) -> tuple[Array, Array]:
    """Each tile's stratum in the sweep's first partition, and in its second."""
    k, rounds = plan.strata, np.array(sweep.rounds)[:, None]
    if sweep.first == sweep.second:  # a round-robin tournament, in which one stratum meets itself
        places = np.arange((k + 1) // 2)
        return ((rounds + places) % k).ravel(), ((rounds - places) % k).ravel()
    places = np.arange(k)
    return np.tile(places, len(rounds)), ((places + rounds) % k).ravel()


def tile_chains(plan: Plan, sweep: Sweep, threads: int) -> Array:
    """A number for each tile. Running them by that number, and then as they come, changes no result.

    Tiles with the same number share a stratum, which stays in cache if one thread runs them all. Long
    chains leave fewer to share out, so they shorten as threads grow.
    """
    rounds, size = len(sweep.rounds), len(tile_numbers(plan, sweep)) // len(sweep.rounds)
    depth = max(1, min(rounds, size // (4 * threads)))
    lap, step = np.divmod(np.arange(rounds)[:, None], depth)
    return np.ravel(lap * (size + depth) + step + np.arange(size))


@inline
def _modulo(difference: int, k: int) -> int:
    """For a difference between -k and k, without a division or a branch."""
    return difference + (k & (difference >> 63))


@kernel
def key_pairs(
    rows: Array, columns: Array, log_x: Array, partitions: int, strata: int, keys: Array, values: Array
) -> None:
    """Find each pair's tile: the inverse of `tile_numbers` and `tile_strata`.

    A key is the number of the tile's half above the two local ids. A value has log X in its place.
    """
    k, all_strata, parts = strata, np.uint32(partitions * strata), np.uint32(partitions)
    for n in range(len(keys)):
        row, column = np.uint32(rows[n]), np.uint32(columns[n])
        local_ids = np.uint64(row // all_strata) << np.uint64(16) | np.uint64(column // all_strata)
        row, column = np.uint32(row % all_strata), np.uint32(column % all_strata)
        a, p = signed(row // parts), signed(row % parts)
        b, q = signed(column // parts), signed(column % parts)
        if p == q:  # a = round + place and b = round - place, modulo k
            twice = _modulo(a - b, k)
            place = (twice + (k & -(twice & 1))) >> 1
            flipped = place > k >> 1
            tile = _modulo(a - place, k) * ((k + 1) >> 1) + min(place, k - place)
        else:
            flipped = p < q
            if flipped:
                p, q, a, b = q, p, b, a
            tile = _modulo(b - a, k) * k + a
        tile += ((p * (p - 1) >> 1) + q) * k * k + p * (k * (k + 1) >> 1)
        keys[n] = np.uint64(2 * tile + flipped) << np.uint64(32) | local_ids
        values[n] = np.uint64(log_x[n]) << np.uint64(32) | local_ids
