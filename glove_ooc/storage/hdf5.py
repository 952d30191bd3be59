"""Arrays in an HDF5 file. They are chunked and unfiltered, so plain h5py reads them.

The root attribute `glove_ooc` is the header, and `chunks/NAME` is an array's table of chunks. HDF5 checksums
its own metadata. h5py serialises all its calls behind one lock, so a reader uses it only to open the file.
"""

import contextlib
import io
import json
import os
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.checked_json import Format, seal, unseal
from glove_ooc.storage.container import Container, Entry
from glove_ooc.storage.direct import Output
from glove_ooc.units import ceil_div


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


class _Hdf5File:
    def __init__(self, file: h5py.File, sink: Postponing) -> None:
        self._file, self._sink, self._arrays = file, sink, dict[str, Any]()

    def add_chunk(self, name: str, chunk: Array, start: int, stop: int) -> None:
        if name not in self._arrays:
            self._arrays[name] = self._file.create_dataset(
                name, (0,), chunk.dtype, maxshape=(None,), chunks=(len(chunk),), track_times=False
            ).id
        self._arrays[name].set_extent((stop,))
        self._sink.steady = chunk.view(np.uint8)
        self._arrays[name].write_direct_chunk((start,), self._sink.steady)
        self._sink.apply()

    def add_table(self, name: str, entry: Entry, digests: Array) -> None:
        table = np.column_stack([np.zeros_like(digests), digests])

        def locate(chunk: Any) -> None:
            table[chunk.chunk_offset[0] // entry.step, 0] = chunk.byte_offset

        if entry.length:
            self._arrays[name].chunk_iter(locate)
        else:
            self._file.create_dataset(name, (0,), entry.numpy_dtype, track_times=False)
        self._file.create_dataset(f"chunks/{name}", data=table, track_times=False)

    def add_header(self, format: Format, header: Mapping[str, Any]) -> None:
        self._file.attrs["glove_ooc"] = np.bytes_(json.dumps(seal(format, header)))


@contextlib.contextmanager
def creating(output: Output) -> Iterator[Container]:
    sink = Postponing(output)
    with create_hdf5(sink) as file:
        yield _Hdf5File(file, sink)
    sink.apply()


def contents(raw: BinaryIO, format: Format, path: Path) -> tuple[dict[str, Any], dict[str, Entry]]:
    """Read the header, and the entry of each array."""
    with h5py.File(raw, "r") as file:
        header = unseal(file.attrs["glove_ooc"], format, path)
        return header, {name.decode(): _entry(file, name) for name in file["chunks"].id}


def _entry(file: h5py.File, name: bytes) -> Entry:
    """Ask HDF5, by h5py's low-level calls, which take half the time under its lock."""
    array, chunks = (h5py.h5d.open(file.id, path) for path in (name, b"chunks/" + name))
    (length,) = array.shape
    step = array.get_create_plist().get_chunk()[0] if length else 1
    if array.dtype.hasobject or chunks.shape != (ceil_div(length, step), 2):
        raise ValueError("an array does not agree with its table of chunks")
    return Entry.of(array.dtype, length, step, chunks.get_offset() or 0)


def is_foreign(path: Path) -> bool:
    """Tell whether a file is valid HDF5 that another program wrote."""
    with contextlib.suppress(Exception), h5py.File(path, "r", locking=False) as file:
        return "glove_ooc" not in file.attrs and "chunks" not in file
    return False
