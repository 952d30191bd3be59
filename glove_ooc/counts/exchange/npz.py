"""Reading the entries of a matrix that `scipy.sparse.save_npz` wrote, in any amount of memory."""

import contextlib
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from glove_ooc.counts.file import Pairs
from glove_ooc.counts.row_starts import RowStarts
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage import files
from glove_ooc.storage.compression import unpacking
from glove_ooc.storage.npy import read_header
from glove_ooc.units import MIB

_INDEX_NAMES = {"csr": ("indptr", "indices"), "csc": ("indptr", "indices"), "coo": ("row", "col")}
_NUMBERS = "biuf"
_WIDEST_ITEM = 64  # bytes, for the name of a format


class Entries(NamedTuple):
    """The entries of another tool's matrix, in any order."""

    total: int
    read: Callable[[int, int], Pairs]  # ids from 0


def read_items(path: Path, dtype: np.dtype[Any], start: int, stop: int) -> Array:
    """Read some of the items of a file that holds nothing else."""
    with files.explained("read", path):
        return np.fromfile(path, dtype, stop - start, offset=start * dtype.itemsize)


def _understood(path: Path) -> contextlib.AbstractContextManager[None]:
    return unpacking(path, "a whole sparse matrix from scipy.sparse.save_npz")


@contextlib.contextmanager
def _opened(path: Path, name: str, kinds: str) -> Iterator[tuple[IO[bytes], int, np.dtype[Any]]]:
    """Read an array's bytes, length and type, which must agree. `kinds` are NumPy's letters for types."""
    with _understood(path), zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as stream:
        shape, _, dtype = read_header(stream)
        length = math.prod(shape)
        plain = dtype.kind in kinds and 0 < dtype.itemsize <= _WIDEST_ITEM and len(shape) <= 1
        if not plain or length * dtype.itemsize != archive.getinfo(stream.name).file_size - stream.tell():
            raise ValueError(f"its {name} are not {length} plain numbers")
        yield stream, length, dtype


class _Member:
    """An array of an archive, unpacked to scratch so that any part of it can be read."""

    def __init__(self, path: Path, name: str, kinds: str, folder: Path, runtime: Runtime) -> None:
        self._path = folder / f"npz-{name}.npy"
        with _opened(path, name, kinds) as (stream, self.size, self._dtype):
            size = self.size * self._dtype.itemsize
            files.require_disk({folder: size})
            with (
                files.publishing(self._path) as copy,
                runtime.report.progress(f"unpacking {name}", size, "B") as advance,
            ):
                while copy.tell() < size:
                    runtime.stop.check()
                    with _understood(path):  # or a failure to read would pass for one to write
                        if not (block := stream.read(MIB)):
                            raise ValueError(f"its {name} are cut short")
                    copy.write(block)
                    advance(len(block))

    def read(self, start: int, stop: int) -> Array:
        return read_items(self._path, self._dtype, start, stop)


def npz_size(path: Path) -> int:
    """Return the number of entries, which the size of a compressed matrix does not tell."""
    with _opened(path, "data", _NUMBERS) as (_, length, _):
        return length


def npz_entries(path: Path, words: int, folder: Path, runtime: Runtime) -> Entries:
    """Return the entries of a CSR, CSC or COO matrix with a row and a column for each word."""

    def member(name: str, kinds: str) -> _Member:
        return _Member(path, name, kinds, folder, runtime)

    with _understood(path):
        format = member("format", "SU").read(0, 1).tobytes().replace(b"\0", b"").decode()
        if format not in _INDEX_NAMES:
            raise InputError(f"{path} holds a matrix of the format {format!r}: save it as CSR, CSC or COO")
        if (shape := tuple(member("shape", "iu").read(0, 3).tolist())) != (words, words):
            raise InputError(f"{path} has the shape {shape}, but --vocab lists {words:,} words")
        values = member("data", _NUMBERS)
        first, second = (member(name, "iu") for name in _INDEX_NAMES[format])
        if second.size != values.size or first.size != (values.size if format == "coo" else words + 1):
            raise ValueError("its arrays differ in length")
        if format == "coo":
            return Entries(
                values.size, lambda *span: Pairs(*(m.read(*span) for m in (first, second, values)))
            )
        starts = RowStarts(first.read, words, values.size)

    def read(start: int, stop: int) -> Pairs:
        outer, inner = starts.rows(start, stop), second.read(start, stop)
        return Pairs(*((outer, inner) if format == "csr" else (inner, outer)), values.read(start, stop))

    return Entries(values.size, read)
