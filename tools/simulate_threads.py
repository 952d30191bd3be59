"""Replay an epoch's real schedule on many simulated threads, with tile costs measured here on one.

The batches, the order of claims and all waits are the trainer's: for a tile's two strata, for the batch
before last, and for a slot to fall free between visits. Memory bandwidth is not modelled, and the disk and
the Python threads that load batches are taken to keep up.

Timing the tiles takes about an epoch on one thread, and the memory of the resident partitions.
"""

import argparse
import heapq
import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.counts.matrix import CountsFile
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.ramps import extended
from glove_ooc.model.shape import Shape
from glove_ooc.model.start import start_rows
from glove_ooc.runtime.budget import RESERVE
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TrainSettings
from glove_ooc.storage.direct import allocate
from glove_ooc.training import batches, kernels
from glove_ooc.training.batches import PairBatch
from glove_ooc.training.epochs import make_rule
from glove_ooc.training.layout import lay_out
from glove_ooc.training.plan import make_plan
from glove_ooc.training.schedule import Schedule
from glove_ooc.training.slots import Slots
from glove_ooc.units import GIB, parse_size

PAIRS_PER_TILE = 4  # what starting a tile costs, for --by-pairs


class Timed(NamedTuple):
    """A batch, as the replay needs it."""

    visit: int
    chains: list[int]
    strata: list[list[int]]  # of each tile, numbered through the slots as the engine's clocks are
    costs: list[float]


def by_pairs(batch: PairBatch, slots: np.ndarray) -> list[float]:
    return (batch.tiles["stop"] - batch.tiles["start"] + PAIRS_PER_TILE).tolist()


def stopwatch(manifest: Manifest, counts: CountsFile) -> Callable[[PairBatch, np.ndarray], list[float]]:
    """A function that runs a batch's tiles one by one in their slots, and gives the seconds of each."""
    plan = manifest.plan
    starts = np.cumsum([0, *(len(plan.partition(slot).ids) for slot in range(plan.resident))])
    state = np.asarray(allocate(int(starts[-1]) * plan.shape.word_bytes)).view(np.float32)
    start_rows(state.reshape(starts[-1], 2, -1), range(starts[-1]), manifest.settings)
    run, rule = kernels.tile_runner(plan.shape), make_rule(manifest, counts)
    one, costs, empty = np.array([0, 1]), np.zeros((1, 2)), np.zeros(1, kernels.TILE)

    def seconds(batch: PairBatch, tiles: np.ndarray) -> float:
        clocks, claims = np.zeros((2, 1), np.int64)
        batch_data = batch.pairs, batch.weights, batch.unseen
        started = time.thread_time()
        run(state, *batch_data, tiles, one, costs, rule, clocks, claims, kernels.UNCLAIMED)
        return time.thread_time() - started

    def time_tiles(batch: PairBatch, slots: np.ndarray) -> list[float]:
        tiles = batch.tiles
        tiles["base"] += (starts[slots] * 2 * plan.shape.width).astype(np.uint64)
        tiles["clock"] = tiles["turn"] = 0
        call = min(seconds(batch, empty) for _ in range(20))
        return [max(0, seconds(batch, tiles[k : k + 1]) - call) for k in range(len(tiles))]

    return time_tiles


def timed_batches(manifest: Manifest, loaded: Iterable[PairBatch], price: Callable) -> Iterator[Timed]:
    plan, slots, visits = manifest.plan, Slots(manifest.plan), list(Schedule.of(manifest).visits())
    for visit, own in itertools.groupby(loaded, lambda batch: batch.order.visit):
        list(slots.fill(*[*visits[visit : visit + 2], None][:2]))
        for batch in own:
            places = slots.of(batch.partitions)
            strata = plan.first_strata[places] + batch.tiles["clock"]
            yield Timed(visit, batch.chains.tolist(), strata.tolist(), price(batch, places))


def replay(timed: Iterable[Timed], threads: int) -> tuple[float, float]:
    """The share of the threads' time that goes to tiles, and the most that the head's strata would allow."""
    idle_at, free_at, load = [0.0] * threads, defaultdict(float), defaultdict(float)
    ends, work, visit, swapped_at = [0.0] * batches.RUNNING, 0.0, None, 0.0
    for batch in timed:
        opens, end = ends[-batches.RUNNING], ends[-1]
        if batch.visit != visit:  # its visitor came once the batches before the last visit had ended
            visit, opens, swapped_at = batch.visit, max(opens, swapped_at), end
        for start, stop in itertools.pairwise(batch.chains):
            now = max(heapq.heappop(idle_at), opens)
            for (a, b), cost in zip(batch.strata[start:stop], batch.costs[start:stop], strict=True):
                now = free_at[a] = free_at[b] = max(now, free_at[a], free_at[b]) + cost
                work += cost
                load[0] += cost * (0 in (a, b))
            heapq.heappush(idle_at, now)
            end = max(end, now)
        ends.append(end)
    return work / (threads * ends[-1]), min(1, work / (threads * load[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path)
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--precision", default="single")
    parser.add_argument("--epochs", type=int, default=TrainSettings().epochs, help="the first is replayed")
    parser.add_argument("--memory", default="64G", help="of the simulated machine")
    parser.add_argument("--threads", type=int, default=64)
    parser.add_argument("--by-pairs", action="store_true", help="time nothing: a tile costs its pairs")
    given = parser.parse_args()
    runtime = Runtime(parse_size(given.memory, "--memory") - RESERVE, given.threads)
    counts = CountsFile(given.counts)
    settings = TrainSettings(dim=given.dim, precision=given.precision, epochs=given.epochs)
    plan = make_plan(counts.words, counts.stored, Shape.of(settings), runtime.room)
    print(
        f"{len(plan.tail)} partitions of {plan.strata} strata, and a head of {plan.head:,} words in"
        f" {plan.head_strata}; {plan.resident} resident"
    )
    ramps = extended((), settings.epochs)
    manifest = Manifest(settings.recipe(), {}, "", counts.pairs, plan, plan.schedule, ramps)
    with tempfile.TemporaryDirectory() as folder:
        layout = lay_out(counts, plan, Path(folder), Runtime(GIB, 2))
        orders = batches.orders(layout, manifest, batches.sizes(manifest, runtime)[1])
        loaded = map(batches.loader(layout, manifest, 1.0, runtime.threads), orders)
        price = by_pairs if given.by_pairs else stopwatch(manifest, counts)
        use, most = replay(timed_batches(manifest, loaded, price), given.threads)
    print(f"simulated use of {given.threads} threads: {use:.1%}; the top word's stratum allows {most:.1%}")


if __name__ == "__main__":
    main()
