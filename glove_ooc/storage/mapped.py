"""Write-once HDF5 files whose arrays each lie in one stretch of bytes, so that they can be memory-mapped.

The root attribute `glove_ooc` is the writer's header, as sealed JSON. For each array, `checksums/NAME` holds
the XXH3 digest of every block: as many whole rows as fit in 16 KiB, or one. A block is checked when it is
first used, so opening takes no longer for a larger file.

HDF5 only says what goes where. The arrays' bytes never pass through it.
"""

import contextlib
import io
import json
import math
import mmap
import os
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import xxhash
from numpy.typing import DTypeLike

from glove_ooc.errors import DamagedFileError, InputError, ResourceError
from glove_ooc.native import Array
from glove_ooc.storage.checked_json import Format, damaged, seal, unseal
from glove_ooc.storage.checksums import block_digests
from glove_ooc.storage.direct import Output
from glove_ooc.storage.files import explained, publishing
from glove_ooc.storage.hdf5 import Postponing, create_hdf5
from glove_ooc.storage.lazy import AnyArray, LazyArray, PreparedArray, parts_of, row_bytes, rows_in
from glove_ooc.storage.positioned import gather_at, read_at
from glove_ooc.units import KIB, ceil_div

_BLOCK_BYTES = 16 * KIB
_ALIGNED = {"alignment_threshold": 1, "alignment_interval": 64}  # arrays start on a cache line


def _allocate(file: h5py.File, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> int:
    """Make space for an array without writing it, and return its offset."""
    plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    plan.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    return file.create_dataset(name, shape, dtype, dcpl=plan, track_times=False).id.get_offset() or 0


def _digests(data: bytearray, step: int) -> bytes:
    return np.array(block_digests(np.frombuffer(data, np.uint8), step), "<u8").tobytes()


class Streamed(NamedTuple):
    """An array on its way to a file, as consecutive parts."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    parts: Iterable[Array]

    @staticmethod
    def of(array: AnyArray) -> "Streamed":
        return Streamed(array.shape, array.dtype, parts_of(array))


class MappedWriter:
    """Adds arrays to a new file, one after the other."""

    def __init__(self, file: h5py.File, output: Output) -> None:
        self._file, self._output = file, output
        self.header: dict[str, Any] = {}  # stored when the file closes
        self.content = xxhash.xxh3_128()  # of the arrays' checksums

    def stream(self, name: str, parts: Iterable[Array], width: int, dtype: DTypeLike) -> None:
        """Add a matrix whose length is not yet known. It must be the file's first array.

        A trial file tells where HDF5 puts that one, which does not depend on its length.
        """
        with create_hdf5(Postponing(io.BytesIO()), **_ALIGNED) as trial:
            offset = _allocate(trial, name, (1, width), dtype)
        rows, digests = self._write(offset, parts, np.empty((0, width), dtype))
        if _allocate(self._file, name, (rows, width), dtype) != offset and rows:
            raise ResourceError(f"HDF5 {h5py.version.hdf5_version} lays files out unusually: change h5py")
        self._add_checksums(name, digests)

    def add(self, name: str, array: Streamed) -> None:
        offset = _allocate(self._file, name, array.shape, array.dtype)
        rows, digests = self._write(offset, array.parts, np.empty((0, *array.shape[1:]), array.dtype))
        assert rows == array.shape[0], f"the parts of {name} do not add up to its shape"
        self._add_checksums(name, digests)

    def _write(self, offset: int, parts: Iterable[Array], like: Array) -> tuple[int, bytearray]:
        """Write rows of the type and width of `like`. Returns their number and their blocks' digests."""
        size, rows = rows_in(_BLOCK_BYTES, like) * row_bytes(like), 0
        digests, waiting = bytearray(), bytearray()
        self._output.seek(offset)
        for part in parts:
            data = np.ascontiguousarray(part, like.dtype).reshape(-1).view(np.uint8).data
            self._output.write(data)
            rows += len(part)
            waiting += data
            whole = len(waiting) - len(waiting) % size
            digests += _digests(waiting[:whole], size)
            del waiting[:whole]
        return rows, digests + _digests(waiting, size)

    def _add_checksums(self, name: str, digests: bytearray) -> None:
        self._output.seek(_allocate(self._file, f"checksums/{name}", (len(digests) // 8,), "<u8"))
        self._output.write(digests)
        self.content.update(digests)


@contextlib.contextmanager
def write_mapped(path: Path, format: Format) -> Iterator[MappedWriter]:
    with publishing(path) as output:
        sink = Postponing(output)
        with create_hdf5(sink, **_ALIGNED) as file:
            yield (writer := MappedWriter(file, output))
            stamp = seal(format, writer.header | {"digest": writer.content.hexdigest()})
            file.attrs["glove_ooc"] = np.bytes_(json.dumps(stamp))
        sink.apply()


class _OpenFile:
    """A file that any thread, or forked process, may read. It closes when its last array is dropped."""

    def __init__(self, path: Path, room: int) -> None:
        self.path, self.raw = path, path.open("rb", buffering=0)
        weakref.finalize(self, self.raw.close)
        self._stamp = self._status()
        self.size = self._stamp[0]
        # Touched pages of a map count as resident, up to 2 MiB for one byte, so a large file is not mapped.
        self.mapped = self.size <= room
        self._map = mmap.mmap(self.raw.fileno(), 0, access=mmap.ACCESS_READ) if self.mapped else b""

    def _status(self) -> tuple[int, int]:
        status = os.fstat(self.raw.fileno())
        return status.st_size, status.st_mtime_ns

    def array(self, dataset: h5py.Dataset) -> Array | LazyArray:
        shape, dtype, offset = dataset.shape, dataset.dtype, dataset.id.get_offset() or 0
        each, rest = dtype.itemsize * math.prod(shape[1:]), shape[1:]
        if dtype.kind not in "fiu" or not each or offset + shape[0] * each > self.size:
            raise ValueError(f"{dataset.name} is not an array of numbers inside the file")
        if self.mapped:
            return np.frombuffer(self._map, dtype, math.prod(shape), offset).reshape(shape)

        def read(start: int, stop: int) -> Array:
            rows = np.empty((stop - start, *rest), dtype)
            try:
                read_at(self.raw, offset + start * each, rows)
            except OSError:  # entering `explained` each time would add a tenth to a look-up
                with explained("read", self.path):
                    raise
            if self._status() != self._stamp:  # a block's checksum is verified only at its first use
                raise InputError(f"{self.path} was overwritten while it was being read: try again")
            return rows

        def gather(rows: Array, out: Array) -> bool:
            return gather_at(self.raw, offset, rows, out) and self._status() == self._stamp

        return LazyArray(shape, dtype, read, gather)

    def checked(self, file: h5py.File, name: str) -> PreparedArray:
        array, digests = self.array(file[name]), self.array(file["checksums"][name])
        step = rows_in(_BLOCK_BYTES, array)
        if digests.shape != (ceil_div(len(array), step),):
            raise ValueError(f"{name} lacks checksums")

        def check(start: int, stop: int) -> None:
            expected = digests[start // step : ceil_div(stop, step)].tolist()
            if block_digests(array[start:stop], step) != expected:
                raise damaged(self.path, f"a checksum of its {name} fails")

        return PreparedArray(array, step, check)


class MappedFile:
    """A file that `write_mapped` published. It is mapped if it fits in `room`, and else read piecemeal.

    A process that reads a map dies of a bus error if another cuts the file short, so long work gives no room.
    """

    def __init__(self, path: Path, format: Format, room: int) -> None:
        try:
            with explained("read", path):
                opened = _OpenFile(path, room)
            with h5py.File(opened.raw, "r") as file:
                self.header = unseal(file.attrs["glove_ooc"], format, path)
                self.arrays = {name: opened.checked(file, name) for name in file["checksums"]}
        except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
            raise DamagedFileError(
                f"{path} is truncated, damaged or not a {format.kind} file of glove-ooc", path
            ) from error
        self.nbytes = opened.size if opened.mapped else 0


def kind_of(path: Path) -> str | None:
    """What an HDF5 file of glove-ooc says that it holds, or None for any other file."""
    try:
        with path.open("rb") as raw, h5py.File(raw, "r") as file:
            return str(json.loads(file.attrs["glove_ooc"])["kind"])
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, OverflowError):
        return None
