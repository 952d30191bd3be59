"""Replay an epoch's real schedule on many simulated threads, with tile costs measured here on one.

The batches, the order of claims and all waits are the trainer's: for a tile's two strata, for the batch
before last, and for a slot to fall free between visits. Memory bandwidth is not modelled, and the disk and
the Python threads that load batches are taken to keep up.

Timing the tiles takes the memory of the resident partitions, and an epoch on one thread for each repeat. A
tile counts with its shortest time, since one interruption of this thread would hold up all simulated ones.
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

from glove_ooc.counts.file import CountsFile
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
    chains: np.ndarray
    strata: np.ndarray  # of each tile, numbered through the slots as the engine's clocks are
    costs: np.ndarray


def by_pairs(batch: PairBatch, slots: np.ndarray) -> np.ndarray:
    return batch.tiles["stop"] - batch.tiles["start"] + PAIRS_PER_TILE


def stopwatch(manifest: Manifest, counts: CountsFile) -> Callable[[PairBatch, np.ndarray], np.ndarray]:
    """A function that runs a batch's tiles one by one in their slots, and gives the seconds of each."""
    plan = manifest.plan
    starts = np.cumsum([0, *(len(plan.partition(slot).ids) for slot in range(plan.resident))])
    state = np.asarray(allocate(int(starts[-1]) * plan.shape.word_bytes)).view(np.float32)
    start_rows(state.reshape(starts[-1], 2, -1), range(starts[-1]), manifest.settings)
    rule = make_rule(manifest, counts)
    run = kernels.tile_runner(plan.shape, rule)
    one, costs, empty = np.array([0, 1]), np.zeros((1, 2)), np.zeros(1, kernels.TILE)

    def seconds(batch: PairBatch, tiles: np.ndarray) -> float:
        clocks, claims = np.zeros((2, 1), np.int64)
        batch_data = batch.pairs, batch.weights, batch.unseen
        started = time.thread_time()
        run(state, *batch_data, tiles, one, costs, rule, clocks, claims, kernels.UNCLAIMED)
        return time.thread_time() - started

    def time_tiles(batch: PairBatch, slots: np.ndarray) -> np.ndarray:
        tiles = batch.tiles
        tiles["base"] += (starts[slots] * 2 * plan.shape.width).astype(np.uint64)
        tiles["clock"] = tiles["turn"] = 0
        call = min(seconds(batch, empty) for _ in range(20))
        return np.array([max(0, seconds(batch, tiles[k : k + 1]) - call) for k in range(len(tiles))])

    return time_tiles


def timed_batches(manifest: Manifest, loaded: Iterable[PairBatch], price: Callable) -> Iterator[Timed]:
    plan, slots, visits = manifest.plan, Slots(manifest.plan), [*Schedule.of(manifest).visits(), None]
    for visit, own in itertools.groupby(loaded, lambda batch: batch.order.visit):
        list(slots.fill(visits[visit], visits[visit + 1]))
        for batch in own:
            places = slots.of(batch.partitions)
            strata = plan.first_strata[places] + batch.tiles["clock"]
            yield Timed(visit, batch.chains, strata, price(batch, places))


def replay(timed: Iterable[Timed], threads: int) -> tuple[float, float]:
    """The share of the threads' time that goes to tiles, and the most that the top word's stratum allows."""
    idle_at, free_at, top_work = [0.0] * threads, defaultdict(float), 0.0
    ends, work, visit, swapped_at = [0.0] * batches.RUNNING, 0.0, None, 0.0
    for batch in timed:
        opens, end = ends[-batches.RUNNING], ends[-1]
        if batch.visit != visit:  # its visitor came once the batches before the last visit had ended
            visit, opens, swapped_at = batch.visit, max(opens, swapped_at), end
        tiles = list(zip(batch.strata.tolist(), batch.costs.tolist(), strict=True))
        for start, stop in itertools.pairwise(batch.chains.tolist()):
            now = max(heapq.heappop(idle_at), opens)
            for (a, b), cost in tiles[start:stop]:
                now = free_at[a] = free_at[b] = max(now, free_at[a], free_at[b]) + cost
                work += cost
                top_work += cost * (0 in (a, b))
            heapq.heappush(idle_at, now)
            end = max(end, now)
        ends.append(end)
    return work / (threads * ends[-1]), min(1, work / (threads * top_work))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path)
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--precision", default="single")
    parser.add_argument("--epochs", type=int, default=TrainSettings().epochs, help="the first is replayed")
    parser.add_argument("--memory", default="64G", help="of the simulated machine")
    parser.add_argument("--threads", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=3, help="how often each tile is timed")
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
        size, load = (
            batches.sizes(manifest, runtime)[1],
            batches.loader(layout, manifest, 1.0, runtime.threads),
        )
        price = by_pairs if given.by_pairs else stopwatch(manifest, counts)

        def epoch() -> Iterator[Timed]:
            return timed_batches(manifest, map(load, batches.orders(layout, manifest, size)), price)

        timed = list(epoch())
        for _ in range(0 if given.by_pairs else given.repeats - 1):
            for kept, again in zip(timed, epoch(), strict=True):
                np.minimum(kept.costs, again.costs, out=kept.costs)
    use, most = replay(timed, given.threads)
    print(f"simulated use of {given.threads} threads: {use:.1%}; the top word's stratum allows {most:.1%}")


if __name__ == "__main__":
    main()
