"""What a corpus is made of: files, pipes, and iterables of lines or token lists."""

import functools
import itertools
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import xxhash

from glove_ooc.errors import InputError, UsageError
from glove_ooc.storage.files import explained
from glove_ooc.text.characters import BOM
from glove_ooc.text.decoding import BLOCK_BYTES, blocks_of, file_of, to_utf8
from glove_ooc.units import MIB

CorpusSource: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Iterable[str]]

_MAGIC_BYTES = 8  # these tell how a stream is compressed, so they must come together
_WHITESPACE = re.compile(r"\s")


@dataclass(frozen=True, slots=True)
class File:
    name: str
    size: int

    def open(self) -> BinaryIO:
        with explained("read", self.name):
            return Path(self.name).open("rb")

    def digest(self, whole: bool) -> bytes:
        """A digest of the whole content, or else of the size, the time of change and both ends."""
        digest = xxhash.xxh3_128()
        with explained("read", self.name), self.open() as file:
            if whole:
                for block in blocks_of(file):
                    digest.update(block)
            else:
                status = os.fstat(file.fileno())
                digest.update(b"%d %d " % (status.st_size, status.st_mtime_ns) + file.read(MIB))
                file.seek(max(file.tell(), status.st_size - MIB))
                digest.update(file.read(MIB))
        return digest.digest()


class Stream:
    """Bytes that come only once, hashed as they pass."""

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
        """A digest of the whole stream, for which this reads what is left."""
        for _ in self._blocks:
            pass
        return self._digest.digest()


class Lines(Stream):
    """Text from Python, which is neither compressed nor encoded."""


class TokenLists(Lines):
    """Lists of tokens from Python. They are joined by spaces, and must be split at those alone."""


TextSource: TypeAlias = File | Stream


def find_sources(source: CorpusSource, exclude: Sequence[Path]) -> list[TextSource]:
    if isinstance(source, str | os.PathLike):
        return _expand([source], exclude)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise UsageError(f"a corpus is a path, paths, lines or token lists, not {type(source).__name__}")
    if isinstance(source, list | tuple) and any(map(_is_path, source)):
        return _expand(source, exclude)
    rest: Iterator[Any] = iter(source)
    first = list(itertools.islice(rest, 1))
    items = itertools.chain(first, rest)
    if first and isinstance(first[0], os.PathLike):
        return _expand(items, exclude)
    if first and not isinstance(first[0], str):
        return [TokenLists("the corpus", _encoded(map(_joined, items, itertools.count(1))))]
    return [Lines("the corpus", _encoded(map(_line, items, itertools.count(1))))]


def _is_path(item: object) -> bool:
    if isinstance(item, str):
        return item == "-" or os.path.exists(item)  # noqa: PTH110 (Path.exists raises for a long line)
    return isinstance(item, os.PathLike)


def _expand(paths: Iterable[Any], exclude: Sequence[Path]) -> list[TextSource]:
    excluded = frozenset(os.path.realpath(path) for path in exclude)
    sources: list[TextSource] = []
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"the corpus mixes paths with a {type(path).__name__}")
        name = os.fspath(path)
        if name != "-" and os.path.realpath(name) in excluded:
            raise UsageError(f"{name} is an input, so it cannot be an output or the work folder")
        if name == "-":
            sources.append(Stream("standard input", _standard_input()))
        elif stat.S_ISREG((status := _status(name)).st_mode):
            sources.append(File(name, status.st_size))
        elif not stat.S_ISDIR(status.st_mode):
            sources.append(Stream(name, _pipe(name)))
        elif files := sorted(_walk(name, excluded), key=lambda file: os.fsencode(file.name)):
            sources += files
        else:
            raise InputError(
                f"the folder {name} holds no files to read (names that start with . are left out)"
            )
    return sources


def _status(name: str) -> os.stat_result:
    try:
        status = os.stat(name)  # noqa: PTH116 (a Path would take "" for the current folder)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name or repr(name)}: {getattr(error, 'strerror', error)}") from error
    if not os.access(name, os.R_OK):
        raise InputError(f"cannot read {name}: Permission denied")
    return status


def _walk(folder: str, excluded: frozenset[str]) -> Iterator[File]:
    """The files under a folder. Links are followed, except back to a folder that is being read."""
    real = os.path.realpath(folder)
    excluded |= {real}
    with explained("read", folder), os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".")]
    for entry in entries:
        if (os.path.realpath(entry) if entry.is_symlink() else str(Path(real, entry.name))) in excluded:
            continue
        status = _status(entry.path)
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(entry.path, excluded)
        elif stat.S_ISREG(status.st_mode):
            yield File(entry.path, status.st_size)


def _standard_input() -> Iterator[bytes]:
    if sys.stdin is None:
        raise InputError("cannot read standard input: it is closed")
    with explained("read", "standard input"):
        yield from _arriving(sys.stdin.buffer)


def _pipe(name: str) -> Iterator[bytes]:
    with explained("read", name), Path(name).open("rb") as pipe:
        yield from _arriving(pipe)


def _arriving(pipe: Any) -> Iterator[bytes]:
    """A pipe's blocks, by one system call each: a longer read could block with a signal unhandled."""
    yield pipe.read(_MAGIC_BYTES)
    yield from iter(functools.partial(pipe.read1, BLOCK_BYTES), b"")


def _line(item: object, number: int) -> str:
    if not isinstance(item, str):
        raise InputError(f"item {number} of the corpus is a {type(item).__name__}, among lines of type str")
    return item


def _joined(item: Any, number: int) -> str:
    try:
        if isinstance(item, str):
            raise TypeError
        tokens = list(item)
        letters = "".join(tokens)
    except TypeError:
        raise InputError(
            f"item {number} of the corpus is {item!r:.60}: give only lines (str) or only lists of str tokens"
        ) from None
    if _WHITESPACE.search(letters):
        token = next(filter(_WHITESPACE.search, tokens))
        raise InputError(
            f"the token {token!r:.60} in item {number} of the corpus holds whitespace, which no vector file"
            " can keep: split it, or join its parts with _"
        )
    return " ".join(tokens).replace(BOM, "")


def _encoded(lines: Iterable[str]) -> Iterator[bytes]:
    block = bytearray()
    for line in lines:
        for start in range(0, len(line) + 1, BLOCK_BYTES):
            if len(block) >= BLOCK_BYTES:
                yield bytes(block)
                block.clear()
            block += to_utf8(line[start : start + BLOCK_BYTES])
        if not line.endswith("\n"):
            block += b"\n"
    yield bytes(block)
