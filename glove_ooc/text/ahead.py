"""Opening a corpus's sources in turn, while threads decompress the next ones into memory."""

import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop
from glove_ooc.storage.inputs import ARCHIVE_SUFFIXES
from glove_ooc.text import decoding
from glove_ooc.text.sources import File, Lines, TextSource
from glove_ooc.units import MIB

_WINDOW_BYTES = 128 * MIB  # the most that a decompressor takes without being asked to
_LEAST_TEXT, _MOST_TEXT = 32 * MIB, 1024 * MIB


@dataclass(frozen=True)
class Ahead:
    """How many sources are open beside the current one, and the most text that each holds."""

    sources: int = 0
    text_bytes: int = 0
    stop: Stop = field(default_factory=Stop)  # heeded between blocks

    @staticmethod
    def within(runtime: Runtime, sources: Sequence[TextSource]) -> "Ahead":
        """Plan the reading ahead. It is for files only: a thread that waits for a pipe cannot be stopped."""
        archives = sum(source.name.lower().endswith(ARCHIVE_SUFFIXES) for source in sources)
        room = Share.READ_AHEAD.of(runtime.room)
        at_once = min(archives, runtime.threads + 1, room // (_WINDOW_BYTES + _LEAST_TEXT))
        if at_once < 2 or runtime.threads < 2 or not all(isinstance(source, File) for source in sources):
            return Ahead()
        return Ahead(at_once - 1, min(_MOST_TEXT, room // at_once - _WINDOW_BYTES), runtime.stop)

    @property
    def nbytes(self) -> int:
        return (self.sources + 1) * (_WINDOW_BYTES + self.text_bytes) if self.sources else 0


class Opened:
    """A source's blocks, decompressed."""

    def __init__(self, source: TextSource) -> None:
        with contextlib.ExitStack() as stack:
            self._raw = raw = file = stack.enter_context(source.open())
            if isinstance(source, Lines):
                blocks = decoding.blocks_of(raw)
            else:
                file = stack.enter_context(decoding.decompressing(raw, source.name))
                blocks = decoding.checked_blocks(file, raw, source.name)
            self.close = stack.pop_all().close
        self._unread, self._early = ((block, raw.tell()) for block in blocks), deque[tuple[bytes, int]]()
        self.compressed = file is not raw
        self.position = 0  # in the stored bytes, after the blocks handed out

    def read_ahead(self, size: int, wanted: threading.Event) -> None:
        while size > 0 and not wanted.is_set() and (item := next(self._unread, None)):
            self._early.append(item)
            size -= len(item[0])

    def skip_to(self, offset: int) -> int:
        """Go there if that takes no reading. Returns the bytes skipped."""
        if not self.compressed and self._raw.seekable():
            self.position = self._raw.seek(offset)
        return self.position

    def blocks(self, stop: Stop) -> Iterator[bytes]:
        while item := self._early.popleft() if self._early else next(self._unread, None):
            stop.check()
            block, self.position = item
            yield block


def open_in_turn(sources: Sequence[TextSource], ahead: Ahead) -> Generator[Opened]:
    """Open each source in turn. One is closed when the next is taken."""
    later, coming = iter(sources), deque[tuple[Future[Opened], threading.Event]]()

    def open_early(source: TextSource, wanted: threading.Event) -> Opened:
        opened = Opened(source)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(opened.close)
            opened.read_ahead(ahead.text_bytes if opened.compressed else 0, wanted)
            on_failure.pop_all()
        return opened

    with ThreadPoolExecutor(max(1, ahead.sources)) as pool:
        try:
            for _ in sources:
                if coming:
                    coming[0][1].set()
                opened = coming.popleft()[0].result() if coming else Opened(next(later))
                with contextlib.closing(opened):
                    for source in itertools.islice(later, ahead.sources - len(coming)):
                        wanted = threading.Event()
                        coming.append((pool.submit(open_early, source, wanted), wanted))
                    yield opened
        finally:
            for future, wanted in coming:
                wanted.set()
                if not future.exception():
                    future.result().close()
