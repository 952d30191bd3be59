"""Write-once HDF5 files of one-dimensional arrays, with a checksum for every chunk.

The root attribute `glove_ooc` is the writer's header, as sealed JSON (see `checked_json`).
Arrays are chunked and unfiltered, so plain h5py reads them. For each one, `chunks/NAME` holds the
file offset and the XXH3 digest of every chunk. HDF5 checksums its own metadata.

h5py serialises all its calls behind one lock, so only opening goes through it: a read is a plain
file read at the stored offsets, from any thread, and an idle reader holds no file descriptor.
Scratch files that are opened by the thousand also list their arrays in the header, which is quicker to read.
"""

import contextlib
import functools
import io
import json
import os
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np
import xxhash
from numpy.typing import DTypeLike

from glove_ooc.errors import DamagedFileError, InputError
from glove_ooc.native import Array
from glove_ooc.storage.checked_json import Format, damaged, digest, seal, unseal
from glove_ooc.storage.checksums import CheckedBytes
from glove_ooc.storage.direct import Output
from glove_ooc.storage.files import explained, publishing
from glove_ooc.storage.lazy import LazyArray
from glove_ooc.units import MIB, ceil_div

CHUNK_ITEMS = 1 << 15
_LARGEST_CHUNK = 8 * MIB
_LISTING = "arrays"


class Postponing:
    """The file as HDF5 sees it: changes wait here until its call has returned.

    HDF5 may crash after a failed write. And h5py's lock must not be held while waiting for the threads
    that write, since the garbage collector may want it on one of them.
    """

    def __init__(self, file: Output | io.BytesIO) -> None:
        self._file, self._waiting = file, deque[tuple[int, bytes | memoryview | None]]()
        self._position = 0
        self.steady: Array = np.empty(0)  # stays unchanged until `apply`, so its bytes need no copy

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = self._file.seek(offset, whence)
        return self._position

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        steady = len(data) == self.steady.nbytes and np.may_share_memory(
            np.frombuffer(data, "u1"), self.steady
        )
        self._waiting.append((self._position, self.steady.data if steady else bytes(data)))
        self._position += len(data)
        return len(data)

    def truncate(self, size: int) -> None:
        self._waiting.append((size, None))

    def read(self, size: int) -> bytes:
        raise io.UnsupportedOperation("HDF5 has no reason to read: it keeps all its metadata in memory")

    def flush(self) -> None:
        pass

    def apply(self) -> None:
        self.steady = np.empty(0)
        while self._waiting:
            position, data = self._waiting.popleft()
            self._file.seek(position)
            self._file.truncate() if data is None else self._file.write(data)


def create_hdf5(sink: Postponing, **options: int) -> h5py.File:
    file = h5py.File(sink, "w", libver=("v110", "v110"), rdcc_nbytes=0, **options)
    cache = file.id.get_mdc_config()
    cache.evictions_enabled = cache.incr_mode = cache.flash_incr_mode = cache.decr_mode = 0
    file.id.set_mdc_config(cache)
    return file


def _described(dtype: np.dtype[Any]) -> Any:
    """Spell a type as `.npy` files do, less the notes that h5py attaches to strings."""
    return np.lib.format.dtype_to_descr(np.lib.format.drop_metadata(dtype))


class _Entry(NamedTuple):
    """What a reader must know of an array, in a form that JSON can hold."""

    dtype: Any
    length: int
    step: int  # items in a chunk
    table: int  # where `chunks/NAME` is in the file

    @staticmethod
    def of(file: h5py.File, name: bytes) -> "_Entry":
        """Ask HDF5, by h5py's low-level calls, which take half the time under its lock."""
        array, chunks = (h5py.h5d.open(file.id, path) for path in (name, b"chunks/" + name))
        (length,) = array.shape
        step = array.get_create_plist().get_chunk()[0] if length else 1
        if array.dtype.hasobject or chunks.shape != (ceil_div(length, step), 2):
            raise ValueError("an array does not agree with its table of chunks")
        return _Entry(_described(array.dtype), length, step, chunks.get_offset() or 0)


class _Column:
    """One array being written, a chunk at a time."""

    def __init__(
        self, file: h5py.File, sink: Postponing, name: str, dtype: DTypeLike, chunk_items: int
    ) -> None:
        self.file, self.sink, self.name = file, sink, name
        self.tail = np.empty(chunk_items, dtype)  # the chunk being filled
        self.length = 0
        self.digests = bytearray()
        self.dataset: h5py.Dataset = None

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
        if self.dataset is None:
            self.dataset = self.file.create_dataset(
                self.name, (0,), chunk.dtype, maxshape=(None,), chunks=(len(chunk),), track_times=False
            )
        start = len(self.digests) // 8 * len(self.tail)
        self.dataset.id.set_extent((self.length,))
        self.sink.steady = chunk.view(np.uint8)
        self.dataset.id.write_direct_chunk((start,), self.sink.steady)
        self.digests += digest(chunk[: self.length - start].view(np.uint8)).to_bytes(8, "little")

    def finish(self) -> "_Entry":
        if filled := self.length % len(self.tail):
            if self.dataset is None:  # an array of one chunk is no longer than it has to be
                self.tail = self.tail[:filled]
            self.tail[filled:] = np.zeros((), self.tail.dtype)
            self._write(self.tail)
        table = np.zeros((len(self.digests) // 8, 2), "<u8")
        table[:, 1] = np.frombuffer(self.digests, "<u8")

        def locate(chunk: Any) -> None:
            table[chunk.chunk_offset[0] // len(self.tail), 0] = chunk.byte_offset

        if self.length:
            self.dataset.id.chunk_iter(locate)
        else:
            self.file.create_dataset(self.name, (0,), self.tail.dtype, track_times=False)
        stored = self.file.create_dataset(f"chunks/{self.name}", data=table, track_times=False)
        return _Entry(_described(self.tail.dtype), self.length, len(self.tail), stored.id.get_offset() or 0)


class ArrayWriter:
    def __init__(self, columns: dict[str, _Column], sink: Postponing) -> None:
        self._columns, self._sink = columns, sink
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
            self._sink.apply()
            done += step

    def length(self, name: str) -> int:
        return self._columns[name].length


@contextlib.contextmanager
def write_arrays(
    path: Path,
    format: Format,
    dtypes: Mapping[str, DTypeLike],
    chunk_items: int = CHUNK_ITEMS,
    listed: bool = False,
) -> Iterator[ArrayWriter]:
    """Write and publish a file. If its arrays are `listed` in the header, it opens twice as fast."""
    with publishing(path) as output:
        sink = Postponing(output)
        with create_hdf5(sink) as file:
            columns = {name: _Column(file, sink, name, dtype, chunk_items) for name, dtype in dtypes.items()}
            writer = ArrayWriter(columns, sink)
            yield writer
            entries = {name: column.finish() for name, column in columns.items()}
            header = writer.header | {_LISTING: entries} if listed else writer.header
            file.attrs["glove_ooc"] = np.bytes_(json.dumps(seal(format, header)))
        sink.apply()


@dataclass(frozen=True)
class _Stored:
    dtype: np.dtype[Any]
    length: int
    step: int  # items in a chunk
    chunks: Array  # rows of (offset, digest)

    @staticmethod
    def of(entry: _Entry, raw: BinaryIO, file_bytes: int) -> "_Stored":
        """Read an array's table of chunks. Nothing is allocated for a size that the file cannot hold."""
        dtype, length, step = np.lib.format.descr_to_dtype(entry.dtype), entry.length, entry.step
        rows = ceil_div(length, step)
        if max(length * dtype.itemsize, 16 * rows) > file_bytes or step * dtype.itemsize > _LARGEST_CHUNK:
            raise ValueError("an array is too large for its file")
        raw.seek(entry.table)
        table = np.frombuffer(raw.read(16 * rows), "<u8").reshape(rows, 2)
        if table[:, 0].max(initial=0) >= file_bytes:
            raise ValueError("a chunk lies outside the file")
        return _Stored(dtype, length, step, table)


def is_foreign(path: Path) -> bool:
    """Tell whether a file is valid HDF5 that another program wrote."""
    with contextlib.suppress(Exception), h5py.File(path, "r", locking=False) as file:
        return "glove_ooc" not in file.attrs and "chunks" not in file
    return False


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
                with h5py.File(raw, "r") as file:
                    self.header = unseal(file.attrs["glove_ooc"], format, path)
                    entries = self.header.pop(_LISTING, None) or {
                        name.decode(): _Entry.of(file, name) for name in file["chunks"].id
                    }
                self._arrays = {
                    name: _Stored.of(_Entry(*entry), raw, size) for name, entry in entries.items()
                }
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

            def fill(offset: int, into: Array) -> None:
                file.seek(offset)
                file.readinto(into.data)  # a short read fails the checksum

            each, (offsets, digests) = stored.dtype.itemsize, stored.chunks.T
            blocks = CheckedBytes(self.path, name, stored.length * each, stored.step * each, digests, offsets)
            blocks.read(fill, start * each, stop * each, out.view(np.uint8))
        return out
