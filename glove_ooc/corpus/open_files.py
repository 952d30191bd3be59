"""The files of a corpus in turn, those inside archives among them."""

import contextlib
import functools
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from glove_ooc.corpus.documents import CorpusFile
from glove_ooc.corpus.files import File, Stream, is_included, nothing_to_read
from glove_ooc.corpus.pieces import Cursor
from glove_ooc.corpus.read_ahead import Ahead, open_in_turn
from glove_ooc.storage.archives import Content, members


@dataclass(frozen=True)
class Turn:
    """One file's turn to be read."""

    file: CorpusFile
    start: Cursor
    after: Cursor  # the start of the next file
    position: Callable[[], int]  # the stored bytes that have been read so far, in all turns


def file_turns(
    sources: Sequence[File | Stream],
    start: Cursor,
    include: Sequence[str],
    scratch: Path | None,
    ahead: Ahead,
) -> Generator[Turn]:
    """The files from the one that `start` is in. Each is open until the next is taken."""
    before = 0
    with contextlib.closing(open_in_turn(sources[start.source :], ahead)) as contents:
        for index, content in enumerate(contents, start.source):
            first, below = start if index == start.source else Cursor(index), sources[index].below
            position, number = functools.partial(_position, before, content), -1
            if content.is_archive:
                files = _files_in(content, below or len(content.name), include, scratch)
                with contextlib.closing(files):
                    for number, file in enumerate(files):
                        if number >= first.member:
                            at = first if number == first.member else Cursor(index, member=number)
                            yield Turn(file, at, Cursor(index, member=number + 1), position)
                if number < 0 and below is None:
                    raise nothing_to_read(f"the archive {content.name}", include)
            else:
                yield Turn(content, first, Cursor(index + 1), position)
            before += content.position


def _position(before: int, source: Content) -> int:
    return before + source.position


def _files_in(
    archive: Content, below: int, include: Sequence[str], scratch: Path | None
) -> Generator[Content]:
    """The files of an archive, and of any archives in it. Globs apply to their names from `below` on."""
    with contextlib.closing(members(archive, scratch)) as found:
        for path, raw in found:
            if is_included((name := f"{archive.name}/{path}")[below:], include):
                with contextlib.closing(Content(raw, name)) as content:
                    content.check = archive.check
                    if content.is_archive:
                        yield from _files_in(content, below, include, scratch)
                    else:
                        yield content
