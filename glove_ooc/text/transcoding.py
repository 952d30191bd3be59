"""Text in another encoding to UTF-8.

Python's codec defines the result, but it holds the GIL. So it is asked once what it makes of each byte and
each pair of bytes, and threads then look whole blocks up in its answers. In cp949, `41` is `A`, `b0` needs
another byte, and `b0 a1` is `가`. A block with anything that the answers lack, such as an emoji in UTF-16
or a change of mode in ISO 2022, goes through the codec itself.
"""

import codecs
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.native.wide import PADDING, store8
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.text.decoders import Decoders
from glove_ooc.text.decoding import KEEP_BAD, decoded, is_utf8, to_utf8
from glove_ooc.text.words import NEWLINE

_OPENING_BLOCKS = 4  # go through the codec: they settle the byte order, and a small file needs no table
_GROWTH = 3  # the most bytes of UTF-8 for a byte in the table
_LENGTH_SHIFT = 56  # an entry's low bytes are UTF-8, and its top byte is their number; 0 is no entry
_SPLIT_SENSITIVE = ("punycode", "unicode-escape")  # what these make of a byte depends on those after it


def needs_transcoding(content: Content, settings: TextSettings) -> bool:
    return not content.as_it_is and not is_utf8(settings)


def utf8_blocks(content: Content, settings: TextSettings, decoders: Decoders) -> Iterator[bytes]:
    """A file's text as UTF-8, in which whatever could not be decoded is a bad byte."""
    try:
        if needs_transcoding(content, settings):
            yield from _transcoded(content.blocks(), settings.encoding, decoders)
        else:
            yield from content.blocks()
    except UnicodeError as error:
        raise InputError(
            f"cannot read {content.name} as {settings.encoding} ({error}): name its exact --encoding,"
            " such as utf-16-le"
        ) from error


def _transcoded(blocks: Iterator[bytes], encoding: str, decoders: Decoders) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)(KEEP_BAD)
    for block in itertools.islice(blocks, None if encoding in _SPLIT_SENSITIVE else _OPENING_BLOCKS):
        yield b"".join(map(to_utf8, decoded(block, decoder)))
    if following := list(itertools.islice(blocks, 1)):
        unfinished, mode = decoder.getstate()
        decoder.setstate(between_characters := (b"", mode))
        table = _table_of(encoding, mode)
        cut = table.recut(itertools.chain([unfinished], following, blocks))
        for block, text in decoders.map(table.transcode, cut):
            # The thread took the block to start between two characters, which only the codec can confirm.
            if text is not None and decoder.getstate() == between_characters:
                yield text
            else:
                yield b"".join(map(to_utf8, decoded(block, decoder)))
    yield to_utf8(decoder.decode(b"", final=True))


@dataclass(frozen=True)
class _CodecTable:
    singles: Array  # an entry for each byte
    pairs: Array  # one for each two bytes, of which the first has none

    def recut(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The same bytes, cut where a character most likely ends: after a newline, or else a pair."""
        rest = b""
        for block in blocks:
            cut = block.rfind(b"\n") + 1 if self.singles[NEWLINE] else 0
            cut = cut or max(0, len(block) - (len(rest) + len(block)) % 2)
            yield rest + memoryview(block)[:cut]
            rest = block[cut:]
        yield rest

    def transcode(self, block: bytes) -> bytes | None:
        text = np.empty(_GROWTH * len(block) + PADDING, np.uint8)
        size = _look_up(np.frombuffer(block, np.uint8), self.singles, self.pairs, text)
        return None if size < 0 else text[:size].tobytes()


@functools.lru_cache(maxsize=4)
def _table_of(encoding: str, mode: int) -> _CodecTable:
    """What the codec makes of the bytes and pairs after which it is in the same mode, with nothing held."""
    decoder = codecs.getincrementaldecoder(encoding)(KEEP_BAD)

    def entry(*sequence: int) -> int:
        decoder.setstate((b"", mode))
        try:
            text = to_utf8(decoder.decode(bytes(sequence)))
        except UnicodeError:
            return 0
        known = decoder.getstate() == (b"", mode) and len(text) <= _GROWTH * len(sequence)
        return known * (len(text) << _LENGTH_SHIFT | int.from_bytes(text, "little"))

    singles, pairs = np.array([entry(byte) for byte in range(256)], np.int64), np.zeros((256, 256), np.int64)
    for first in np.flatnonzero(singles == 0).tolist():
        pairs[first] = [entry(first, second) for second in range(256)]
    return _CodecTable(singles, pairs)


@kernel
def _look_up(raw: Array, singles: Array, pairs: Array, text: Array) -> int:
    """Return the size of the text, or -1 if the tables lack some of it."""
    at = filled = 0
    while at < len(raw):
        first = raw[np.uint64(at)]
        entry = singles[first]
        at += 1
        if not entry and at < len(raw):
            entry = pairs[first, raw[np.uint64(at)]]
            at += 1
        if not entry:
            return -1
        store8(text, filled, entry)  # the next character overwrites the excess
        filled += entry >> _LENGTH_SHIFT
    return filled
