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
from glove_ooc.storage.buffers import BLOCK_BYTES
from glove_ooc.words import Words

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
class LeftOut:
    """What a table held that gives no text."""

    ungrouped: int = 0  # events without a group
    missing: int = 0  # missing ids
    bad: int = 0  # bad records that belong to no known group

    def __add__(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(self.ungrouped + other.ungrouped, self.missing + other.missing, self.bad + other.bad)


NOTHING_LEFT_OUT = LeftOut()


@dataclass(frozen=True)
class LineBatch:
    """Some of the text that a table or an event log becomes. It ends in a newline, or else in a space."""

    text: Array
    already_split: bool
    labels: tuple[Words, ...] = ()  # each has an entry for every line that the text touches
    left_out: LeftOut = NOTHING_LEFT_OUT


@dataclass(frozen=True)
class Section:
    """Text of one file and of one kind, from `start` to `after`."""

    name: str
    blocks: Iterator[bytes | bytearray]  # a bytearray is given away
    start: Cursor
    after: Cursor
    position: Callable[[], int]  # the stored bytes that have been read so far, of all files
    already_split: bool  # it is tokens between spaces, which no tokeniser may split further
    labels: tuple[Words, ...] = ()
    left_out: LeftOut = NOTHING_LEFT_OUT
    is_batch: bool = False  # its file goes on, so that its last line may be unfinished
    is_piece: bool = False  # it has been cut to be a piece by itself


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
    # For each label, an entry for each line that it touches: an unfinished one is the next piece's first too.
    labels: tuple[Words, ...] = ()
    left_out: LeftOut = NOTHING_LEFT_OUT

    def place(self, at: int, settings: TextSettings) -> str:
        origin = next(origin for origin in reversed(self.origins) if origin.start <= at)
        return f"{origin.name}, line {origin.line + _lines_between(self.text, origin.start, at, settings)}"


def batch_sections(
    name: str,
    batches: Iterable[LineBatch],
    start: Cursor,
    after: Cursor,
    position: Callable[[], int],
    left_out: LeftOut = NOTHING_LEFT_OUT,
) -> Iterator[Section]:
    """Make a section of each batch from `start` on, and an empty one that leads to `after`.

    Offsets count the text of all the batches, so they do not depend on where those end.
    """
    end, already_split = Cursor(start.source, member=start.member), False
    for batch in batches:
        skipped, already_split = batch.text[: max(0, start.offset - end.offset)], batch.already_split
        first, text = start if len(skipped) else end, batch.text[len(skipped) :]
        lines = int(np.count_nonzero(batch.text == _LF))
        end = replace(end, offset=end.offset + len(batch.text), line=end.line + lines)
        if len(text):
            done = int(np.count_nonzero(skipped == _LF))
            labels = tuple(each.slice(done, len(each)) for each in batch.labels)
            yield Section(
                name, _blocks(text), first, end, position, already_split, labels, batch.left_out, True
            )
    yield Section(name, iter(()), end, after, position, already_split, left_out=left_out)


def _blocks(text: Array) -> Iterator[bytes]:
    return (text[start : start + BLOCK_BYTES].tobytes() for start in range(0, len(text), BLOCK_BYTES))


def cut_pieces(
    sections: Iterable[Section],
    piece_bytes: int,
    settings: TextSettings,
    one_line_each: bool,
) -> Iterator[Piece]:
    """Cut the text of the sections, about `piece_bytes` at a time. Short ones share a piece."""
    draft, counted, position, cursor = _Draft(), None, 0, Cursor()

    def finished() -> Piece:
        nonlocal draft, counted
        piece = draft.piece(cursor, position - (counted or 0), one_line_each)
        draft, counted = _Draft(), position
        return piece

    for section in sections:
        if counted is None:
            counted = section.position() if section.start.offset or section.start.member else 0
        if draft.origins and (section.is_piece or section.already_split != draft.already_split):
            yield finished()
        cutter = _Cutter(
            section, replace(settings, tokenizer="whitespace") if section.already_split else settings
        )
        while cutter.cursor is not section.after:
            draft.add(section, cutter, max(1, piece_bytes - draft.size))
            cursor, position = cutter.cursor, section.position()
            if cursor is not section.after or section.is_piece or draft.size >= piece_bytes:
                yield finished()
    if draft.origins:
        yield finished()


class _Draft:
    """A piece while it is filled."""

    def __init__(self) -> None:
        self._text, self._labels, self._left_out = bytearray(), list[list[Words]](), NOTHING_LEFT_OUT
        self._inside_token = self.already_split = False
        self.origins: list[PieceSource] = []
        self.size = 0

    def add(self, section: Section, cutter: "_Cutter", room: int) -> None:
        at = cutter.cursor
        if not self.origins:
            self._inside_token, self.already_split = at.inside_token, section.already_split
        if not self.origins or not at.offset:
            self.origins.append(PieceSource(len(self._text), section.name, at.line))
            self.size += _ORIGIN_BYTES
        text = cutter.take(room)
        if section.labels and text:
            begun = bool(self._text) and not self._text.endswith(b"\n")  # that line has its labels already
            self._labels.append([each.slice(int(begun), len(each)) for each in cutter.labels_of(text)])
            self.size += sum(each.nbytes for each in self._labels[-1])
        if cutter.cursor is section.after and section.left_out is not NOTHING_LEFT_OUT:
            self._left_out += section.left_out
        self.size += len(text)
        if self._text:
            self._text += text
        else:
            self._text = text

    def piece(self, after: Cursor, consumed: int, one_line_each: bool) -> Piece:
        labels = tuple(map(Words.join, zip(*self._labels, strict=True)))
        starts = tuple(self.origins), self._inside_token, self.already_split
        return Piece(self._text, *starts, after, consumed, one_line_each, labels, self._left_out)


class _Cutter:
    """Hands out the text of one section."""

    def __init__(self, section: Section, settings: TextSettings) -> None:
        self._blocks, self._after, self._settings = section.blocks, section.after, settings
        self._ahead, self._labels = bytearray(), section.labels
        # Longer documents have been given their ends, and only blanks can follow the last.
        self._ends_line = settings.document == "line" and not section.is_batch
        self.cursor = section.start

    def labels_of(self, text: bytearray) -> list[Words]:
        """Hand out the labels of the text that was just taken."""
        labels, ended = self._labels, text.count(b"\n")
        self._labels = tuple(each.slice(ended, len(each)) for each in labels)
        return [each.slice(0, ended + (not text.endswith(b"\n"))) for each in labels]

    def take(self, size: int) -> bytearray:
        """Take up to `size` bytes, or more if the first token needs it. The last text leads to `after`."""
        while self._read_beyond(size):
            cut, inside_token = self._last_cut(size)
            if cut:
                return self._advance(cut, inside_token)
            size *= 2
        self.cursor = self._after
        if self._ends_line and self._ahead and not self._ahead.endswith(b"\n"):
            self._ahead += b"\n"
        return self._ahead

    def _read_beyond(self, size: int) -> bool:
        while len(self._ahead) <= size:
            if (block := next(self._blocks, None)) is None:
                return False
            if not self._ahead and isinstance(block, bytearray):
                self._ahead = block
            else:
                self._ahead += block
        return True

    def _last_cut(self, size: int) -> tuple[int, bool]:
        """Return the best cut within `size` bytes (0 if there is none), and whether it is inside a token."""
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
        text = self._ahead
        self.cursor = replace(cursor_after(self.cursor, text, cut, self._settings), inside_token=inside_token)
        if 2 * cut < len(text):  # copy whichever side is shorter
            prefix = text[:cut]
            del text[:cut]
            return prefix
        self._ahead = text[cut:]
        del text[cut:]
        return text


def cursor_after(start: Cursor, text: bytearray, size: int, settings: TextSettings) -> Cursor:
    """Move a cursor over the first `size` bytes of the text that follows it."""
    newline = text.rfind(b"\n", 0, size)
    line_start = max(newline, text.rfind(b"\r", newline + 1, size)) + 1
    return replace(
        start,
        offset=start.offset + size,
        line=start.line + _lines_between(text, 0, size, settings),
        line_offset=start.offset + line_start if line_start else start.line_offset,
    )


def _lines_between(text: bytearray, start: int, stop: int, settings: TextSettings) -> int:
    """Count the line ends in `text[start:stop]`. The byte at `stop` tells a CR from half a CRLF."""
    wraps = 0 if settings.document == "line" else text.count(ord(WRAP), start, stop)
    last = stop == len(text) and text.endswith(b"\n", start)
    return wraps + last + _count_line_ends(np.frombuffer(text, np.uint8)[start : stop + 1])


@kernel
def _count_line_ends(text: Array) -> int:
    ends, one = 0, np.uint64(1)
    for first in range(0, len(text) - 1, 128):
        some = np.uint8(0)  # a sum of bytes takes eight times as many at once
        for at in range(np.uint64(first), np.uint64(min(first + 128, len(text) - 1))):
            some = np.uint8(some + ((text[at] == _LF) | ((text[at] == _CR) & (text[at + one] != _LF))))
        ends += int(some)
    return ends
