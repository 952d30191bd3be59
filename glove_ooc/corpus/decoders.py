"""Threads that decode a file's blocks, so that the thread which reads it does little else."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop
from glove_ooc.storage.buffers import BLOCK_BYTES

Result = TypeVar("Result")

_MOST_THREADS = 8  # these decode more than one thread can read
_WAITING_BYTES = 2 * BLOCK_BYTES  # of blocks, for each thread
_THREAD_BYTES = 8 * _WAITING_BYTES  # with their results, which for JSON have offsets for several columns


@dataclass(frozen=True)
class Decoders:
    """How many threads decode. With none, the reading thread does it."""

    threads: int = 0
    stop: Stop = field(default_factory=Stop)

    @staticmethod
    def within(runtime: Runtime) -> "Decoders":
        threads = min(_MOST_THREADS, runtime.threads, Share.DECODERS.of(runtime.room) // _THREAD_BYTES)
        return Decoders(threads if runtime.threads > 1 else 0, runtime.stop)

    @property
    def nbytes(self) -> int:
        return self.threads * _THREAD_BYTES

    def map(
        self, function: Callable[[bytes], Result], blocks: Iterable[bytes]
    ) -> Iterator[tuple[bytes, Result]]:
        """Each block with its result, in order.

        Unlike `Runtime.map`, this counts the bytes on their way, since one record can make a block huge.
        The first block is decoded at once, so that a small file starts no thread.
        """
        blocks = iter(blocks)
        for block in itertools.islice(blocks, 1 if self.threads else None):
            yield block, function(block)
        pending, waiting = deque[tuple[bytes, Future[Result]]](), 0
        pool = ThreadPoolExecutor(max(1, self.threads))

        def take() -> tuple[bytes, Result]:
            nonlocal waiting
            with self.stop.sheltered():
                block, future = pending.popleft()
                waiting -= len(block)
                return block, future.result()

        try:
            for block in blocks:
                with self.stop.sheltered():
                    pending.append((block, pool.submit(function, block)))
                waiting += len(block)
                while waiting >= self.threads * _WAITING_BYTES:
                    yield take()
            while pending:
                yield take()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # the garbage collector may get here on any thread


NO_DECODERS = Decoders()
