"""Moving bytes between memory and disk past the page cache, where the file system allows.

That takes almost no CPU from the kernels, and a container is not charged for a second copy.
"""

import contextlib
import errno
import io
import mmap
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from glove_ooc.system.errors import ResourceError
from glove_ooc.system.units import MIB, show_size

_PLAIN_BYTES = 16 * MIB  # a file this small is likely to be read again soon
_BLOCK_BYTES = MIB
_BLOCKS_SENT = 4  # at once


def allocate(size: int) -> memoryview:
    """Zeroed bytes that start on a page, as direct I/O needs."""
    try:
        private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
        mapping = mmap.mmap(-1, size, **private)
    except OSError as error:
        raise ResourceError(f"cannot map {show_size(size)} of memory: lower --memory") from error
    with contextlib.suppress(AttributeError, OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)  # rows are visited all over: too many small pages for the TLB
    return memoryview(mapping)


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


class Output(io.RawIOBase):
    """A new file, to be ended with `sync`. As it grows, the caller only fills a block, and threads write it.

    So a write may fail on behalf of an earlier one. Reading, and writing before the block, wait for them.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, io.FileIO(path, "x+")
        self._position = self._size = 0
        self._start = _PLAIN_BYTES  # of the block in the file
        self._block: memoryview | None = None
        self._sent: deque[tuple[Future[int], memoryview]] = deque()
        self._pool = ThreadPoolExecutor(_BLOCKS_SENT)

    def readable(self) -> bool:
        return True

    writable = seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._catch_up()
        self._file.seek(self._position)
        self._position += (size := self._file.readinto(buffer))
        return size

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B") if len(data) else memoryview(b"")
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
        self._start = max(_PLAIN_BYTES, (self._size + _BLOCK_BYTES - 1) // _BLOCK_BYTES * _BLOCK_BYTES)
        self._block = None
        return self._size

    def sync(self) -> None:
        self._catch_up()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        if hasattr(self, "_pool"):  # else the file could not be created
            self._pool.shutdown(cancel_futures=True)
            self._file.close()
        super().close()

    def _collect(self, data: memoryview) -> int:
        """Put as much as fits into the block that the position falls in."""
        if self._block is not None and self._position >= self._start + _BLOCK_BYTES:
            self._pad(self._block, _BLOCK_BYTES)
            sending = self._pool.submit(transfer, self._path, self._start, self._block, write=True)
            self._sent.append((sending, self._block))
            self._block = None
        if self._block is None:
            self._start = self._position - self._position % _BLOCK_BYTES
            self._block = self._take_back() if len(self._sent) > _BLOCKS_SENT else allocate(_BLOCK_BYTES)
        at = self._position - self._start
        self._pad(self._block, at)
        data = data[: _BLOCK_BYTES - at]
        self._block[at : at + len(data)] = data
        return len(data)

    def _pad(self, block: memoryview, stop: int) -> None:
        """What was skipped reads as zeros, as in any file."""
        gap = block[max(0, self._size - self._start) : stop]
        gap[:] = bytes(len(gap))

    def _take_back(self) -> memoryview:
        sending, block = self._sent.popleft()
        sending.result()
        return block

    def _await_sent(self) -> None:
        while self._sent:
            self._take_back()

    def _catch_up(self) -> None:
        """Put all that was written in the file."""
        self._await_sent()
        if self._block is not None:
            _write_at(self._file, self._start, self._block[: self._size - self._start])
