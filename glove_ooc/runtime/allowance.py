"""Turning `--memory` and `--threads`, or their absence, into what a command uses on this machine."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from glove_ooc.runtime import limits
from glove_ooc.runtime.allocator import HEAP_BYTES, limit_kept_memory
from glove_ooc.runtime.budget import RESERVE, SMALLEST_ROOM, THREAD_ROOM
from glove_ooc.runtime.progress import Reporter
from glove_ooc.units import MIB, show_size

_DEFAULT_SHARE = 0.75  # of the memory limit
_COMPILER_BYTES = 128 * MIB
# Under `ulimit -v`, stacks count although they are hardly touched.
_SMALL_STACK = 2 * MIB
_WAITING_THREADS = 24  # those that only move bytes to and from the disk
_STACKS_PER_THREAD = 2  # a stage may have a pool that computes beside one that reads


@dataclass(frozen=True)
class Allowance:
    """The memory and threads of one command."""

    budget: int
    threads: int
    spare: int  # bytes beyond the budget that the allocator may keep: none if a budget was asked for

    @staticmethod
    def settle(memory: int | None, threads: int | None, report: Reporter) -> "Allowance":
        smallest, addresses = RESERVE + SMALLEST_ROOM, limits.address_limit()
        limit = limits.memory_limit()
        threads = threads or limits.cpu_limit()
        if addresses is not None:
            addresses -= _WAITING_THREADS * _SMALL_STACK
            limit = min(limit, max(smallest, addresses))
        budget = min(limit, max(smallest, int(_DEFAULT_SHARE * limit))) if memory is None else memory
        spare = limit - budget if memory is None else 0
        if addresses is not None:
            if budget > (most := max(smallest, addresses * 7 // 8)):
                report.warn(f"ulimit -v leaves {show_size(most)}, which takes the place of --memory")
                budget = most
            threads, spare = min(threads, (addresses - budget) // (_STACKS_PER_THREAD * _SMALL_STACK)), 0
        return Allowance(
            budget, max(1, min(threads, max(budget - RESERVE, SMALLEST_ROOM) // THREAD_ROOM)), spare
        )

    def tune_allocator(self, compiling: bool = False) -> None:
        """Change the process's allocator, unless there is memory to spare for a heap on every thread."""
        if self.spare < (self.threads + 2) * HEAP_BYTES:
            limit_kept_memory(self.budget - RESERVE - _COMPILER_BYTES * compiling)


@contextlib.contextmanager
def fitting_stacks() -> Iterator[None]:
    """Give new threads small stacks, if addresses are limited."""
    if limits.address_limit() is None:
        yield
        return
    earlier = threading.stack_size(_SMALL_STACK)
    try:
        yield
    finally:
        threading.stack_size(earlier)
