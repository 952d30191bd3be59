"""Reading a large file of plain text on several threads, each of which takes the range of one piece."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

from glove_ooc.corpus.files import File
from glove_ooc.corpus.open_files import OpenFile
from glove_ooc.corpus.pieces import Cursor, Section, cursor_after
from glove_ooc.corpus.tokenizers.folding import token_start
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.storage.buffers import unfilled
from glove_ooc.storage.files import explained
from glove_ooc.units import KIB

_LOOK_BACK = 64 * KIB  # for a place to cut
_MOST_READERS = 16


def range_sections(
    opened: OpenFile, file: Content, piece_bytes: int, settings: TextSettings, readers: Runtime
) -> Generator[Section, None, Cursor]:
    """Yield whole pieces from the file's start on. Returns where the rest begins, to be read in order."""
    path, cursor = Path(file.name), opened.start
    size = opened.source.size if isinstance(opened.source, File) else 0
    if not (threads := min(readers.threads, _MOST_READERS, max(0, size - cursor.offset) // piece_bytes)):
        return cursor

    def read(span: range) -> tuple[bytearray, Cursor]:
        text = _read(path, span)
        return text, cursor_after(Cursor(offset=span.start, line=0), text, len(text), settings)

    def handed_out(text: bytearray) -> Iterator[bytearray]:
        file.position += len(text)
        yield text

    file.position, ranges = cursor.offset, _ranges(path, range(cursor.offset, size), piece_bytes)
    for text, end in replace(readers, threads=threads).map(read, ranges, piece_bytes):
        line, line_offset = cursor.line + end.line, end.line_offset or cursor.line_offset
        after = replace(cursor, offset=end.offset, line=line, line_offset=line_offset, inside_token=False)
        blocks = handed_out(text)
        del text
        yield Section(file.name, blocks, cursor, after, opened.position, False, is_batch=True, is_piece=True)
        cursor = after
    return cursor


def _ranges(path: Path, whole: range, size: int) -> Iterator[range]:
    """Cut ranges between tokens, up to the file's last piece or to a very long stretch without a space."""
    start = whole.start
    while start + size < whole.stop:
        last = range(max(start, start + size - _LOOK_BACK), start + size)
        text = _read(path, last)
        if not (cut := token_start(text, 0, len(text))):
            return
        yield range(start, last.start + cut)
        start = last.start + cut


def _read(path: Path, span: range) -> bytearray:
    text = unfilled(len(span))
    with explained("read", path), path.open("rb") as file:
        file.seek(span.start)
        del text[file.readinto(text) :]  # a file that has shrunk is refused before its piece is used
    return text
