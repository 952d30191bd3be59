"""Opening a corpus's sources in order, while threads decompress the next ones into memory."""

import contextlib
import threading
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace

from glove_ooc.corpus.files import File, Stream
from glove_ooc.corpus.iterables import Lines
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.archives import Content
from glove_ooc.storage.compression import COMPRESSED_SUFFIXES
from glove_ooc.units import MIB

_WINDOW_BYTES = 128 * MIB  # the most that a decompressor takes without being asked to
_LEAST_TEXT, _MOST_TEXT = 32 * MIB, 1024 * MIB
_DECODER_BYTES = 24 * MIB  # for each thread that parses: more would only wait


@dataclass(frozen=True)
class Ahead:
    """What other threads do ahead of the one that cuts the text into pieces."""

    sources: int = 0  # how many are being decompressed, beside the current one
    text_bytes: int = 0  # the most that each of those holds
    decoders: Runtime = field(default_factory=lambda: Runtime(0, 1))  # reads ranges, tables and bad lines

    @staticmethod
    def within(runtime: Runtime, sources: Sequence[File | Stream], decodes: bool) -> "Ahead":
        """Plan the reading ahead. Only files are opened early: a thread that waits for a pipe cannot stop."""
        decoding = min(Share.DECODERS.of(runtime.room), runtime.threads * _DECODER_BYTES)
        large = any(_is_large_and_plain(source) for source in sources)
        decoders = replace(runtime, room=decoding * (decodes or large))
        archives = sum(source.name.lower().endswith(COMPRESSED_SUFFIXES) for source in sources)
        room = Share.READ_AHEAD.of(runtime.room - decoders.room)
        at_once = min(archives, runtime.threads + 1, room // (_WINDOW_BYTES + _LEAST_TEXT))
        if at_once < 2 or runtime.threads < 2 or not all(isinstance(source, File) for source in sources):
            return Ahead(decoders=decoders)
        return Ahead(at_once - 1, min(_MOST_TEXT, room // at_once - _WINDOW_BYTES), decoders)

    @property
    def nbytes(self) -> int:
        opened = (self.sources + 1) * (_WINDOW_BYTES + self.text_bytes) if self.sources else 0
        return opened + self.decoders.room


def _is_large_and_plain(source: File | Stream) -> bool:
    return (
        isinstance(source, File)
        and source.size > MIB
        and not source.name.lower().endswith(COMPRESSED_SUFFIXES)
    )


def open_in_order(sources: Sequence[File | Stream], ahead: Ahead) -> Generator[Content]:
    """Open each source. One is closed when the next is taken."""
    stacks: dict[int, contextlib.ExitStack] = {}
    current, ended = 0, threading.Event()

    def opened(index: int) -> Content:
        """Open a source, and decompress it until it is the current one, or has filled its room."""
        source, stack = sources[index], stacks.setdefault(index, contextlib.ExitStack())
        path = source.name if isinstance(source, File) else None
        content = Content(stack.enter_context(source.open()), source.name, path, isinstance(source, Lines))
        stack.callback(content.close)
        content.read_ahead(ahead.text_bytes * content.compressed, lambda: index <= current or ended.is_set())
        return content

    indices, at_once = range(len(sources)), ahead.sources + 1
    threads = replace(ahead.decoders, room=at_once + 1, threads=at_once)  # room for so many items of size 1
    contents = threads.map(opened, indices, 1) if ahead.sources else (opened(index) for index in indices)
    try:
        for content in contents:
            if ahead.sources:
                content.check = ahead.decoders.stop.check
            yield content
            stacks.pop(current).close()
            current += 1
    finally:
        ended.set()
        contents.close()
        for stack in list(stacks.values()):
            stack.close()
