"""The files of a corpus in order, those inside archives among them."""

import contextlib
import functools
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from glove_ooc.corpus.files import File, Stream, is_included, is_left_out, nothing_to_read
from glove_ooc.corpus.iterables import TokenLists
from glove_ooc.corpus.pieces import Cursor
from glove_ooc.corpus.read_ahead import Ahead, open_in_order
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content, members
from glove_ooc.tabular.frames import PythonTable

CorpusFile: TypeAlias = Content | PythonTable


@dataclass(frozen=True)
class OpenFile:
    file: CorpusFile
    source: File | Stream | PythonTable  # itself, or the archive that holds it
    start: Cursor
    after: Cursor  # the start of the next file
    position: Callable[[], int]  # the stored bytes that have been read so far, of all files

    @property
    def token_lists(self) -> bool:
        return isinstance(self.source, TokenLists)


def open_files(
    sources: Sequence[File | Stream],
    start: Cursor,
    settings: TextSettings,
    scratch: Path | None,
    ahead: Ahead,
) -> Generator[OpenFile]:
    """Yield the files from the one that `start` is in. Each is open until the next is taken."""
    before = 0
    with contextlib.closing(open_in_order(sources[start.source :], ahead)) as contents:
        for index, content in enumerate(contents, start.source):
            first, source = start if index == start.source else Cursor(index), sources[index]
            position, number = functools.partial(_position, before, content), -1
            if content.is_archive:
                files = _files_in(content, source.below or len(content.name), settings, scratch)
                with contextlib.closing(files):
                    for number, file in enumerate(files):
                        if number >= first.member:
                            at = first if number == first.member else Cursor(index, member=number)
                            yield OpenFile(file, source, at, Cursor(index, member=number + 1), position)
                if number < 0 and source.below is None:
                    raise nothing_to_read(f"the archive {content.name}", settings.include or ())
            else:
                yield OpenFile(content, source, first, Cursor(index + 1), position)
            before += content.position


def _position(before: int, source: Content) -> int:
    return before + source.position


def _files_in(
    archive: Content, below: int, settings: TextSettings, scratch: Path | None
) -> Generator[Content]:
    """Yield the files of an archive, and of archives in it. Globs apply to their names from `below` on."""
    with contextlib.closing(members(archive, scratch)) as found:
        for path, raw in found:
            name = f"{archive.name}/{path}"
            if is_included(name[below:], settings.include or ()) and not is_left_out(
                name, below, bool(settings.column)
            ):
                with contextlib.closing(Content(raw, name)) as content:
                    content.check = archive.check
                    if content.is_archive:
                        yield from _files_in(content, below, settings, scratch)
                    else:
                        yield content
