"""Running epochs, and deciding when to checkpoint or stop."""

import itertools
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from glove_ooc.counts.file import CountsFile
from glove_ooc.model.manifest import INITIAL_VECTORS, MANIFEST_NAME, Epoch, Manifest, Position
from glove_ooc.model.partitioning import LAYOUT_BYTES_PER_PAIR
from glove_ooc.native.clock import WORK_CLOCK
from glove_ooc.runtime.execution import Runtime, in_order
from glove_ooc.runtime.stop import Stop
from glove_ooc.storage import direct
from glove_ooc.training import batches
from glove_ooc.training.checkpoints import CheckpointClock
from glove_ooc.training.engine import Engine, open_engine
from glove_ooc.training.layout import Layout
from glove_ooc.training.schedule import Schedule
from glove_ooc.training.store import Store, diverged, open_store
from glove_ooc.training.updates import Rule
from glove_ooc.training.watch import Watch
from glove_ooc.units import MIB, show_size

_EXPLOSION = 100
_SMALL_STATE = 128 * MIB


def make_rule(manifest: Manifest, counts: CountsFile) -> Rule:
    settings = manifest.settings
    return Rule(
        rate=np.float32(settings.rate),
        growth=np.float32(1 / settings.dim),
        bias=np.float32(not settings.no_bias),
        symmetric=counts.header.symmetric,
        # An update with an unseen pair is so long that one stage fetches a small state in time.
        fetches_far=manifest.plan.state_bytes > _SMALL_STATE or not settings.unseen_weight,
    )


def run_epochs(
    folder: Path,
    manifest: Manifest,
    counts: CountsFile,
    layout: Layout,
    watch: Watch,
    runtime: Runtime,
) -> Manifest:
    """Train from the checkpoint `manifest` to the end, or to a stop."""
    plan, rule = manifest.plan, make_rule(manifest, counts)
    mapped = watch.state_io == "mapped" or not direct.is_possible(folder / MANIFEST_NAME)
    with (
        open_store(folder, manifest, runtime.threads, mapped) as store,
        open_engine(store, rule, runtime.threads) as engine,
    ):
        clock = CheckpointClock(folder, watch.checkpoint_every, plan.resident_bytes)
        epochs = _Epochs(manifest, counts, layout, store, engine, clock, runtime)
        done = len(manifest.history) * counts.pairs + manifest.position.so_far.updates
        with runtime.report.progress("training", manifest.epochs * counts.pairs, "updates", done) as advance:
            while not epochs.manifest.finished:
                epochs.run_epoch(advance)
                epochs.show(watch)
        epochs.checkpoint()
    return epochs.manifest


class _Epochs:
    """Feeds the engine with batches, and keeps the manifest in step with what has finished."""

    def __init__(
        self,
        manifest: Manifest,
        counts: CountsFile,
        layout: Layout,
        store: Store,
        engine: Engine,
        clock: CheckpointClock,
        runtime: Runtime,
    ) -> None:
        self.manifest = manifest  # how far the kernels have come; on disk only after a checkpoint
        self.counts, self.layout, self.store, self.engine = counts, layout, store, engine
        self.unit = counts.median()[0] if manifest.settings.relative else 1.0
        self.clock, self.runtime = clock, runtime
        self._noted = WORK_CLOCK.seconds()

    def run_epoch(self, advance: Callable[[int], object]) -> None:
        engine, start = self.engine, self.manifest
        visits = itertools.islice(Schedule.of(start).visits(), start.position.visit, None)
        upcoming = next(visits, None)
        loaders, size = batches.sizes(start, self.runtime)
        orders, current = batches.orders(self.layout, start, size), None
        with ThreadPoolExecutor(loaders) as pool:
            loaded = in_order(
                pool,
                batches.loader(self.layout, start, self.unit, self.runtime.threads),
                orders,
                loaders + 1,
                Stop(),
            )
            while True:
                with engine.waiting_for_disk():
                    batch = next(loaded, None)
                if batch is None:
                    break
                if upcoming and batch.order.visit != current:
                    current, visit, upcoming = batch.order.visit, upcoming, next(visits, None)
                    engine.enter(visit, upcoming)
                engine.start(batch)
                stopping = self.runtime.stop.due(self.clock.margin)
                pausing = stopping or self.clock.due()
                self._collect(0 if pausing else batches.RUNNING - 1, advance)
                if pausing:
                    self.checkpoint()
                if stopping:
                    raise self.runtime.stop.error()
                self.runtime.stop.progressed = True  # stopping will store it
        self._collect(0, advance)
        self._end_epoch()

    def _collect(self, leave: int, advance: Callable[[int], object]) -> None:
        """Wait for all but the last `leave` batches, and move the position on."""
        while len(self.engine.running) > leave:
            batch, costs, _ = self.engine.finish_oldest()
            cost, idle_cost = costs.sum(axis=0).tolist()
            if not (math.isfinite(cost) and cost <= self._cost_limit(idle_cost, batch.order.worth)):
                raise diverged(f"the cost reached {cost / 4 / batch.order.worth:.3g}", self.manifest)
            so_far, now = self.manifest.position.so_far, WORK_CLOCK.seconds()
            updates = batch.order.worth * self.counts.pairs // self.counts.stored  # exact at the end
            so_far = Epoch(
                cost=so_far.cost + cost / 2 / self.counts.pairs,
                seconds=so_far.seconds + now - self._noted,
                updates=so_far.updates + updates,
                bytes_moved=so_far.bytes_moved
                + (0 if self.layout.nbytes else LAYOUT_BYTES_PER_PAIR * batch.order.size)
                + self.store.take_bytes_moved(),
                disk_wait=so_far.disk_wait + self.engine.disk_wait,
            )
            self._noted, self.engine.disk_wait = now, 0.0
            self.manifest = replace(
                self.manifest, position=Position(batch.order.visit, batch.order.done, so_far)
            )
            advance(updates)

    def _cost_limit(self, idle_cost: float, pairs: int) -> float:
        """Return the cost that means divergence: far above that of zeros, or a warm start's first epoch."""
        if not self.manifest.recipe[INITIAL_VECTORS]:
            return _EXPLOSION * idle_cost
        first = self.manifest.history[0].cost if self.manifest.history else math.inf
        return _EXPLOSION * max(idle_cost, 4 * pairs * first)

    def _end_epoch(self) -> None:
        epoch = self.manifest.position.so_far
        # The last digits of a sum depend on where batches were cut.
        epoch = replace(epoch, cost=float(f"{epoch.cost:.8g}"), updates=self.counts.pairs)
        self.manifest = replace(self.manifest, history=(*self.manifest.history, epoch), position=Position())
        self.runtime.report.say(
            f"epoch {len(self.manifest.history)}/{self.manifest.epochs}: cost {epoch.cost:.5g},"
            f" {epoch.seconds:.1f} s, {epoch.updates / max(epoch.seconds, 1e-6) / 1e6:.1f}M updates/s,"
            f" moved {show_size(epoch.bytes_moved)}, waited {epoch.disk_wait:.1f} s for disk"
        )

    def show(self, watch: Watch) -> None:
        """Score the epoch that has just ended, and tell the caller. If either raises, the epoch is stored."""
        *earlier, epoch = self.manifest.history
        if watch.test_sets:
            self.engine.finish_swaps()
        try:
            if watch.test_sets:
                with self.store.as_model(self.manifest) as model:
                    scores = watch.score(model, self.runtime.less(self.manifest.plan.resident_bytes))
                epoch = replace(epoch, scores=scores)
                self.manifest = replace(self.manifest, history=(*earlier, epoch))
            if watch.on_epoch:
                watch.on_epoch({"epoch": len(earlier) + 1, **epoch.as_json()})
        except BaseException:
            self.checkpoint()
            raise
        if watch.test_sets or watch.on_epoch:
            self._noted = WORK_CLOCK.seconds()  # their time is not the next epoch's

    def checkpoint(self) -> None:
        started = time.monotonic()
        self.engine.finish_swaps()
        self.manifest = self.store.checkpoint(self.manifest)
        self.clock.written(started)
        self.runtime.report.say(f"checkpoint written in {time.monotonic() - started:.2f} s")
