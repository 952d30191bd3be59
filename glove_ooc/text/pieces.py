"""Pieces of text, and where to cut them so that the tokens do not depend on the cuts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.settings import TextSettings
from glove_ooc.text.folding import MAX_RAW_BYTES, fold, token_start

_LF, _CR = b"\n\r"


@dataclass(frozen=True)
class Cursor:
    """Where reading resumes. Offsets count a source's text as UTF-8, after all decoding."""

    source: int = 0
    offset: int = 0
    line: int = 1
    line_offset: int = 0  # where that line starts
    inside_token: bool = False  # only ever inside one that is too long


@dataclass(frozen=True)
class Origin:
    """Where the text from `start` in a piece comes from."""

    start: int
    name: str
    line: int


@dataclass(frozen=True)
class Piece:
    text: bytearray  # UTF-8, not yet validated; a newline follows each source
    origins: tuple[Origin, ...]
    inside_token: bool  # it starts inside a token that is too long
    already_split: bool  # it comes from token lists
    after: Cursor
    consumed: int  # bytes on disk that it accounts for, roughly

    def place(self, at: int) -> str:
        origin = next(origin for origin in reversed(self.origins) if origin.start <= at)
        return f"{origin.name}, line {origin.line + _lines_between(self.text, origin.start, at)}"


class Cutter:
    """Hands out the text of one source from a cursor on."""

    def __init__(self, blocks: Iterator[bytes], cursor: Cursor, settings: TextSettings) -> None:
        self._blocks, self._settings = blocks, settings
        self._ahead = bytearray()
        self.cursor = cursor

    def take(self, size: int) -> bytearray:
        """Up to `size` bytes, or more if the first token needs it. The last text moves to the next source."""
        while self._read_beyond(size):
            cut, inside_token = self._last_cut(size)
            if cut:
                return self._advance(cut, inside_token)
            size *= 2
        self.cursor = Cursor(self.cursor.source + 1)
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
        if cut := token_start(self._ahead, 0, size):
            return cut, False
        starts = (at for at in range(size, max(size - 4, -1), -1) if self._ahead[at] & 0xC0 != 0x80)
        size = next(starts, size)  # never inside a character
        folded = fold(self._ahead[:size], self._settings, self.cursor.inside_token)
        if cut := token_start(folded.text, 0, size):
            return cut, False
        return (size, True) if self.cursor.inside_token or size > MAX_RAW_BYTES else (0, False)

    def _advance(self, cut: int, inside_token: bool) -> bytearray:
        text, old = self._ahead, self.cursor
        lines = _lines_between(text, 0, cut)
        newline = text.rfind(b"\n", 0, cut)
        line_start = max(newline, text.rfind(b"\r", newline + 1, cut)) + 1
        line_offset = old.offset + line_start if line_start else old.line_offset
        self.cursor = Cursor(old.source, old.offset + cut, old.line + lines, line_offset, inside_token)
        if 2 * cut < len(text):  # copy whichever side is shorter
            head = text[:cut]
            del text[:cut]
            return head
        self._ahead = text[cut:]
        del text[cut:]
        return text


def _lines_between(text: bytearray, start: int, stop: int) -> int:
    """Line ends in `text[start:stop]`. The byte at `stop` tells a CR from the first half of a CRLF."""
    return _count_line_ends(np.frombuffer(text, np.uint8)[start : stop + 1])


@kernel
def _count_line_ends(text: Array) -> int:
    ends, one = 0, np.uint64(1)
    for first in range(0, len(text) - 1, 128):
        some = np.uint8(0)  # a sum of bytes takes eight times as many at once
        for at in range(np.uint64(first), np.uint64(min(first + 128, len(text) - 1))):
            some = np.uint8(some + ((text[at] == _LF) | ((text[at] == _CR) & (text[at + one] != _LF))))
        ends += int(some)
    return ends
