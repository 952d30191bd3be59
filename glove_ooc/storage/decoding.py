"""Bytes to text: other encodings, and what cannot be decoded.

Whatever cannot be decoded stays a byte that is not UTF-8, so that one place treats all bad text alike.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

from glove_ooc.errors import InputError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.storage.buffers import blocks_of, file_of
from glove_ooc.units import KIB

_SLICE_BYTES = 16 * KIB
_KEEP_BAD = "glove_ooc.keep_bad"
ANY_LINE_END = re.compile(b"[\n\r]")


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


def _reads_utf8(settings: TextSettings) -> bool:
    return settings.encoding in ("utf-8", "utf-8-sig")


def bad_byte(place: str, text: bytes | bytearray, at: int, settings: TextSettings) -> str:
    """Write the message for the NUL or undecodable byte `text[at]`."""
    before = ANY_LINE_END.split(text[max(0, at - 30) : at])[-1].decode(errors="ignore")
    where = f"after '{printable(before)}'" if before else "at its start"
    if text[at] == 0:
        problem, example = "a NUL byte", "utf-16"
    elif _reads_utf8(settings):
        problem, example = f"byte 0x{text[at]:02x}, which is not UTF-8,", "cp949, utf-16 or latin-1"
    else:
        problem, example = f"bytes that are not {settings.encoding}", "utf-8"
    return (
        f"{place} has {problem} {where}: name the text's --encoding (such as {example}),"
        " or use --errors replace or --errors skip"
    )


def _decoded(blocks: Iterable[bytes], encoding: str, errors: str) -> Iterator[str]:
    """Decode the blocks in slices: a decoder shrinks each result in place, and glibc strands large ones."""
    slices = (block[at : at + _SLICE_BYTES] for block in blocks for at in range(0, len(block), _SLICE_BYTES))
    return codecs.iterdecode(slices, encoding, errors)


def needs_transcoding(content: Content, settings: TextSettings) -> bool:
    return not content.as_it_is and not _reads_utf8(settings)


def utf8_blocks(content: Content, settings: TextSettings) -> Iterator[bytes]:
    """Yield a file's text as UTF-8, in which whatever could not be decoded is a bad byte."""
    if not needs_transcoding(content, settings):
        yield from content.blocks()
        return
    try:
        yield from blocks_of(file_of(map(to_utf8, _decoded(content.blocks(), settings.encoding, _KEEP_BAD))))
    except UnicodeError as error:
        raise InputError(
            f"cannot read {content.name} as {settings.encoding} ({error}): name its exact --encoding,"
            " such as utf-16-le"
        ) from error
