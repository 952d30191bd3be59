"""What one command may use: memory, threads and time."""

import functools
import operator
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from glove_ooc.errors import InputError, ResourceError
from glove_ooc.runtime.budget import RESERVE, Share
from glove_ooc.runtime.pools import Pools
from glove_ooc.runtime.progress import Reporter
from glove_ooc.runtime.stop import Stop
from glove_ooc.units import MIB, ceil_div, show_size

Item = TypeVar("Item")
Result = TypeVar("Result")


class Cluster(Protocol):
    """Other machines that see the same files."""

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], stop: Stop, ahead: int
    ) -> Iterator[Result]:
        """Results in order, with at most `ahead` items on their way."""

    @property
    def workers(self) -> int: ...


@dataclass(frozen=True)
class Runtime:
    room: int  # bytes for a stage's own arrays: the budget less RESERVE
    threads: int
    report: Reporter = field(default_factory=lambda: Reporter(quiet=True))
    stop: Stop = field(default_factory=Stop)
    cluster: Cluster | None = None
    aside: int = RESERVE  # the rest of the budget, which a refusal must add to the room that it asks for
    pools: Pools = field(default_factory=Pools)

    def require(self, room: int, purpose: str) -> None:
        """Refuse work that needs more room than there is."""
        if room > self.room:
            raise ResourceError(
                f"{purpose} needs --memory {ceil_div(self.aside + room, MIB)}M or more,"
                f" and the budget is {show_size(self.aside + self.room)}"
            )

    def less(self, held: int) -> "Runtime":
        """The runtime for work done while the caller holds `held` bytes."""
        held = min(held, self.room)
        return replace(self, room=self.room - held, aside=self.aside + held)

    def within(self, share: Share) -> "Runtime":
        """The runtime for work that has only this share of the room."""
        return replace(self, room=share.of(self.room))

    def beside(self, share: Share) -> "Runtime":
        """The runtime for work that has all the room but this share."""
        return self.less(share.of(self.room))

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        bytes_each: int | Callable[[Item], int] = 0,
    ) -> Generator[Result]:
        """Yield results in order, computed on threads. A stop that is due raises `Stopped` between two.

        `bytes_each` is the most that one item takes, from being drawn until its result is dropped, or a
        function that says so for each. Only as many are alive at once as fit in the room.
        """
        size = bytes_each if callable(bytes_each) else None
        share = (lambda item: size(item) / max(self.room, 1)) if size else None
        fitting = sys.maxsize if callable(bytes_each) else self.room // max(bytes_each, 1) - 1
        ahead = max(1, min(8 * self.threads, fitting))
        threads = min(self.threads, ahead)
        with self.pools.lent(threads) as pool:
            with self.stop.sheltered():
                pool.start(min(threads, operator.length_hint(items, threads)))
            yield from in_order(pool, function, items, ahead, self.stop, share)

    def each(
        self,
        function: Callable[[Item], object],
        items: Iterable[Item],
        bytes_each: int | Callable[[Item], int] = 0,
    ) -> None:
        """`map`, for a function that works in place."""
        deque(self.map(function, items, bytes_each), maxlen=0)

    def run_jobs(self, jobs: Iterable[Callable[["Runtime"], Result]]) -> Iterator[Result]:
        """Run jobs that each turn files into a file and may use the whole budget.

        Here they run one after another. On a cluster they run side by side, and any may run twice.
        """
        if self.cluster:
            remote = functools.partial(_run_job, Runtime(self.room, self.threads))
            results = self.cluster.map(remote, jobs, self.stop, sys.maxsize)
        else:
            results = (job(self) for job in jobs)
        for result in results:
            self.stop.progressed = True
            yield result


def _run_job(runtime: Runtime, job: Callable[[Runtime], Result]) -> Result:
    return job(runtime)


def in_order(
    executor: Executor,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int,
    stop: Stop,
    share: Callable[[Item], float] | None = None,
) -> Generator[Result]:
    """Like `executor.map`, but draws at most `ahead` items beyond the results taken, and heeds `stop`.

    If items each take a `share` of the room, one is drawn only while two more like the last would fit.
    """
    pending: deque[Future[Result]] = deque()
    shares: deque[float] = deque()

    def take() -> Result:
        with stop.sheltered():
            while not (pending[0].done() or wait([pending[0]], timeout=0.1).done):
                stop.check()
            shares.popleft()
            return pending.popleft().result()

    def rest() -> Iterator[Result]:
        while pending:
            stop.check()
            yield take()

    drawn = iter(items)
    try:
        while True:
            try:
                item = next(drawn)
            except StopIteration:
                break
            except InputError:
                yield from rest()  # so that the work on all that came before the bad input is stored
                raise
            stop.check()
            shares.append(share(item) if share else 0)
            with stop.sheltered():
                pending.append(executor.submit(function, item))
            del item
            while len(pending) >= ahead or (share and shares and sum(shares) + 2 * shares[-1] > 1):
                yield take()
        yield from rest()
    finally:
        for future in pending:
            future.cancel()
