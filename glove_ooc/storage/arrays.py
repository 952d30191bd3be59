"""Write-once files of one-dimensional arrays, with a checksum for every chunk.

A file holds the writer's header, as sealed JSON (see `checked_json`), and for each array its chunks and a
table of their offsets and XXH3 digests. It is an HDF5 file, or else a flat one if it is scratch that comes by
the hundred. Either way a read is a plain file read at the stored offsets, from any thread, and an idle reader
holds no file descriptor.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash
from numpy.typing import DTypeLike

from glove_ooc.errors import DamagedFileError, InputError
from glove_ooc.native import Array
from glove_ooc.storage import flat, hdf5
from glove_ooc.storage.checked_json import Format, damaged, digest
from glove_ooc.storage.checksums import CheckedBytes
from glove_ooc.storage.container import Container, Entry
from glove_ooc.storage.direct import Output
from glove_ooc.storage.files import explained, publishing
from glove_ooc.storage.lazy import LazyArray
from glove_ooc.storage.positioned import read_at
from glove_ooc.units import MIB, ceil_div

CHUNK_ITEMS = 1 << 15
_LARGEST_CHUNK = 8 * MIB


class _Column:
    """One array being written, a chunk at a time."""

    def __init__(self, container: Container, name: str, dtype: DTypeLike, chunk_items: int) -> None:
        self.container, self.name = container, name
        self.tail = np.empty(chunk_items, dtype)  # the chunk being filled
        self.length = 0
        self.digests = bytearray()

    def space(self) -> int:
        """Items until the end of the current chunk."""
        return len(self.tail) - self.length % len(self.tail)

    def extend(self, items: Array) -> None:
        """`items` must fit in the `space`."""
        filled = self.length % len(self.tail)
        self.length += len(items)
        if len(items) == len(self.tail):
            self._write(np.ascontiguousarray(items, self.tail.dtype))
            return
        self.tail[filled : filled + len(items)] = items
        if filled + len(items) == len(self.tail):
            self._write(self.tail)

    def _write(self, chunk: Array) -> None:
        start = len(self.digests) // 8 * len(self.tail)
        self.digests += digest(chunk[: self.length - start].view(np.uint8)).to_bytes(8, "little")
        self.container.add_chunk(self.name, chunk, start, self.length)

    def finish(self) -> None:
        if filled := self.length % len(self.tail):
            if not self.digests:  # an array of one chunk is no longer than it has to be
                self.tail = self.tail[:filled]
            self.tail[filled:] = np.zeros((), self.tail.dtype)
            self._write(self.tail)
        digests = np.frombuffer(self.digests, "<u8")
        self.container.add_table(self.name, Entry.of(self.tail.dtype, self.length, len(self.tail)), digests)


class ArrayWriter:
    def __init__(self, columns: dict[str, _Column]) -> None:
        self._columns = columns
        self.header: dict[str, Any] = {}  # stored when the file closes

    def append(self, **arrays: Array) -> None:
        """Add equally many items to each named array.

        Their chunks are written in turn, so the file's bytes do not depend on how the items were split.
        """
        first = next(iter(arrays))
        done = 0
        while done < len(arrays[first]):
            step = self._columns[first].space()
            for name, items in arrays.items():
                self._columns[name].extend(items[done : done + step])
            done += step

    def length(self, name: str) -> int:
        return self._columns[name].length


@contextlib.contextmanager
def write_arrays(
    path: Path,
    format: Format,
    dtypes: Mapping[str, DTypeLike],
    chunk_items: int = CHUNK_ITEMS,
    container: Callable[[Output], AbstractContextManager[Container]] = hdf5.creating,
) -> Iterator[ArrayWriter]:
    """Write and publish a file."""
    with publishing(path) as output, container(output) as file:
        columns = {name: _Column(file, name, dtype, chunk_items) for name, dtype in dtypes.items()}
        yield (writer := ArrayWriter(columns))
        for column in columns.values():
            column.finish()
        file.add_header(format, writer.header)


write_flat = functools.partial(write_arrays, container=flat.creating)


@dataclass(frozen=True)
class _Stored:
    dtype: np.dtype[Any]
    length: int
    step: int  # items in a chunk
    chunks: Array  # rows of (offset, digest)

    @staticmethod
    def of(entry: Entry, raw: BinaryIO, file_bytes: int) -> "_Stored":
        """Read an array's table of chunks. Nothing is allocated for a size that the file cannot hold."""
        dtype, length, step = entry.numpy_dtype, entry.length, entry.step
        rows = ceil_div(length, step)
        if max(length * dtype.itemsize, 16 * rows) > file_bytes or step * dtype.itemsize > _LARGEST_CHUNK:
            raise ValueError("an array is too large for its file")
        raw.seek(entry.table)
        table = np.frombuffer(raw.read(16 * rows), "<u8").reshape(rows, 2)
        if table[:, 0].max(initial=0) >= file_bytes:
            raise ValueError("a chunk lies outside the file")
        return _Stored(dtype, length, step, table)


class ArrayFile:
    """A file that `write_arrays` published. Everything read from it is checked."""

    def __init__(self, path: Path, format: Format) -> None:
        self.path = path
        if not path.is_file():
            problem = f"is not a {format.kind} file" if path.exists() else "is missing"
            raise InputError(f"{path} {problem}", path)
        with explained("read", path), path.open("rb") as raw:
            size = os.fstat(raw.fileno()).st_size
            try:
                self.header, entries = (flat if flat.is_flat(raw) else hdf5).contents(raw, format, path)
                self._arrays = {name: _Stored.of(entry, raw, size) for name, entry in entries.items()}
            except (OSError, LookupError, ValueError, TypeError, RuntimeError, OverflowError) as error:
                raise DamagedFileError(
                    f"{path} is truncated, damaged or not a {format.kind} file of glove-ooc", path
                ) from error

    def _stored(self, name: str) -> _Stored:
        if name not in self._arrays:
            raise damaged(self.path, f"it has lost its {name}")
        return self._arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def require(self, dtypes: Mapping[str, DTypeLike]) -> None:
        """Refuse a file that lacks one of these arrays, or has it in another type."""
        for name, dtype in dtypes.items():
            if self._stored(name).dtype != np.dtype(dtype):
                raise damaged(self.path, f"its {name} are not of the type {np.dtype(dtype)}")

    def length(self, name: str) -> int:
        return self._stored(name).length

    def lazy(self, name: str) -> LazyArray:
        stored = self._stored(name)
        return LazyArray((stored.length,), stored.dtype, functools.partial(self.read, name))

    def content_digest(self, *names: str) -> str:
        """The same for files that hold the same arrays: those named, or else all."""
        tables = (self._stored(name).chunks[:, 1] for name in names or sorted(self._arrays))
        return xxhash.xxh3_128_hexdigest(b"".join(table.tobytes() for table in tables))

    def verify(self) -> None:
        for name, stored in self._arrays.items():
            for start in range(0, stored.length, 32 * stored.step):
                self.read(name, start, start + 32 * stored.step)

    def read(self, name: str, start: int = 0, stop: int | None = None, out: Array | None = None) -> Array:
        """Items `start` to `stop` of an array, in the front of `out` if that is given."""
        stored = self._stored(name)
        stop = stored.length if stop is None else min(stop, stored.length)
        out = np.empty(max(stop - start, 0), stored.dtype) if out is None else out[: stop - start]
        if stop <= start:
            return out
        with explained("read", self.path), self.path.open("rb", buffering=0) as file:
            each, (offsets, digests) = stored.dtype.itemsize, stored.chunks.T
            blocks = CheckedBytes(self.path, name, stored.length * each, stored.step * each, digests, offsets)
            fill = functools.partial(read_at, file)  # a short read fails the checksum
            blocks.read(fill, start * each, stop * each, out.view(np.uint8))
        return out
