"""The text of a CSV, TSV or JSON Lines file, in chunks of whole lines."""

import codecs
import io
from collections.abc import Iterator

from glove_ooc.storage.buffers import BLOCK_BYTES, file_of
from glove_ooc.tabular import table
from glove_ooc.units import MIB

MAX_RECORD_BYTES = 16 * MIB
LONG_LINE = b'"\0"\0\n'  # stands for a longer line, and is a record in no format
TOO_LONG = f"is a record of over {MAX_RECORD_BYTES // MIB} MiB"

_BOM = codecs.BOM_UTF8


def line_chunks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut text into chunks of about a batch. Each line ends in a newline, and has no byte order mark."""
    file = io.TextIOWrapper(file_of(blocks), "latin-1")  # it makes all line ends alike, and changes no more
    while chunk := file.read(table.BATCH_BYTES).encode("latin-1"):
        if (start := chunk.rfind(b"\n") + 1) < len(chunk):
            chunk += file.readline(MAX_RECORD_BYTES).encode("latin-1")
            if len(chunk) - start > MAX_RECORD_BYTES:
                rest = chunk[-1:].decode("latin-1")
                while rest and not rest.endswith("\n"):
                    rest = file.readline(BLOCK_BYTES)
                chunk = chunk[:start] + LONG_LINE
        if _BOM[:1] in chunk:
            chunk = chunk.removeprefix(_BOM).replace(b"\n" + _BOM, b"\n")
        yield chunk if chunk.endswith(b"\n") else chunk + b"\n"


def working_bytes(chunk: bytes, source: table.Table, extra: int = 0) -> int:
    """Return the memory that parsing a chunk takes, and refuse a long record that the budget cannot hold."""
    size = table.COPIES * len(chunk) + extra
    if len(chunk) > 2 * MIB:
        source.wanted.require(size, f"a long record of {source.name}")
    return size
