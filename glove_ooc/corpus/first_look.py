"""A look at the start of a corpus's files before any work: what to refuse, and what reading them takes."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from glove_ooc.corpus.documents import Documents, separated_lines
from glove_ooc.corpus.events.keyed import keyed_events
from glove_ooc.corpus.events.logged import logged_batches
from glove_ooc.corpus.files import File
from glove_ooc.corpus.open_files import OpenFile, open_files
from glove_ooc.corpus.pieces import Cursor
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.corpus.table_text import table_text
from glove_ooc.errors import InputError
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content, listing_bytes
from glove_ooc.tabular import Batch
from glove_ooc.tabular.formats import table_kind

_SAMPLES = 50  # the first files, and again the first with each suffix
_BLANK_BATCHES = 50  # that may come before a table's first text


class FirstLook:
    """A sample of a corpus's files. Opening them all could take hours."""

    def __init__(self, files: Sequence[File], documents: Documents, settings: TextSettings) -> None:
        by_suffix = {file.name.rpartition(".")[2]: file for file in reversed(files)}
        self._samples = list(dict.fromkeys([*files[:_SAMPLES], *list(by_suffix.values())[:_SAMPLES]]))
        self._documents, self._settings = documents, settings

    def listing_bytes(self) -> int:
        """Return the memory that listing a zip's files takes. Ask this first: the other looks list them."""
        return max((listing_bytes(file.name) for file in self._samples), default=0)

    def check_text(self) -> None:
        """Refuse or warn of what the starts of text files show."""
        marks = {separated_lines(content.prefix) for _, content in self._contents()}
        if (
            len(marks) == 1
            and (found := marks.pop())
            and not found[1]
            and self._settings.tokenizer == "whitespace"
        ):
            raise InputError(
                f"{self._samples[0].name} seems to list names between {found[0]!r}, which would stay in the"
                f" tokens: give --delimiter '{found[0]}', or --delimiter ' ' if only spaces separate them"
            )
        for _, content in self._contents():
            self._documents.check_text(content)

    def check_tables(self) -> bool:
        """Refuse or warn of what the tables' first rows show. Returns whether they hold only lists."""
        kinds = {holds_lists(self._documents.batches(content, None)) for _, content in self._tables()}
        return kinds - {None} == {True}

    def check_log(self) -> float:
        """Check the first events of a log, and return the disk that their sort takes for a stored byte."""
        shares = []
        for opened, _ in self._tables():
            for batch in itertools.islice(logged_batches(opened, self._documents, None), 1):
                events = keyed_events(batch.rows(), batch.times, named=False).events
                shares.append(events.nbytes / (opened.position() or self._samples[0].size))
        return next(iter(shares), 0)

    def _tables(self) -> Iterator[tuple[OpenFile, Content]]:
        """Yield the tables, but for those that would have to be copied to disk first."""
        for opened, content in self._contents():
            kind = table_kind(content, self._settings)
            if content.plain_path or not (kind and kind.is_binary):
                yield opened, content

    def _contents(self) -> Iterator[tuple[OpenFile, Content]]:
        """Open each file, or the first in it if it is an archive."""
        for file in self._samples:
            with contextlib.closing(open_files([file], Cursor(), self._settings, None, Ahead())) as files:
                for opened in itertools.islice(files, 1):
                    assert isinstance(opened.file, Content)
                    yield opened, opened.file


def holds_lists(batches: Iterator[Batch]) -> bool | None:
    """Tell whether the first rows that have any text hold lists, or None if there are no such rows."""
    texts = (table_text(batch, one_line_each=False) for batch in itertools.islice(batches, _BLANK_BATCHES))
    return next((text.only_lists for text in texts if not text.blank), None)
