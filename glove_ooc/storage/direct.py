"""Moving bytes between memory and disk past the page cache, where the file system allows.

That takes almost no CPU from the kernels, and a container is not charged for a second copy.
"""

import contextlib
import errno
import io
import itertools
import mmap
import os
import sys
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from glove_ooc.errors import ResourceError
from glove_ooc.runtime.streams import as_bytes
from glove_ooc.units import MIB, ceil_div, show_size

_PLAIN_BYTES = 16 * MIB  # a file this small is likely to be read again soon
_BLOCK_BYTES = MIB
_SYNCED_BYTES = 32 * MIB  # a disk that caches writes then stores them beside the work, not after it
_BLOCKS = 6  # one is filled while the others are written


def allocate(size: int) -> memoryview:
    """Zeroed bytes that start on a page, as direct I/O needs."""
    try:
        private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
        mapping = mmap.mmap(-1, size, **private)
    except OSError as error:
        raise ResourceError(f"cannot map {show_size(size)} of memory: lower --memory") from error
    with contextlib.suppress(AttributeError, OSError):
        # Small pages lie scattered: they halve a disk's speed, and are too many for the TLB.
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(mapping)


def make_durable(descriptor: int) -> None:
    """Wait until a file's bytes, or a folder's names, would survive a power cut."""
    if sys.platform == "darwin":  # there, fsync leaves them in the drive's cache
        import fcntl

        with contextlib.suppress(OSError):  # network volumes have only fsync
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def is_possible(path: Path) -> bool:
    """Whether the platform, and the file system of this file, have direct I/O."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_DIRECT))
    except (AttributeError, OSError):
        return False
    return True


def transfer(path: Path, offset: int, pages: memoryview, *, write: bool) -> int:
    """Move whole pages to or from a file that exists. Returns the bytes moved: a read may fall short."""

    def attempt(flags: int) -> int:
        flags |= (os.O_WRONLY if write else os.O_RDONLY) | getattr(os, "O_BINARY", 0)
        with io.FileIO(os.open(path, flags), "w" if write else "r") as file:
            if write:
                return _write_at(file, offset, pages)
            file.seek(offset)
            return file.readinto(pages)

    try:
        return attempt(getattr(os, "O_DIRECT", 0))
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return attempt(0)


def _write_at(file: io.FileIO, offset: int, data: memoryview) -> int:
    file.seek(offset)
    rest = data
    while rest:
        rest = rest[os.write(file.fileno(), rest) :]
    return len(data)


def _ring() -> Generator[memoryview]:
    memory = allocate(_BLOCKS * _BLOCK_BYTES)
    yield from itertools.cycle(memory[k * _BLOCK_BYTES :][:_BLOCK_BYTES] for k in range(_BLOCKS))


class Output(io.RawIOBase):
    """A new file, to be ended with `sync`. As it grows, the caller only fills a block, and threads write it.

    So a write may fail on behalf of an earlier one. Writing before the block waits for them.
    """

    def __init__(self, path: Path, *, new: bool = True) -> None:
        """A file that is not `new` must first be truncated to the part that is to stay."""
        self._path, self._file = path, io.FileIO(path, "x" if new else "r+")
        self._position = self._size = 0
        self._start = _PLAIN_BYTES  # of the block in the file
        self._block: memoryview | None = None
        self._sent: deque[Future[None]] = deque()
        self._blocks = _ring()
        self._pool = ThreadPoolExecutor(_BLOCKS)

    def writable(self) -> bool:
        return True

    seekable = writable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        rest = whole = as_bytes(data)
        while rest:
            if self._position < self._start:
                self._await_sent()
                size = _write_at(self._file, self._position, rest[: self._start - self._position])
            else:
                size = self._collect(rest)
            rest, self._position = rest[size:], self._position + size
            self._size = max(self._size, self._position)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        self._catch_up()
        self._size = self._file.truncate(self._position if size is None else size)
        self._start = max(self._start, ceil_div(self._size, _BLOCK_BYTES) * _BLOCK_BYTES)
        return self._size

    def sync(self) -> None:
        self._catch_up()
        make_durable(self._file.fileno())

    def close(self) -> None:
        if hasattr(self, "_pool"):  # else the file could not be created
            self._pool.shutdown(cancel_futures=True)
            self._file.close()
            self._blocks.close()
            self._block = None
        super().close()

    def _collect(self, data: memoryview) -> int:
        """Put as much as fits into the block that the position falls in."""
        import numpy as np  # which --help does without

        if self._block is not None and self._position >= self._start + _BLOCK_BYTES:
            self._pad(self._block, _BLOCK_BYTES)
            self._sent.append(self._pool.submit(self._send, self._start, self._block))
            self._block = None
        if self._block is None:
            self._start = self._position - self._position % _BLOCK_BYTES
            self._await_sent(leave=_BLOCKS - 1)
            self._block = next(self._blocks)
        at = self._position - self._start
        self._pad(self._block, at)
        data = data[: _BLOCK_BYTES - at]
        np.copyto(np.asarray(self._block)[at : at + len(data)], data)  # which releases the GIL
        return len(data)

    def _send(self, start: int, block: memoryview) -> None:
        transfer(self._path, start, block, write=True)
        if start % _SYNCED_BYTES == 0:
            os.fsync(self._file.fileno())

    def _pad(self, block: memoryview, stop: int) -> None:
        """What was skipped reads as zeros, as in any file."""
        gap = block[max(0, self._size - self._start) : stop]
        gap[:] = bytes(len(gap))

    def _await_sent(self, leave: int = 0) -> None:
        while len(self._sent) > leave:
            self._sent[0].result()  # a failed one stays, so that no later `sync` can succeed
            self._sent.popleft()

    def _catch_up(self) -> None:
        """Put all that was written in the file."""
        self._await_sent()
        if self._block is not None:
            _write_at(self._file, self._start, self._block[: self._size - self._start])
            self._start, self._block = self._start + _BLOCK_BYTES, None
