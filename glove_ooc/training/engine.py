"""Keeping threads and disk busy together: kernels on some slots, a swap on another."""

import contextlib
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime import limits
from glove_ooc.training import kernels
from glove_ooc.training.batches import PairBatch
from glove_ooc.training.kernels import CLOCK_SPACING, FINISHED, UNCLAIMED
from glove_ooc.training.schedule import Visit
from glove_ooc.training.slots import Slots
from glove_ooc.training.store import Store
from glove_ooc.training.updates import Rule


class Running(NamedTuple):
    batch: PairBatch
    costs: Array  # for each tile: the sum of f * residual^2, and about what a model of zeros would have
    workers: list[Future[float]]  # each gives the time at which it ran out of tiles


class Engine:
    """Runs batches on threads, with no barrier between them: a tile waits only for its own two strata."""

    def __init__(self, store: Store, rule: Rule, threads: int, workers: Executor, swapper: Executor) -> None:
        self._store, self._rule, self._threads = store, rule, threads
        self._workers, self._swapper = workers, swapper
        self._run_tiles = kernels.tile_runner(store.plan.shape, rule)
        self._clocks = np.zeros(store.plan.first_strata[store.plan.resident] * CLOCK_SPACING, np.int64)
        self._dealt = self._clocks.copy()
        self._slots = Slots(store.plan)
        self._swaps: dict[int, Future[None]] = {}  # by partition, until someone has waited for it
        self._abandoned = False
        self.running: deque[Running] = deque()
        self.disk_wait = 0.0

    def enter(self, visit: Visit, following: Visit | None) -> None:
        """Have a visit's partitions in memory, and start fetching those of the next."""
        users = self._busy()
        for slot, partition in self._slots.fill(visit, following):
            self._swaps[partition] = self._swapper.submit(self._swap, slot, partition, users)
        with self.waiting_for_disk():
            for partition in visit.partitions & self._swaps.keys():
                self._swaps.pop(partition).result()

    def _swap(self, slot: int, partition: int, users: list[Future[float]]) -> None:
        wait(users)
        if not self._abandoned:
            self._store.swap(slot, partition)

    def _busy(self) -> list[Future[float]]:
        return [worker for running in self.running for worker in running.workers]

    @contextlib.contextmanager
    def waiting_for_disk(self) -> Iterator[None]:
        """Count the time in this block as waiting, from when the kernels ran dry."""
        started = time.monotonic()
        yield
        workers = self._busy()
        if all(worker.done() for worker in workers):
            self.disk_wait += time.monotonic() - max([started, *(worker.result() for worker in workers)])

    def start(self, batch: PairBatch) -> None:
        plan, tiles = self._store.plan, batch.tiles
        slots = self._slots.of(batch.partitions)
        tiles["base"] += self._store.offsets()[slots]
        tiles["clock"] = (plan.first_strata[slots] + tiles["clock"]) * CLOCK_SPACING
        kernels.deal_turns(tiles, self._dealt)
        self._store.changed.update(np.flatnonzero(np.bincount(slots.ravel())).tolist())
        costs, claims = np.zeros((len(tiles), 2)), np.zeros(CLOCK_SPACING, np.int64)
        arguments = (
            self._store.state,
            batch.pairs,
            batch.weights,
            batch.unseen,
            tiles,
            batch.chains,
            costs,
            self._rule,
            self._clocks,
            claims,
        )

        def work() -> float:
            claimed = UNCLAIMED
            while not self._abandoned and (claimed := self._run_tiles(*arguments, claimed)) != FINISHED:
                time.sleep(0)
            return time.monotonic()

        threads = min(self._threads, len(self._clocks) // CLOCK_SPACING, len(batch.chains) - 1)
        self.running.append(Running(batch, costs, [self._workers.submit(work) for _ in range(threads)]))

    def finish_oldest(self) -> Running:
        for worker in wait(self.running[0].workers, return_when="FIRST_EXCEPTION").done:
            worker.result()
        return self.running.popleft()

    def finish_swaps(self) -> None:
        while self._swaps:
            self._swaps.popitem()[1].result()

    def abandon(self) -> None:
        self._abandoned = True


@contextlib.contextmanager
def open_engine(store: Store, rule: Rule, threads: int) -> Iterator[Engine]:
    # A kernel spins while it waits for another thread, which had better be running.
    threads = min(threads, limits.cores())
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as swapper:
        engine = Engine(store, rule, threads, workers, swapper)
        try:
            yield engine
        finally:
            engine.abandon()
