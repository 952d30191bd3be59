"""Partition files: a partition's rows in id order, then an XXH3 digest for each CHECKED_BYTES of them.

Both parts are padded to whole pages. The manifest holds the digest of the second part.
"""

import contextlib
import mmap
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.errors import DamagedFileError
from glove_ooc.model.partitioning import CHECKED_BYTES, PAGE, Partition
from glove_ooc.native import Array
from glove_ooc.storage.checked_json import digest
from glove_ooc.storage.checksums import CheckedBytes, block_digests
from glove_ooc.storage.direct import allocate, transfer
from glove_ooc.storage.files import explained
from glove_ooc.storage.positioned import read_at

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


def _new_table(partition: Partition) -> Array:
    return np.asarray(allocate(partition.file_bytes - partition.data_bytes))


def _damaged(path: Path) -> DamagedFileError:
    return DamagedFileError(f"{path} is truncated or altered: it fails its checksum")


def require_whole(path: Path, partition: Partition) -> None:
    if not path.is_file():
        raise DamagedFileError(f"{path} is missing")
    if path.stat().st_size != partition.file_bytes:
        raise _damaged(path)


def _transfer(path: Path, offset: int, data: Array, *, write: bool) -> None:
    with explained("write" if write else "read", path):
        if transfer(path, offset, data.data, write=write) != len(data):
            raise _damaged(path)


class Writing:
    """A partition file being written over whatever is at `path`, in pieces of any order and unsynced."""

    def __init__(self, path: Path, partition: Partition) -> None:
        self._path, self._partition = path, partition
        self._table = _new_table(partition)
        with explained("write", path):
            path.touch()

    def move(self, start: int, piece: Array) -> None:
        digests = block_digests(piece, CHECKED_BYTES)
        self._table.view("<u8")[start // CHECKED_BYTES :][: len(digests)] = digests
        _transfer(self._path, start, piece, write=True)

    def finish(self) -> int:
        """Returns the file's digest."""
        _transfer(self._path, self._partition.data_bytes, self._table, write=True)
        return digest(self._table)


class Loading:
    """A partition file being read into memory, in pieces of any order, each of which is checked."""

    def __init__(self, path: Path, expected: int, partition: Partition) -> None:
        self._path, table = path, _new_table(partition)
        _transfer(path, partition.data_bytes, table, write=False)
        self._blocks = _blocks(path, table, expected, partition)

    def move(self, start: int, piece: Array) -> None:
        _transfer(self._path, start, piece, write=False)
        self._blocks.check(start, piece)


class CopyOnWrite:
    """A partition file that is mapped as `rows`. Changing them leaves the file alone.

    Each piece is made private before it is checked. So nothing unchecked is read later, no kernel waits for
    a page, and the file may be written over from its own map.
    """

    def __init__(self, path: Path, expected: int, partition: Partition) -> None:
        require_whole(path, partition)  # reading past the end of a map would be SIGBUS
        with explained("read", path), path.open("rb") as file:
            whole = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
        self._path, self.rows = path, whole[: partition.data_bytes]
        self._blocks = _blocks(path, whole[partition.data_bytes :].copy(), expected, partition)

    def move(self, start: int, piece: Array) -> None:
        self._advise(start, piece, "POSIX_FADV_WILLNEED")
        piece[::PAGE] |= 0
        self._advise(start, piece, "POSIX_FADV_DONTNEED")  # or a container would be charged for two copies
        self._blocks.check(start, piece)

    def _advise(self, start: int, piece: Array, advice: str) -> None:
        if hasattr(os, advice):
            with explained("read", self._path), self._path.open("rb") as file:
                os.posix_fadvise(file.fileno(), start, len(piece), getattr(os, advice))


def _blocks(path: Path, table: Array, expected: int, partition: Partition) -> CheckedBytes:
    """The rows of a file whose second part is `table`, which must have the digest `expected`."""
    if digest(table) != expected:
        raise _damaged(path)
    return CheckedBytes(path, "rows", partition.data_bytes, CHECKED_BYTES, table.view("<u8"))


class PartitionReader:
    """Reads ranges of a partition's words. One that holds its file open outlives the file's removal."""

    def __init__(self, path: Path, expected: int, partition: Partition, hold: bool) -> None:
        require_whole(path, partition)
        self._path, self._partition = path, partition
        with explained("read", path):
            self._held = path.open("rb") if hold else None
        try:
            self._fill(
                partition.data_bytes, table := np.empty(partition.file_bytes - partition.data_bytes, np.uint8)
            )
            self._blocks = _blocks(path, table, expected, partition)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._held:
            self._held.close()

    def words(self, start: int, stop: int) -> Array:
        word_bytes = self._partition.shape.word_bytes
        rows = self._blocks.read(self._fill, start * word_bytes, stop * word_bytes).view("<f4")
        return rows.reshape(-1, 2, self._partition.shape.width)

    def _fill(self, offset: int, data: Array) -> None:
        opening = contextlib.nullcontext(self._held) if self._held else None
        with explained("read", self._path), opening or self._path.open("rb") as file:
            read_at(file, offset, data)  # a short read fails the checksum
