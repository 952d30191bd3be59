"""Pieces of text, and where to cut them so that the tokens do not depend on the cuts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from glove_ooc.corpus.tokenizers.characters import WRAP
from glove_ooc.corpus.tokenizers.folding import MAX_RAW_BYTES, fold, token_start
from glove_ooc.corpus.tokenizers.segmenters import last_stretch_end, segmenter_of
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.settings import TextSettings

_LF, _CR = b"\n\r"
_ORIGIN_BYTES = 32  # each file takes this much of a piece, so that tiny files cannot swell one


@dataclass(frozen=True)
class Cursor:
    """Where reading resumes. Offsets count a file's text as UTF-8, after all decoding."""

    source: int = 0
    offset: int = 0
    line: int = 1
    line_offset: int = 0  # where that line starts, or under --document its document
    inside_token: bool = False  # only ever inside one that is too long
    member: int = 0  # which of its files, if the source is an archive

    def is_within(self, sources: int) -> bool:
        """Tell whether all the text before this place comes from the first so many sources."""
        return self.source < sources or self == Cursor(sources)


@dataclass(frozen=True)
class Passage:
    """The text of one file, from `start` to its end."""

    name: str
    blocks: Iterator[bytes]
    start: Cursor
    after: Cursor
    position: Callable[[], int]  # the stored bytes that have been read so far, of all files
    already_split: bool  # it is tokens between spaces, which no tokeniser may split further


@dataclass(frozen=True)
class PieceSource:
    """Where the text from `start` in a piece comes from."""

    start: int
    name: str
    line: int


@dataclass(frozen=True)
class Piece:
    text: bytearray  # UTF-8, not yet validated; a newline ends each document
    origins: tuple[PieceSource, ...]
    inside_token: bool  # it starts inside a token that is too long
    already_split: bool  # it comes from token lists or events
    after: Cursor
    consumed: int  # bytes on disk that it accounts for, roughly
    one_line_each: bool = False  # its tokens keep the end of every line

    def place(self, at: int, settings: TextSettings) -> str:
        origin = next(origin for origin in reversed(self.origins) if origin.start <= at)
        return f"{origin.name}, line {origin.line + _lines_between(self.text, origin.start, at, settings)}"


def cut_pieces(
    passages: Iterable[Passage],
    piece_bytes: int,
    settings: TextSettings,
    one_line_each: bool,
) -> Iterator[Piece]:
    """The text of the passages, about `piece_bytes` at a time. Short ones share a piece."""
    text, origins, counted, position = bytearray(), list[PieceSource](), None, 0
    cursor, inside_token, already_split = Cursor(), False, False

    def finished() -> Piece:
        nonlocal text, origins, counted, inside_token
        consumed = position - (counted or 0)
        piece = Piece(text, tuple(origins), inside_token, already_split, cursor, consumed, one_line_each)
        text, origins, counted, inside_token = bytearray(), [], position, cursor.inside_token
        return piece

    for passage in passages:
        if counted is None:
            cursor, inside_token = passage.start, passage.start.inside_token
            counted = passage.position() if cursor.offset or cursor.member else 0
        if origins and passage.already_split != already_split:
            yield finished()
        already_split = passage.already_split
        cutter = _Cutter(passage, replace(settings, tokenizer="whitespace") if already_split else settings)
        while cutter.cursor is not passage.after:
            room = max(1, piece_bytes - len(text) - _ORIGIN_BYTES * len(origins))
            origins.append(PieceSource(len(text), passage.name, cutter.cursor.line))
            if text:
                text += cutter.take(room)
            else:
                text = cutter.take(room)
            cursor, position = cutter.cursor, passage.position()
            if cursor is not passage.after or len(text) + _ORIGIN_BYTES * len(origins) >= piece_bytes:
                yield finished()
    if origins:
        yield finished()


class _Cutter:
    """Hands out the text of one passage."""

    def __init__(self, passage: Passage, settings: TextSettings) -> None:
        self._blocks, self._after, self._settings = passage.blocks, passage.after, settings
        self._ahead = bytearray()
        self.cursor = passage.start

    def take(self, size: int) -> bytearray:
        """Up to `size` bytes, or more if the first token needs it. The last text moves to the next file."""
        while self._read_beyond(size):
            cut, inside_token = self._last_cut(size)
            if cut:
                return self._advance(cut, inside_token)
            size *= 2
        self.cursor = self._after
        # Longer documents have been given their ends, and only blanks can follow the last.
        if self._settings.document == "line" and self._ahead and not self._ahead.endswith(b"\n"):
            self._ahead += b"\n"
        return self._ahead

    def _read_beyond(self, size: int) -> bool:
        while len(self._ahead) <= size:
            if (block := next(self._blocks, None)) is None:
                return False
            self._ahead += block
        return True

    def _last_cut(self, size: int) -> tuple[int, bool]:
        """The best cut within `size` bytes (0 if there is none), and whether it is inside a token."""
        if segmenter_of(self._settings):
            return last_stretch_end(self._ahead, size), False
        if cut := token_start(self._ahead, 0, size):
            return cut, False
        starts = (at for at in range(size, max(size - 4, -1), -1) if self._ahead[at] & 0xC0 != 0x80)
        size = next(starts, size)  # never inside a character
        folded = fold(self._ahead[:size], self._settings, self.cursor.inside_token)
        if cut := token_start(folded.text, 0, size):
            return cut - (self._ahead[cut - 1 : cut + 1] == b"\r\n"), False  # a CRLF stays whole
        return (size, True) if self.cursor.inside_token or size > MAX_RAW_BYTES else (0, False)

    def _advance(self, cut: int, inside_token: bool) -> bytearray:
        text, old = self._ahead, self.cursor
        lines = _lines_between(text, 0, cut, self._settings)
        newline = text.rfind(b"\n", 0, cut)
        line_start = max(newline, text.rfind(b"\r", newline + 1, cut)) + 1
        line_offset = old.offset + line_start if line_start else old.line_offset
        self.cursor = replace(
            old,
            offset=old.offset + cut,
            line=old.line + lines,
            line_offset=line_offset,
            inside_token=inside_token,
        )
        if 2 * cut < len(text):  # copy whichever side is shorter
            head = text[:cut]
            del text[:cut]
            return head
        self._ahead = text[cut:]
        del text[cut:]
        return text


def _lines_between(text: bytearray, start: int, stop: int, settings: TextSettings) -> int:
    """Line ends in `text[start:stop]`. The byte at `stop` tells a CR from the first half of a CRLF."""
    wraps = 0 if settings.document == "line" else text.count(ord(WRAP), start, stop)
    return wraps + _count_line_ends(np.frombuffer(text, np.uint8)[start : stop + 1])


@kernel
def _count_line_ends(text: Array) -> int:
    ends, one = 0, np.uint64(1)
    for first in range(0, len(text) - 1, 128):
        some = np.uint8(0)  # a sum of bytes takes eight times as many at once
        for at in range(np.uint64(first), np.uint64(min(first + 128, len(text) - 1))):
            some = np.uint8(some + ((text[at] == _LF) | ((text[at] == _CR) & (text[at + one] != _LF))))
        ends += int(some)
    return ends
