"""Dropping the lines that are not text, for `--errors skip`."""

import functools
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from glove_ooc.native.utf8 import first_bad
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.buffers import BLOCK_BYTES, blocks_of
from glove_ooc.storage.decoding import ANY_LINE_END
from glove_ooc.storage.files import explained

_CHARACTER_BYTES = 4


def blank_bad_lines(blocks: Iterable[bytes], scratch: Path | None, runtime: Runtime) -> Iterator[bytes]:
    """Overwrite each bad line with one NUL and spaces, so that all offsets stay as they are.

    A line that spans blocks is held back until its end, on disk if it is long.
    """
    with tempfile.SpooledTemporaryFile(4 * BLOCK_BYTES, dir=str(scratch) if scratch else None) as held:
        disk = functools.partial(explained, "hold a long line in", scratch or "the temporary folder")
        for block, start, whole in runtime.map(_whole_lines, blocks, 3 * BLOCK_BYTES):
            with disk():
                held.write(block[:start])
                if whole:
                    yield from _release(held)
                    yield whole
                    held.write(block[start + len(whole) :])
        with disk():
            yield from _release(held)


def _whole_lines(block: bytes) -> tuple[bytes, int, bytes]:
    """Return a block, the place of its first line end, and its whole lines with the bad ones blank."""
    newline = block.rfind(b"\n")
    stop = max(newline, block.rfind(b"\r", newline + 1)) + 1
    first = ANY_LINE_END.search(block, 0, stop)
    start = first.start() if first else len(block)
    lines = block[start:stop]
    return block, start, lines if first_bad(lines) is None else re.sub(b"[^\n\r]+", _blank_if_bad, lines)


def _blank_if_bad(line: re.Match[bytes]) -> bytes:
    return line[0] if first_bad(line[0]) is None else b"\0".ljust(len(line[0]))


def _release(line: IO[bytes]) -> Iterator[bytes]:
    """Empty the file of the line that it holds."""
    line.seek(0)
    good = _is_good(blocks_of(line))
    line.seek(0)
    for index, block in enumerate(blocks_of(line)):
        yield block if good else (b" " if index else b"\0").ljust(len(block))
    line.seek(0)
    line.truncate()


def _is_good(blocks: Iterable[bytes]) -> bool:
    rest = b""  # perhaps the start of a character that the next block ends
    for block in blocks:
        at = first_bad(text := rest + block)
        if len(rest := b"" if at is None else text[at:]) >= _CHARACTER_BYTES:
            break
    return not rest
