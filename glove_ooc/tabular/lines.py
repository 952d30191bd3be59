"""The text of a CSV, TSV or JSON Lines file, in chunks of whole lines."""

import codecs
from collections.abc import Iterator

import numpy as np

from glove_ooc.storage.buffers import BLOCK_BYTES, file_of
from glove_ooc.tabular import table
from glove_ooc.units import MIB

MAX_RECORD_BYTES = 16 * MIB
LONG_LINE = b'"\0"\0\n'  # stands for a longer line, and is a record in no format
TOO_LONG = f"is a record of over {MAX_RECORD_BYTES // MIB} MiB"

_BOM = codecs.BOM_UTF8


def line_chunks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut text into chunks of about a batch. Each line ends in a newline, and has no byte order mark."""
    file = file_of(_with_newlines(blocks))
    while chunk := file.read(table.BATCH_BYTES):
        if (start := chunk.rfind(b"\n") + 1) < len(chunk):
            chunk += (rest := file.readline(MAX_RECORD_BYTES))
            if len(chunk) - start > MAX_RECORD_BYTES:
                while rest and not rest.endswith(b"\n"):
                    rest = file.readline(BLOCK_BYTES)
                chunk = chunk[:start] + LONG_LINE
        if _BOM[:1] in chunk:
            chunk = chunk.removeprefix(_BOM).replace(b"\n" + _BOM, b"\n")
        yield chunk if chunk.endswith(b"\n") else chunk + b"\n"


def _with_newlines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Make each CRLF and each CR a newline. Deleting one byte is ten times as quick as replacing two."""
    after_cr = False
    for block in filter(None, blocks):
        block, after_cr = block.removeprefix(b"\n" * after_cr), block.endswith(b"\r")
        if b"\r" in block:
            raw = np.frombuffer(block, np.uint8)
            only_crlf = (raw.take(np.flatnonzero(raw == ord("\r")) + 1, mode="clip") == ord("\n")).all()
            block = (
                block.replace(b"\r", b"")
                if only_crlf
                else block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            )
        yield block


def working_bytes(chunk: bytes, source: table.Table, extra: int = 0) -> int:
    """Return the memory that parsing a chunk takes, and refuse a long record that the budget cannot hold."""
    size = table.COPIES * len(chunk) + extra
    if len(chunk) > 2 * MIB:
        source.wanted.require(size, f"a long record of {source.name}")
    return size
