"""Replay an epoch's real schedule on many simulated threads, with tile costs measured here on one.

It shows what the schedule allows. It does not model memory bandwidth, and takes the disk to keep up.
"""

import argparse
import heapq
import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from glove_ooc.counts.matrix import CountsFile
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.ramps import extended
from glove_ooc.model.shape import Shape
from glove_ooc.model.start import start_rows
from glove_ooc.runtime.budget import RESERVE
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TrainSettings
from glove_ooc.training import batches, kernels
from glove_ooc.training.epochs import make_rule
from glove_ooc.training.layout import lay_out
from glove_ooc.training.plan import make_plan
from glove_ooc.units import GIB, parse_size


def timed_batches(counts: CountsFile, dim: int, runtime: Runtime, folder: Path) -> Iterator[tuple]:
    """Each batch's chains, and for each of its tiles the two strata and the seconds it took."""
    settings = TrainSettings(dim=dim)
    plan = make_plan(counts.words, counts.stored, Shape.of(settings), runtime.room)
    print(f"{plan.partitions} partitions of {plan.strata} strata, {plan.resident} resident")
    manifest = Manifest(settings.recipe(), {}, "", counts.pairs, plan, extended((), 1))
    layout = lay_out(counts, plan, folder, Runtime(4 * GIB, 2))
    rows = np.empty((plan.partitions * plan.partition_words, 2, plan.shape.width), np.float32)
    start_rows(rows, 0, 1, settings)
    run, rule, state = kernels.tile_runner(plan.shape), make_rule(manifest, counts), rows.ravel()
    one, costs = np.array([0, 1]), np.zeros((1, 2))

    empty = np.zeros(1, kernels.TILE)

    def seconds(batch: batches.PairBatch, tiles: np.ndarray) -> float:
        clocks, claims = np.zeros((2, 1), np.int64)
        started = time.thread_time()
        run(
            state,
            batch.pairs,
            batch.weights,
            None,
            tiles,
            one,
            costs,
            rule,
            clocks,
            claims,
            kernels.UNCLAIMED,
        )
        return time.thread_time() - started

    orders = batches.orders(layout, manifest, batches.sizes(manifest, runtime)[1])
    for batch in map(batches.loader(layout, manifest, 1.0, runtime.threads), orders):
        tiles = batch.tiles
        strata = (batch.partitions * plan.strata + tiles["clock"]).tolist()
        tiles["base"] += (batch.partitions * rows[: plan.partition_words].size).astype(np.uint64)
        tiles["clock"] = tiles["turn"] = 0
        call = min(seconds(batch, empty) for _ in range(20))
        taken = [max(0, seconds(batch, tiles[k : k + 1]) - call) for k in range(len(tiles))]
        yield batch.chains.tolist(), list(zip(strata, taken, strict=True))


def replay(timed: Iterator[tuple], threads: int) -> float:
    """The share of the threads' time that goes to tiles, by the rules of `Engine` and `run_tiles`."""
    idle_at, free_at, ends, work = [0.0] * threads, defaultdict(float), [0.0] * batches.RUNNING, 0.0
    for chains, tiles in timed:
        opens, end = ends[-batches.RUNNING], ends[-1]
        for start, stop in itertools.pairwise(chains):
            now = max(heapq.heappop(idle_at), opens)
            for (a, b), seconds in tiles[start:stop]:
                now = free_at[a] = free_at[b] = max(now, free_at[a], free_at[b]) + seconds
                work += seconds
            heapq.heappush(idle_at, now)
            end = max(end, now)
        ends.append(end)
    return work / (threads * ends[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path)
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument(
        "--memory", default="64G", help="of the simulated machine; this one holds all the state"
    )
    parser.add_argument("--threads", type=int, default=64)
    given = parser.parse_args()
    runtime = Runtime(parse_size(given.memory, "--memory") - RESERVE, given.threads)
    with tempfile.TemporaryDirectory() as folder:
        use = replay(timed_batches(CountsFile(given.counts), given.dim, runtime, Path(folder)), given.threads)
    print(f"simulated use of {given.threads} threads: {use:.1%}")


if __name__ == "__main__":
    main()
