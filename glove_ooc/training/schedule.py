"""The order of an epoch's tiles, and the learning rate along it: pure functions of a plan and a seed.

A *block* is the tiles between two partitions. It falls into `strata` *rounds*, and no two tiles of a
round share a stratum. A tile's strata were last used at about the same place of the round before, so
threads flow from one round into the next without waiting. A *sweep* is a few consecutive rounds, and is
what gets shuffled. A *visit* is all the sweeps between one partition and those being held.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.system.arrays import Array
from glove_ooc.training.plan import Plan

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


@dataclass(frozen=True)
class Ramp:
    """Over these epochs the learning rate falls in a line, from `height` times its setting to zero."""

    start: int
    stop: int
    height: float


def extended(ramps: Sequence[Ramp], epochs: int) -> tuple[Ramp, ...]:
    """With a further ramp up to `epochs`, as high as a single ramp over all of them would be there."""
    done = ramps[-1].stop if ramps else 0
    return (*ramps, Ramp(done, epochs, 1 - done / epochs)) if epochs > done else tuple(ramps)


def pace(ramps: Sequence[Ramp], time: float) -> float:
    """The share of the learning rate in force, `time` epochs into the run."""
    ramp = next(ramp for ramp in ramps if time < ramp.stop)
    return ramp.height * (ramp.stop - time) / (ramp.stop - ramp.start)
