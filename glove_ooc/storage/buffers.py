"""A file as blocks of bytes, and blocks of bytes as a file."""

import contextlib
import ctypes
import functools
import io
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from glove_ooc.storage.files import explained
from glove_ooc.units import KIB

BLOCK_BYTES = 256 * KIB
_NEW_BYTEARRAY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


def unfilled(size: int) -> bytearray:
    """Allocate a bytearray with any content. `bytearray(size)` would touch all its pages under the GIL."""
    return cast(bytearray, _NEW_BYTEARRAY(None, size))


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(functools.partial(file.read, BLOCK_BYTES), b"")


def without_first(size: int, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The blocks after the first `size` bytes. Those are read at once, so that no progress counts them."""
    rest = b""
    while size > 0 and (block := next(blocks, None)) is not None:
        rest, size = block[size:], size - len(block)
    return itertools.chain([rest], blocks)


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest, self._position = blocks, memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._blocks), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._position += size
        return size


def file_of(blocks: Iterator[bytes]) -> BinaryIO:
    """A file that reads `blocks`. Closing it leaves `blocks` where it is."""
    return io.BufferedReader(_Blocks(blocks))


@contextlib.contextmanager
def spooled(blocks: Iterable[bytes], name: str, scratch: Path | None) -> Iterator[IO[bytes]]:
    """An unnamed copy in `scratch`, for a format that cannot be read from front to back."""
    disk = functools.partial(explained, f"hold a copy of {name} in", scratch or "the temporary folder")
    with contextlib.ExitStack() as stack:
        with disk():
            copy = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
            copy.writelines(blocks)
            copy.seek(0)
        yield copy
