"""Batches: as many of a visit's pairs as are in memory together, with the table of their tiles.

Where batches are cut depends on threads and room, and changes nothing: every stratum still sees the
same pairs in the same order, at the same rates.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.model.manifest import Manifest
from glove_ooc.model.ramps import pace
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.training.kernels import TILE
from glove_ooc.training.layout import PAIR, Layout
from glove_ooc.training.schedule import Schedule
from glove_ooc.training.tiling import Sweep, Walk, list_tiles
from glove_ooc.training.unseen import Drawn, Unseen
from glove_ooc.units import MIB

RUNNING = 2  # batches at once, so that threads need not wait at the end of one
_BYTES_PER_PAIR = 16  # the pair, its weight, and what making that takes
_PAIRS_PER_TILE = 12  # so many take as much memory as a tile's entries in the tables
_WHOLE_CHAINS = 1 << 20  # pairs; a batch that is shorter than a sweep cuts its chains short


class Part(NamedTuple):
    """Some consecutive pairs of a sweep."""

    sweep: Sweep
    halves: Array  # of the whole sweep
    start: int
    stop: int

    @property
    def bounds(self) -> Array:
        """Where this part's pairs in each half start, and where the last end."""
        bounds: Array = np.minimum(np.maximum(self.halves, self.start), self.stop)
        return bounds

    @property
    def most_tiles(self) -> int:
        """At most this many tiles have any of the pairs."""
        return min(self.stop - self.start, len(self.halves) // 2)


class Order(NamedTuple):
    """What a batch is to hold."""

    visit: int
    done: int  # pairs of the visit, after this batch
    parts: list[Part]

    @property
    def size(self) -> int:
        return sum(part.stop - part.start for part in self.parts)

    @property
    def worth(self) -> int:
        """The pairs that these stand for, since some are trained once for several epochs."""
        return sum((part.stop - part.start) * part.sweep.weight for part in self.parts)


@dataclass(frozen=True)
class PairBatch:
    order: Order
    pairs: Array
    weights: Array  # f(X)
    unseen: Drawn | None
    tiles: Array  # `base` is within the partition, and `clock` is the stratum there
    partitions: Array  # of each tile's two strata
    chains: Array  # where each starts among the tiles, and where the last ends


def sizes(manifest: Manifest, runtime: Runtime) -> tuple[int, int]:
    """Return how many threads load batches, and the pairs in one."""
    plan, loaders = manifest.plan, 1 + runtime.threads // 8
    fitting = (runtime.room - plan.resident_bytes) // ((loaders + RUNNING + 2) * _BYTES_PER_PAIR)
    if manifest.settings.unseen_weight:
        fitting //= 2  # each pair is copied once on the way
    # Some tens of milliseconds: long enough to hide Python's part, short enough for a prompt stop.
    brief = 400 * MIB // plan.shape.word_bytes
    pairs = max(runtime.threads * brief, min(8 * brief, _WHOLE_CHAINS))
    return loaders, max(1, min(fitting, pairs))


def orders(layout: Layout, manifest: Manifest, size: int) -> Iterator[Order]:
    """Cut the rest of the epoch into batches of at most `size` pairs. Every visit has at least one."""
    position = manifest.position
    for number, sweeps in enumerate(Schedule.of(manifest).sweeps()):
        if number < position.visit:
            continue
        skip = position.pairs if number == position.visit else 0
        parts: list[Part] = []
        done, space = skip, size
        for sweep in sweeps:
            halves = layout.halves(sweep)
            start, end = int(halves[0]) + skip, int(halves[-1])
            skip = max(0, start - end)
            while start < end:
                if space <= 0:
                    yield Order(number, done, parts)
                    parts, space = [], size
                taken = min(end - start, space)
                parts.append(Part(sweep, halves, start, start + taken))
                start, done = start + taken, done + taken
                space -= taken + len(halves) // 2 + _PAIRS_PER_TILE * parts[-1].most_tiles
        yield Order(number, done, parts)


def loader(layout: Layout, manifest: Manifest, unit: float, threads: int) -> Callable[[Order], PairBatch]:
    """Return the function that loads this epoch's batches. Training sees the counts divided by `unit`."""
    settings, plan, epoch = manifest.settings, manifest.plan, len(manifest.history)
    unseen = Unseen(layout, manifest, unit) if settings.unseen_weight else None
    log_unit, word_items = np.float32(np.log(unit)), 2 * plan.shape.width

    def weigh(log_x: Array) -> Array:
        weights: Array = log_x - np.float32(np.log(settings.x_max))
        weights *= np.float32(settings.alpha)
        return np.exp(weights.clip(-np.inf, 0, out=weights), out=weights)

    def enter_tiles(part: Part, offset: int, tiles: Array) -> int:
        sweep, bounds = part.sweep, part.bounds + (offset - part.start)
        tiles = tiles[: list_tiles(Walk.of(plan, sweep, threads), bounds, tiles)]
        for side, (partition, share) in enumerate(zip(sweep[:2], sweep.progress, strict=True)):
            tiles["stride"][:, side] = plan.strata_of(partition) * word_items
            tiles["pace"][:, side] = pace(manifest.ramps, epoch + share)
        tiles["weight"] = sweep.weight
        return len(tiles)

    def load(order: Order) -> PairBatch:
        pairs, columns = np.empty(order.size, PAIR), np.empty(order.size if unseen else 0, np.uint16)
        tiles = np.empty(sum(part.most_tiles for part in order.parts), TILE)
        partitions, offset, entered = np.empty((len(tiles), 2), np.int64), 0, 0
        for part in order.parts:
            own = slice(offset, offset + part.stop - part.start)
            if unseen:
                unseen.read(part.sweep, part.bounds, pairs[own], columns[own])
            else:
                pairs[own].view(np.uint64)[:] = layout.pairs[part.start : part.stop].view(np.uint64)
            more = enter_tiles(part, offset, tiles[entered:])
            partitions[entered : entered + more] = part.sweep[:2]
            offset, entered = own.stop, entered + more
        tiles, partitions = tiles[:entered], partitions[:entered]
        tiles["base"] = tiles["clock"] * word_items
        if unit != 1:
            pairs["log_x"] -= log_unit
        drawn = None
        if unseen:
            bound = np.array([unseen.log_bound - log_unit])
            drawn = Drawn(columns, bound[0], weigh(bound)[0] * np.float32(settings.unseen_weight))
        chains = np.append(np.flatnonzero(tiles["leads"]), len(tiles))
        return PairBatch(order, pairs, weigh(pairs["log_x"]), drawn, tiles, partitions, chains)

    return load
