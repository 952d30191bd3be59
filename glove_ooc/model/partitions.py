"""Partition files: a partition's rows in id order, then an XXH3 digest for each CHECKED_BYTES of them.

Both parts are padded to whole pages. The manifest holds the digest of the second part.
"""

import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from glove_ooc.errors import DamagedFileError
from glove_ooc.model.partitioning import CHECKED_BYTES, Plan
from glove_ooc.native import Array
from glove_ooc.storage.arrays import digest
from glove_ooc.storage.direct import allocate, transfer
from glove_ooc.storage.files import explained
from glove_ooc.units import ceil_div

FILE_NAMES = re.compile(r"partition-\d+\.\d+\.bin")


@dataclass(frozen=True)
class PartitionFile:
    """A file of a checkpoint. Its name is made from numbers, so it cannot lie outside the model folder."""

    partition: int
    generation: int  # of the checkpoint that it was written for
    digest: int

    @property
    def name(self) -> str:
        return f"partition-{self.partition:05d}.{self.generation:d}.bin"


def partition_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if FILE_NAMES.fullmatch(path.name)]


def _digests(data: Array) -> Array:
    starts = range(0, len(data), CHECKED_BYTES)
    return np.array([digest(data[start : start + CHECKED_BYTES]) for start in starts], "<u8")


def _new_table(plan: Plan) -> Array:
    return np.asarray(allocate(plan.partition_bytes - plan.data_bytes))


def _damaged(path: Path) -> DamagedFileError:
    return DamagedFileError(f"{path} is truncated or altered: it fails its checksum")


def require_whole(path: Path, plan: Plan) -> None:
    if not path.is_file():
        raise DamagedFileError(f"{path} is missing")
    if path.stat().st_size != plan.partition_bytes:
        raise _damaged(path)


def _transfer(path: Path, offset: int, data: Array, *, write: bool) -> None:
    with explained("write" if write else "read", path):
        if transfer(path, offset, data.data, write=write) != len(data):
            raise _damaged(path)


class Writing:
    """A partition file being written over whatever is at `path`, in pieces of any order and unsynced."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self._path, self._plan = path, plan
        self._table = _new_table(plan)
        with explained("write", path):
            path.touch()

    def move(self, start: int, piece: Array) -> None:
        digests = _digests(piece)
        self._table.view("<u8")[start // CHECKED_BYTES :][: len(digests)] = digests
        _transfer(self._path, start, piece, write=True)

    def finish(self) -> int:
        """Returns the file's digest."""
        _transfer(self._path, self._plan.data_bytes, self._table, write=True)
        return digest(self._table)


class Loading:
    """A partition file being read into memory, in pieces of any order, each of which is checked."""

    def __init__(self, path: Path, expected: int, plan: Plan) -> None:
        self._path, self._table = path, _new_table(plan)
        _transfer(path, plan.data_bytes, self._table, write=False)
        if digest(self._table) != expected:
            raise _damaged(path)

    def move(self, start: int, piece: Array) -> None:
        _transfer(self._path, start, piece, write=False)
        _verify(self._path, piece, start, self._table)


def _verify(path: Path, data: Array, offset: int, table: Array) -> None:
    digests = _digests(data)
    if not np.array_equal(digests, table.view("<u8")[offset // CHECKED_BYTES :][: len(digests)]):
        raise _damaged(path)


class PartitionReader:
    """Reads ranges of a partition's words. One that holds its file open outlives the file's removal."""

    def __init__(self, path: Path, expected: int, plan: Plan, hold: bool) -> None:
        require_whole(path, plan)
        self._path, self._plan, self._lock = path, plan, threading.Lock()
        with explained("read", path):
            self._held = path.open("rb") if hold else None
        self._table = self._read(plan.data_bytes, plan.partition_bytes)
        if digest(self._table) != expected:
            self.close()
            raise _damaged(path)

    def close(self) -> None:
        if self._held:
            self._held.close()

    def words(self, start: int, stop: int) -> Array:
        word_bytes = self._plan.shape.word_bytes
        first = start * word_bytes // CHECKED_BYTES * CHECKED_BYTES
        last = min(ceil_div(stop * word_bytes, CHECKED_BYTES) * CHECKED_BYTES, self._plan.data_bytes)
        data = self._read(first, last)
        _verify(self._path, data, first, self._table)
        rows = data[start * word_bytes - first : stop * word_bytes - first].view("<f4")
        return rows.reshape(-1, 2, self._plan.shape.width)

    def _read(self, start: int, stop: int) -> Array:
        data = np.empty(stop - start, np.uint8)

        def fill(file: BinaryIO) -> None:
            file.seek(start)
            file.readinto(data)  # type: ignore[attr-defined]  # a short read fails the checksum

        with explained("read", self._path):
            if self._held:
                with self._lock:
                    fill(self._held)
            else:
                with self._path.open("rb") as file:
                    fill(file)
        return data
