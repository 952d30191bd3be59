"""Opening a corpus's sources in turn, while threads decompress the next ones into memory."""

import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from glove_ooc.system.runtime import Runtime, Stop, in_order
from glove_ooc.system.units import MIB
from glove_ooc.text import decoding
from glove_ooc.text.sources import File, Lines, Source

_ARCHIVES = (".gz", ".bz2", ".xz", ".zst")
_WINDOW_BYTES = 128 * MIB  # the most that a decompressor takes without being asked to
_LEAST_TEXT, _MOST_TEXT = 32 * MIB, 1024 * MIB


@dataclass(frozen=True)
class Ahead:
    """How many sources are open beside the current one, and the most text that each holds."""

    sources: int = 0
    text_bytes: int = 0

    @staticmethod
    def within(runtime: Runtime, sources: Sequence[Source]) -> "Ahead":
        """In half the room. Only for files: a thread that waits for a pipe could not be stopped."""
        archives = sum(source.name.lower().endswith(_ARCHIVES) for source in sources)
        at_once = min(archives, runtime.threads + 1, runtime.room // 2 // (_WINDOW_BYTES + _LEAST_TEXT))
        if at_once < 2 or runtime.threads < 2 or not all(isinstance(source, File) for source in sources):
            return Ahead()
        return Ahead(at_once - 1, min(_MOST_TEXT, runtime.room // 2 // at_once - _WINDOW_BYTES))

    @property
    def nbytes(self) -> int:
        return self.sources and (self.sources + 1) * (_WINDOW_BYTES + self.text_bytes)


class Opened:
    """A source's stored bytes, and their blocks once decompressed."""

    def __init__(self, source: Source) -> None:
        with contextlib.ExitStack() as stack:
            self.raw = file = stack.enter_context(source.open())
            if isinstance(source, Lines):
                self.blocks = decoding.blocks_of(file)
            else:
                file = stack.enter_context(decoding.decompressing(self.raw, source.name))
                self.blocks = decoding.checked_blocks(file, self.raw, source.name)
            self.compressed = file is not self.raw
            self.close = stack.pop_all().close

    def read_ahead(self, size: int, enough: threading.Event) -> None:
        early = deque[bytes]()
        while size > 0 and not enough.is_set() and (block := next(self.blocks, None)) is not None:
            early.append(block)
            size -= len(block)
        self.blocks = itertools.chain((early.popleft() for _ in range(len(early))), self.blocks)


def open_in_turn(sources: Sequence[Source], ahead: Ahead) -> Generator[Opened]:
    """Each is closed when the next is taken."""
    waiting, enough = set[Opened](), threading.Event()

    def open_(source: Source) -> Opened:
        waiting.add(opened := Opened(source))
        if opened.compressed:
            opened.read_ahead(ahead.text_bytes, enough)
        return opened

    pool = ThreadPoolExecutor(max(1, ahead.sources))
    turns: Iterator[Opened] = (
        in_order(pool, open_, sources, ahead.sources + 1, Stop()) if ahead.sources else map(open_, sources)
    )
    try:
        for opened in turns:
            yield opened
            waiting.remove(opened)
            opened.close()
    finally:
        enough.set()
        pool.shutdown(cancel_futures=True)
        for opened in waiting:
            opened.close()
