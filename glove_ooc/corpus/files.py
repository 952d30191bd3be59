"""The files and pipes that a corpus is made of."""

import fnmatch
import functools
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

from glove_ooc.errors import InputError, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.storage.buffers import BLOCK_BYTES, blocks_of, file_of
from glove_ooc.storage.compression import MAGIC_BYTES
from glove_ooc.storage.files import explained
from glove_ooc.tabular.formats import is_side_file
from glove_ooc.tabular.table import caseless, partitions_of
from glove_ooc.units import MIB

# What Windows and macOS put into folders, and the unfinished parts of Spark and Hadoop.
_LITTER = re.compile(r"(^|/)(desktop\.ini|Thumbs\.db|__MACOSX|_temporary)(/|$)", re.IGNORECASE)
_ARCHIVE_NAME = re.compile(r"\.(zip|tgz|tbz2?|txz|tar(\.\w+)?)$", re.IGNORECASE)
_READERS, _READ_BYTES = 4, 2 * MIB


@dataclass(frozen=True, slots=True)
class File:
    name: str
    size: int
    modified: int  # in nanoseconds, when the file was found
    below: int | None = None  # where its path below a folder that was given starts in its name

    def open(self) -> BinaryIO:
        with explained("read", self.name):
            return Path(self.name).open("rb")

    def require_unchanged(self) -> None:
        """Refuse a file that has changed since it was found: its digest is not that of what was read."""
        if ((status := _status(self.name)).st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise InputError(f"{self.name} changed while it was being read: run the command again")

    def _blocks(self, file: BinaryIO) -> Iterator[bytes]:
        """Yield the content. A large file is read on a few threads, since that takes longer than hashing."""

        def read(start: int) -> bytes:
            with self.open() as own:
                own.seek(start)
                return own.read(_READ_BYTES)

        if self.size <= _READERS * _READ_BYTES:
            return blocks_of(file)
        return Runtime(2 * _READERS * _READ_BYTES, _READERS).map(
            read, range(0, self.size, _READ_BYTES), _READ_BYTES
        )

    def digest(self, whole: bool) -> bytes:
        """Return a digest of the whole content, or else of the size, the time of change and both ends."""
        digest = xxhash.xxh3_128()
        with explained("read", self.name), self.open() as file:
            if whole:
                for block in self._blocks(file):
                    digest.update(block)
            else:
                status = os.fstat(file.fileno())
                digest.update(b"%d %d " % (status.st_size, status.st_mtime_ns) + file.read(MIB))
                file.seek(max(file.tell(), status.st_size - MIB))
                digest.update(file.read(MIB))
        return digest.digest()


class Stream:
    """Bytes that come only once, hashed as they pass."""

    below = None

    def __init__(self, name: str, blocks: Iterable[bytes]) -> None:
        self.name = name
        self._digest = xxhash.xxh3_128()
        self._blocks = map(self._hashed, blocks)
        self._started = False

    def _hashed(self, block: bytes) -> bytes:
        self._started = True
        self._digest.update(block)
        return block

    def open(self) -> BinaryIO:
        if self._started:
            raise UsageError(f"{self.name} can be read only once")
        return file_of(self._blocks)

    def digest(self, whole: bool) -> bytes:
        """Return a digest of the whole stream, for which this reads what is left."""
        for _ in self._blocks:
            pass
        return self._digest.digest()


def find_files(paths: Iterable[Any], exclude: Sequence[Path], settings: TextSettings) -> list[File | Stream]:
    """Find the files and pipes that `paths` name. Folders are searched without the paths in `exclude`."""
    excluded = frozenset(os.path.realpath(path) for path in exclude)
    sources: list[File | Stream] = []
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"the corpus mixes paths with a {type(path).__name__}")
        name = os.fspath(path)
        if name != "-" and os.path.realpath(name) in excluded:
            raise UsageError(f"{name} is an input, so it cannot be an output or the work folder")
        if name == "-":
            sources.append(Stream("standard input", _standard_input()))
        elif stat.S_ISREG((status := _status(name)).st_mode):
            sources.append(File(name, status.st_size, status.st_mtime_ns))
        elif not stat.S_ISDIR(status.st_mode):
            sources.append(Stream(name, _pipe(name)))
        else:
            sources += folder_files(name, bool(settings.column), settings.include or (), excluded)
    return sources


def folder_files(
    folder: str, tables: bool, include: Sequence[str] = (), excluded: frozenset[str] = frozenset()
) -> list[File]:
    """List a folder's files in order. An empty one, such as Spark's _SUCCESS, may have any name."""
    below = len(folder)
    found = (file for file in _walk(folder, excluded, below) if is_included(file.name[below:], include))
    if files := [file for file in found if not (file.size and is_left_out(file.name, below, tables))]:
        return sorted(files, key=lambda file: os.fsencode(file.name))
    raise nothing_to_read(f"the folder {folder}", include)


def is_left_out(name: str, below: int, tables: bool) -> bool:
    """Tell whether a file of a folder or archive, whose own name ends at `below`, is no part of its data."""
    path = name[below:].replace(os.sep, "/")
    if tables and "/_delta_log/" in f"/{path}":
        raise InputError(
            f"{name[:below]} holds a Delta table, whose files include rows that were deleted:"
            " save it as plain Parquet"
        )
    return bool(_LITTER.search(path)) or (tables and is_side_file(path))


def with_partitions(digest: bytes, name: str, columns: Sequence[str]) -> bytes:
    """Add to a file's digest the values of the wanted columns that it has from its folders' names."""
    partitions = partitions_of(name) if columns and "=" in name else {}
    values = [partitions[key] for key in map(caseless, columns) if key in partitions]
    return xxhash.xxh3_128_digest(digest + ascii(values).encode()) if values else digest


def is_included(path: str, include: Sequence[str]) -> bool:
    """Tell whether to read the file at `path` below a folder or archive that was given.

    A glob may match the file's name, the end of its path, or a folder or archive that holds it. An archive is
    looked into in any case, as a folder is.
    """
    if not include or _ARCHIVE_NAME.search(path):
        return True
    globs = (glob.removeprefix("./").replace("**/", "").strip("/") for glob in include)
    return any(fnmatch.fnmatchcase(f"/{path.replace(os.sep, '/')}/", f"*/{glob}/*") for glob in globs)


def nothing_to_read(place: str, include: Sequence[str]) -> InputError:
    which = f"that match --include {' or '.join(map(repr, include))}" if include else "to read"
    return InputError(f"{place} holds no files {which} (names that start with . are left out)")


def _status(name: str) -> os.stat_result:
    try:
        status = os.stat(name)  # noqa: PTH116 (a Path would take "" for the current folder)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name or repr(name)}: {getattr(error, 'strerror', error)}") from error
    if not os.access(name, os.R_OK):
        raise InputError(f"cannot read {name}: Permission denied")
    return status


def _walk(folder: str, excluded: frozenset[str], below: int) -> Iterator[File]:
    """Yield the files under a folder. Links are followed, except back to a folder that is being read."""
    real = os.path.realpath(folder)
    excluded |= {real}
    with explained("read", folder), os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".")]
    for entry in entries:
        if (os.path.realpath(entry) if entry.is_symlink() else str(Path(real, entry.name))) in excluded:
            continue
        status = _status(entry.path)
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(entry.path, excluded, below)
        elif stat.S_ISREG(status.st_mode):
            yield File(entry.path, status.st_size, status.st_mtime_ns, below)


def _standard_input() -> Iterator[bytes]:
    if sys.stdin is None:
        raise InputError("cannot read standard input: it is closed")
    with explained("read", "standard input"):
        yield from _arriving(sys.stdin.buffer)


def _pipe(name: str) -> Iterator[bytes]:
    with explained("read", name), Path(name).open("rb") as pipe:
        yield from _arriving(pipe)


def _arriving(pipe: Any) -> Iterator[bytes]:
    """Read a pipe's blocks, by one system call each: a longer read could block with a signal unhandled."""
    yield pipe.read(MAGIC_BYTES)  # these tell how it is compressed, so they must come together
    yield from iter(functools.partial(pipe.read1, BLOCK_BYTES), b"")
