"""Decompressing gzip, bzip2, xz and Zstandard, and the one report of an archive that is damaged."""

import bz2
import contextlib
import errno
import lzma
import re
from collections.abc import Callable, Generator, Iterator
from typing import IO, Any, cast

from glove_ooc.errors import GloveError, InputError
from glove_ooc.storage.buffers import BLOCK_BYTES, blocks_of

MAGIC_BYTES = 10  # these tell how a stream is compressed
_MAGIC = {
    ".gz": re.compile(rb"\x1f\x8b"),
    ".bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    ".xz": re.compile(rb"\xfd7zXZ\0"),
    ".zst": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),  # pzstd starts with a skippable frame
}
_PARQUET_MAGIC = b"PAR1\x15"  # a name such as a.parquet.gz may only tell how its pages are compressed
COMPRESSED_SUFFIXES = tuple(_MAGIC)
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {".bz2": bz2.BZ2Decompressor, ".xz": lzma.LZMADecompressor}


@contextlib.contextmanager
def unpacking(name: object, kind: str = "") -> Iterator[None]:
    """Report any failure of a library that unpacks the file `name`. Their errors have no common base.

    `kind` is what the file was taken for, where that may be the mistake.
    """
    try:
        yield
    except (GloveError, MemoryError):
        raise
    except Exception as error:
        # EINVAL comes of seeking to an offset that is damaged.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise InputError(f"cannot read {name}: {error.strerror}") from error
        cause, otherwise = " ".join(str(error).split())[:300], f", or is not {kind}" if kind else ""
        raise InputError(
            f"{name} is truncated or damaged{otherwise} ({cause}): fetch or make it again"
        ) from error


def compression_of(name: str, prefix: bytes) -> str:
    """The suffix of the compression that a file's name or first bytes show, or nothing."""
    named = (suffix for suffix in _MAGIC if name.endswith(suffix) and not prefix.startswith(_PARQUET_MAGIC))
    return next(named, "") or next((suffix for suffix, magic in _MAGIC.items() if magic.match(prefix)), "")


def decompressed(raw: IO[bytes], suffix: str, name: str) -> Generator[bytes]:
    """The blocks in `raw`, which has the compression of `suffix` or none.

    No child process takes part, since it would escape the memory budget.
    """
    with unpacking(name):
        if not suffix:
            yield from blocks_of(raw)
        elif suffix in _DECOMPRESSORS:
            yield from _streams(raw, _DECOMPRESSORS[suffix])
        else:
            from xopen import xopen  # it loads several libraries, which most commands do not need

            with xopen(cast(Any, raw), "rb", threads=0, format=suffix[1:]) as file:
                yield from blocks_of(file)
                if raw.tell() == 0 or raw.read(1):
                    raise EOFError("it does not end where its compressed data does")


def _streams(raw: IO[bytes], new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Every stream in turn. Python's own files stop in silence at xz's padding, or at a damaged header."""
    data = b""
    while True:
        decompressor = new_decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or raw.read(BLOCK_BYTES // 4)):
                raise EOFError("it ends inside its compressed data")
            block, data = decompressor.decompress(data, BLOCK_BYTES), b""
            if block:
                yield block
        data = decompressor.unused_data
        while not (data := data.lstrip(b"\0")):
            if not (data := raw.read(BLOCK_BYTES)):
                return
