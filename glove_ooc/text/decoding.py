"""Bytes to blocks of UTF-8: other encodings, and bad lines.

Whatever cannot be decoded stays a byte that is not UTF-8, so that one place treats all bad text alike.
"""

import codecs
import functools
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from glove_ooc.errors import InputError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.storage.blocks import BLOCK_BYTES, blocks_of
from glove_ooc.storage.files import explained
from glove_ooc.units import KIB

_SLICE_BYTES = 16 * KIB
_KEEP_BAD = "glove_ooc.keep_bad"
_LINE_END = re.compile(b"[\n\r]")


def _keep_bad(error: UnicodeError) -> tuple[str | bytes, int]:
    if isinstance(error, UnicodeEncodeError):
        return b"\xff" * (error.end - error.start), error.end
    assert isinstance(error, UnicodeDecodeError)
    return "\udcff", error.end


codecs.register_error(_KEEP_BAD, _keep_bad)


def to_utf8(text: str) -> bytes:
    return text.encode("utf-8", _KEEP_BAD)


def from_utf8(text: bytes) -> str:
    """Decode text so that `to_utf8` gives one bad byte wherever there would be a replacement character."""
    return text.decode("utf-8", _KEEP_BAD)


def is_utf8(settings: TextSettings) -> bool:
    return settings.encoding in ("utf-8", "utf-8-sig")


def bad_byte(place: str, text: bytes | bytearray, at: int, settings: TextSettings) -> str:
    """The message for the NUL or undecodable byte `text[at]`."""
    before = _LINE_END.split(text[max(0, at - 30) : at])[-1].decode(errors="ignore")
    where = f"after '{printable(before)}'" if before else "at its start"
    if text[at] == 0:
        problem, example = "a NUL byte", "utf-16"
    elif is_utf8(settings):
        problem, example = f"byte 0x{text[at]:02x}, which is not UTF-8,", "cp949, utf-16 or latin-1"
    else:
        problem, example = f"bytes that are not {settings.encoding}", "utf-8"
    return (
        f"{place} has {problem} {where}: name the text's --encoding (such as {example}),"
        " or use --errors replace or --errors skip"
    )


def first_bad(text: bytes) -> int | None:
    """The place of the first NUL or undecodable byte."""
    nul = text.find(0)
    if nul < 0 and text.isascii():
        return None
    try:
        (text if nul < 0 else text[:nul]).decode()
    except UnicodeDecodeError as error:
        return error.start
    return None if nul < 0 else nul


def _decoded(blocks: Iterable[bytes], encoding: str, errors: str) -> Iterator[str]:
    # A decoder shrinks each result in place, and glibc then strands hundreds of buffers of that size.
    slices = (block[at : at + _SLICE_BYTES] for block in blocks for at in range(0, len(block), _SLICE_BYTES))
    return codecs.iterdecode(slices, encoding, errors)


def transcoded(blocks: Iterable[bytes], name: str, encoding: str) -> Iterator[bytes]:
    try:
        yield from map(to_utf8, _decoded(blocks, encoding, _KEEP_BAD))
    except UnicodeError as error:
        raise InputError(
            f"cannot read {name} as {encoding} ({error}): name its exact --encoding, such as utf-16-le"
        ) from error


def blank_bad_lines(blocks: Iterable[bytes], scratch: Path | None) -> Iterator[bytes]:
    """Overwrite each bad line with one NUL and spaces, so that all offsets stay as they are.

    A line that spans blocks is held back until its end, on disk if it is long.
    """
    with tempfile.SpooledTemporaryFile(4 * BLOCK_BYTES, dir=str(scratch) if scratch else None) as held:
        disk = functools.partial(explained, "hold a long line in", scratch or "the temporary folder")
        for block in blocks:
            stop = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            end = _LINE_END.search(block, 0, stop)
            start = end.start() if end else len(block)
            with disk():
                held.write(block[:start])
                if end:
                    yield from _release(held)
                    yield _blank_whole_lines(block[start:stop])
                    held.write(block[stop:])
        with disk():
            yield from _release(held)


def _is_good(blocks: Iterable[bytes]) -> bool:
    try:
        return not any("\0" in text for text in _decoded(blocks, "utf-8", "strict"))
    except UnicodeDecodeError:
        return False


def _blank_whole_lines(text: bytes) -> bytes:
    if _is_good([text]):
        return text
    return re.sub(
        b"[^\n\r]+", lambda line: line[0] if first_bad(line[0]) is None else b"\0".ljust(len(line[0])), text
    )


def _release(line: IO[bytes]) -> Iterator[bytes]:
    line.seek(0)
    good = _is_good(blocks_of(line))
    line.seek(0)
    for index, block in enumerate(blocks_of(line)):
        yield block if good else (b" " if index else b"\0").ljust(len(block))
    line.seek(0)
    line.truncate()
