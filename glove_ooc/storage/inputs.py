"""Opening users' files, other than corpora."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from glove_ooc.errors import InputError
from glove_ooc.storage.archives import Content, members
from glove_ooc.storage.buffers import file_of
from glove_ooc.storage.compression import COMPRESSED_SUFFIXES, unpacking

_LISTED_MEMBERS = 10


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """The bytes of a user's file, decompressed if need be. Of a zip or tar, those of the one file in it."""
    with opened_content(path) as content:
        yield file_of(content.blocks())


@contextlib.contextmanager
def opened_content(path: Path) -> Iterator[Content]:
    """The content of a user's file, or of the one file in a zip or tar."""
    with _whole_file(path) as content:
        if not content.is_archive:
            yield content
            return
        name = f"{path}/{member_name(path)}"
        with (
            contextlib.closing(members(content)) as found,
            contextlib.closing(Content(next(found)[1], name)) as member,
        ):
            yield member


def member_name(path: Path) -> str | None:
    """The name of the one file in a zip or tar, or None if `path` is neither. More files are refused."""
    return _member_name(path, path.stat().st_mtime_ns if path.exists() else 0)


@functools.lru_cache(maxsize=4)  # listing a tar takes a whole pass over it
def _member_name(path: Path, changed: int) -> str | None:
    with _whole_file(path) as content:
        if not content.is_archive:
            return None
        with contextlib.closing(members(content)) as found:
            names = [name for name, _ in itertools.islice(found, _LISTED_MEMBERS + 1)]
    if len(names) != 1:
        listed = ", ".join(names[:_LISTED_MEMBERS] + ["and more"] * (len(names) > _LISTED_MEMBERS))
        raise InputError(
            f"{path} holds several files ({listed}): unpack the one you want"
            if names
            else f"{path} holds no file"
        )
    return names[0]


@contextlib.contextmanager
def _whole_file(path: Path) -> Iterator[Content]:
    if not path.is_file():
        problem = "is not a regular file: save its contents to one" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}")
    with unpacking(path):
        raw = path.open("rb")
    with raw, contextlib.closing(Content(raw, str(path), str(path))) as content:
        yield content


def compression(path: Path) -> str:
    """The suffix that says how a file is compressed, or nothing."""
    return path.suffix.lower() if path.suffix.lower() in COMPRESSED_SUFFIXES else ""


def plain_name(path: Path) -> str:
    return path.stem if compression(path) else path.name
