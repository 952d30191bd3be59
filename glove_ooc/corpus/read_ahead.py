"""Opening a corpus's sources in turn, while threads decompress the next ones into memory."""

import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from glove_ooc.corpus.decoders import NO_DECODERS, Decoders
from glove_ooc.corpus.files import File, Stream
from glove_ooc.corpus.iterables import Lines
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop
from glove_ooc.storage.archives import Content
from glove_ooc.storage.compression import COMPRESSED_SUFFIXES
from glove_ooc.units import MIB

_WINDOW_BYTES = 128 * MIB  # the most that a decompressor takes without being asked to
_LEAST_TEXT, _MOST_TEXT = 32 * MIB, 1024 * MIB


@dataclass(frozen=True)
class Ahead:
    """What other threads do ahead of the one that cuts the text into pieces."""

    sources: int = 0  # how many are being decompressed, beside the current one
    text_bytes: int = 0  # the most that each of those holds
    stop: Stop = field(default_factory=Stop)
    decoders: Decoders = NO_DECODERS

    @staticmethod
    def within(runtime: Runtime, sources: Sequence[File | Stream], decoders: Decoders) -> "Ahead":
        """Plan the reading ahead. Only files are opened early: a thread that waits for a pipe cannot stop."""
        archives = sum(source.name.lower().endswith(COMPRESSED_SUFFIXES) for source in sources)
        room = Share.READ_AHEAD.of(runtime.room)
        at_once = min(archives, runtime.threads + 1, room // (_WINDOW_BYTES + _LEAST_TEXT))
        if at_once < 2 or runtime.threads < 2 or not all(isinstance(source, File) for source in sources):
            return Ahead(stop=runtime.stop, decoders=decoders)
        return Ahead(at_once - 1, min(_MOST_TEXT, room // at_once - _WINDOW_BYTES), runtime.stop, decoders)

    @property
    def nbytes(self) -> int:
        opened = (self.sources + 1) * (_WINDOW_BYTES + self.text_bytes) if self.sources else 0
        return opened + self.decoders.nbytes


@dataclass(frozen=True)
class _Opened:
    content: Content
    close: Callable[[], None]

    @staticmethod
    def of(source: File | Stream, ahead: int = 0, enough: Callable[[], bool] = bool) -> "_Opened":
        """Open a source, and decompress `ahead` bytes of it, unless `enough` says otherwise meanwhile."""
        with contextlib.ExitStack() as stack:
            raw = stack.enter_context(source.open())
            path = source.name if isinstance(source, File) else None
            content = Content(raw, source.name, path, as_it_is=isinstance(source, Lines))
            stack.callback(content.close)
            content.read_ahead(ahead if content.compressed else 0, enough)
            return _Opened(content, stack.pop_all().close)


def open_in_turn(sources: Sequence[File | Stream], ahead: Ahead) -> Generator[Content]:
    """Open each source in turn. One is closed when the next is taken."""
    later, coming = iter(sources), deque[tuple[Future[_Opened], threading.Event]]()

    with ThreadPoolExecutor(max(1, ahead.sources)) as pool:
        try:
            for _ in sources:
                if coming:
                    coming[0][1].set()
                opened = coming.popleft()[0].result() if coming else _Opened.of(next(later))
                with contextlib.closing(opened):
                    for source in itertools.islice(later, ahead.sources - len(coming)):
                        wanted = threading.Event()
                        coming.append(
                            (pool.submit(_Opened.of, source, ahead.text_bytes, wanted.is_set), wanted)
                        )
                    if ahead.sources:
                        opened.content.check = ahead.stop.check
                    yield opened.content
        finally:
            for future, wanted in coming:
                wanted.set()
                if not future.exception():
                    future.result().close()
