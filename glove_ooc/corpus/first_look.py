"""A look at the start of a corpus's files before any work: what to refuse, and what reading them takes."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from glove_ooc.corpus.documents import Documents
from glove_ooc.corpus.events.keyed import keyed_events
from glove_ooc.corpus.files import File
from glove_ooc.corpus.open_files import Turn, file_turns
from glove_ooc.corpus.pieces import Cursor
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content, listing_bytes
from glove_ooc.tabular import formats

_SAMPLES = 50  # the first files, and again the first with each suffix


@dataclass(frozen=True)
class Look:
    needs_pyarrow: bool = False
    reader_bytes: int = 0


class FirstLook:
    """A sample of a corpus's files. Opening them all could take hours."""

    def __init__(self, files: Sequence[File], documents: Documents, settings: TextSettings) -> None:
        by_suffix = {file.name.rpartition(".")[2]: file for file in reversed(files)}
        self._samples = list(dict.fromkeys([*files[:_SAMPLES], *list(by_suffix.values())[:_SAMPLES]]))
        self._documents, self._settings = documents, settings

    def listing_bytes(self) -> int:
        """The memory that listing a zip's files takes. Ask this first, since the other looks list them."""
        return max((listing_bytes(file.name) for file in self._samples), default=0)

    def check(self) -> Look:
        """Refuse or warn of what the files' starts show. Returns the most that any of them takes."""
        looks = [Look(), *map(self._check, self._samples)]
        return Look(any(look.needs_pyarrow for look in looks), max(look.reader_bytes for look in looks))

    def _check(self, file: File) -> Look:
        with self._opened(file) as turn:
            if not turn or not isinstance(content := turn.file, Content):
                return Look()
            if not self._settings.columns:
                self._documents.check_text(content)
                return Look()
            kind = formats.table_kind(content, self._settings)
            if kind and kind.is_binary:
                return Look(True, formats.reader_bytes(content, self._settings.columns, self._settings))
            next(self._documents.batches(content, None), None)
            return Look()

    def sorted_share(self) -> float:
        """Check the first events of a log, and return the disk that their sort takes for a stored byte."""
        for file in self._samples:
            with self._opened(file) as turn:
                if turn and (rows := next(self._documents.batches(turn.file, None), None)):
                    return keyed_events(rows, 0, named=False)[0].nbytes / (turn.position() or file.size)
        return 0

    @contextlib.contextmanager
    def _opened(self, file: File) -> Iterator[Turn | None]:
        """The file's turn, or that of the first in it if it is an archive."""
        turns = file_turns([file], Cursor(), self._settings.include or (), None, Ahead())
        with contextlib.closing(turns):
            yield next(turns, None)
