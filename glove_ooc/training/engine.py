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
from glove_ooc.training.store import Store
from glove_ooc.training.updates import Rule


class Running(NamedTuple):
    batch: PairBatch
    costs: Array  # for each tile: the sum of f * residual^2, and about what a model of zeros would have
    workers: list[Future[None]]


class Engine:
    """Runs batches on threads, with no barrier between them: a tile waits only for its own two strata."""

    def __init__(self, store: Store, rule: Rule, threads: int, workers: Executor, swapper: Executor) -> None:
        self._store, self._rule, self._threads = store, rule, threads
        self._workers, self._swapper = workers, swapper
        self._run_tiles = kernels.tile_runner(store.plan.shape)
        self._clocks = np.zeros(store.plan.resident * store.plan.strata * CLOCK_SPACING, np.int64)
        self._dealt = self._clocks.copy()
        self._slots: dict[int, int] = {}  # by partition, the longest unused first
        self._swaps: dict[int, Future[None]] = {}  # by partition, until someone has waited for it
        self._abandoned = False
        self.running: deque[Running] = deque()
        self.disk_wait = 0.0

    def enter(self, visit: Visit, following: Visit | None) -> None:
        """Have a visit's partitions in memory, and start fetching those of the next."""
        for partition in visit.partitions:
            self._fetch(partition, visit.partitions)
        if following:
            self._fetch(following.visitor, visit.partitions | following.partitions)
        arriving = [self._swaps.pop(partition) for partition in visit.partitions & self._swaps.keys()]
        if not all(swap.done() for swap in arriving):
            wait([worker for running in self.running for worker in running.workers])
        with self.waiting_for_disk():
            for swap in arriving:
                swap.result()

    def _fetch(self, partition: int, keep: set[int]) -> None:
        if partition in self._slots:
            self._slots[partition] = self._slots.pop(partition)
            return
        slot = len(self._slots)
        if slot == self._store.plan.resident:
            slot = self._slots.pop(next(other for other in self._slots if other not in keep))
        self._slots[partition] = slot
        users = [worker for running in self.running for worker in running.workers]

        def swap() -> None:
            wait(users)
            if not self._abandoned:
                self._store.swap(slot, partition)

        self._swaps[partition] = self._swapper.submit(swap)

    @contextlib.contextmanager
    def waiting_for_disk(self) -> Iterator[None]:
        """Count the time in this block as waiting if the kernels had run dry by its end."""
        started = time.monotonic()
        yield
        if all(worker.done() for running in self.running for worker in running.workers):
            self.disk_wait += time.monotonic() - started

    def start(self, batch: PairBatch) -> None:
        plan, tiles = self._store.plan, batch.tiles
        slot_of = np.zeros(plan.partitions, np.int64)
        slot_of[list(self._slots)] = list(self._slots.values())
        slots = slot_of[batch.partitions]
        tiles["base"] += self._store.offsets()[slots]
        tiles["clock"] = (slots * plan.strata + tiles["clock"]) * CLOCK_SPACING
        kernels.deal_turns(tiles, self._dealt)
        self._store.changed.update(self._slots[p] for part in batch.order.parts for p in part.sweep[:2])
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

        def work() -> None:
            claimed = UNCLAIMED
            while not self._abandoned and (claimed := self._run_tiles(*arguments, claimed)) != FINISHED:
                time.sleep(0)

        threads = min(self._threads, plan.resident * plan.strata, len(tiles))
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
