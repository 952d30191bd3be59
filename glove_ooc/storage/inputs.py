"""Opening users' files, other than corpora."""

import contextlib
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from glove_ooc.errors import InputError

ARCHIVE_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """The bytes of a user's file, decompressed if need be."""
    if not path.is_file():
        problem = "is not a regular file: save its contents to one" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}")
    try:
        with xopen(path, "rb", threads=0) as stream:
            yield stream
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        # Which library decompresses is xopen's choice, and their errors have no common base.
        library = any(name in type(error).__module__ for name in ("isal", "gzip", "zlib", "zstd"))
        if library or isinstance(error, OSError | EOFError | lzma.LZMAError | zlib.error):
            raise InputError(f"{path} is a truncated or damaged archive ({error}): copy it again") from error
        raise


def compression(path: Path) -> str:
    """The suffix that says how a file is compressed, or nothing."""
    return path.suffix.lower() if path.suffix.lower() in ARCHIVE_SUFFIXES else ""


def plain_name(path: Path) -> str:
    return path.stem if compression(path) else path.name
