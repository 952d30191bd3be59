"""Pools of threads, which one step of a command leaves to the next. Starting 64 threads takes 25 ms."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from glove_ooc.runtime.limits import address_limit

_KEPT = 2  # a step may have a pool that computes beside one that reads


class _Pool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._started = 0

    def start(self, threads: int) -> None:
        """Start threads before their work, since a start waits for the GIL that busy threads hold."""
        if threads <= self._started:
            return
        all_started = threading.Event()
        try:
            for _ in range(threads):
                self.submit(all_started.wait)
        finally:
            all_started.set()
        self._started = threads


class Pools:
    """The pools of one command."""

    def __init__(self) -> None:
        self._idle: list[_Pool] = []
        self._kept_size = 0

    @contextlib.contextmanager
    def keeping(self, threads: int) -> Iterator[None]:
        """Within this block, keep idle pools of so many threads, unless `ulimit -v` counts their stacks."""
        self._kept_size = threads if address_limit() is None else 0
        try:
            yield
        finally:
            self._kept_size = 0
            while self._idle:
                self._idle.pop().shutdown()

    @contextlib.contextmanager
    def lent(self, threads: int) -> Iterator[_Pool]:
        """Yield a pool. All its work must be finished when the block ends without an error."""
        pool, borrower = self._take(threads), threading.get_ident()
        try:
            yield pool
        except BaseException:
            # The garbage collector may end this on any thread, under a lock that joining a thread needs.
            pool.shutdown(wait=threading.get_ident() == borrower)
            raise
        if threads == self._kept_size and len(self._idle) < _KEPT:
            self._idle.append(pool)
        else:
            pool.shutdown()

    def _take(self, threads: int) -> _Pool:
        with contextlib.suppress(IndexError):
            if threads == self._kept_size:
                return self._idle.pop()
        return _Pool(threads)
