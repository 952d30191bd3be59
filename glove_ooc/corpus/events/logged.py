"""The rows of one file of an event log, on their way to becoming events."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from glove_ooc.corpus.documents import Documents
from glove_ooc.corpus.files import File
from glove_ooc.corpus.open_files import OpenFile, open_files
from glove_ooc.corpus.pieces import Cursor
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.errors import InputError
from glove_ooc.runtime.stop import check_signals
from glove_ooc.tabular import Batch, Rows
from glove_ooc.tabular.arrays import each_cell
from glove_ooc.tabular.cells import cells_of
from glove_ooc.tabular.times import TimeColumn

_PROSE = re.compile(r"(\S+\s+){19}|(\S+\s+){3}.*[.!?]\W?$|.{20}.*[。！？]\W?$", re.DOTALL)
_PROSE_SAMPLE = 2000  # rows, and bytes of each


@dataclass(frozen=True)
class LoggedBatch:
    batch: Batch
    times: TimeColumn  # of its file
    after: Cursor  # its offset counts batches
    position: int  # stored bytes read so far

    def rows(self) -> Rows:
        rows = self.batch.parse()
        if self.after.offset == 1:
            _refuse_prose(rows)
        return rows


def logged_batches(opened: OpenFile, documents: Documents, scratch: Path | None) -> Iterator[LoggedBatch]:
    """Yield the batches of a file from its start on. No budget changes where they end."""
    first: list[Batch] = []  # all that can be had again of a stream

    def whole() -> Iterator[Rows]:
        again = (
            _read_again(opened.source, opened.start, documents, scratch)
            if isinstance(opened.source, File)
            else first
        )
        return (batch.parse() for batch in again)

    times = TimeColumn(len(documents.wanted.settings.columns) - 1, whole)
    for number, batch in enumerate(documents.batches(opened.file, scratch), 1):
        first = first or [batch]
        if number > opened.start.offset:
            yield LoggedBatch(batch, times, replace(opened.start, offset=number), opened.position())


def _read_again(source: File, at: Cursor, documents: Documents, scratch: Path | None) -> Iterator[Batch]:
    files = open_files([source], Cursor(member=at.member), documents.wanted.settings, scratch, Ahead())
    with contextlib.closing(files):
        for batch in documents.batches(next(files).file, scratch):
            check_signals()
            yield batch


def _refuse_prose(rows: Rows) -> None:
    """Refuse a log whose tokens are running text. The names of things are shorter, or else they recur."""
    cells = cells_of(rows.columns[0])
    sample = zip(each_cell(cells.text[:_PROSE_SAMPLE]), cells.lists, strict=False)
    texts = [cell[:_PROSE_SAMPLE].decode(errors="replace").strip() for cell, is_list in sample if not is_list]
    prose = [text for text in texts if _PROSE.match(text)]
    if 2 * sum(map(len, prose)) > sum(map(len, texts)) and 5 * len(set(prose)) > 4 * len(prose) > 4:
        raise InputError(
            f"{rows.place(0)} starts a column of running text, such as {prose[0][:40]!r}, and --group-by"
            " would make each cell one token: leave out --group-by, or give --column the ids of the texts"
        )
