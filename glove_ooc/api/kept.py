"""What `Vectors` keeps open from one question to the next."""

import contextlib
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glove_ooc.corpus import LINE_END, Corpus, tokenize
from glove_ooc.embedding.embedder import require_phrases
from glove_ooc.errors import InputError, ResourceError
from glove_ooc.jobs.call import Call
from glove_ooc.model.manifest import MANIFEST_NAME
from glove_ooc.runtime.budget import Share
from glove_ooc.search.similar import Ranker
from glove_ooc.settings import Errors, TextSettings
from glove_ooc.units import MIB
from glove_ooc.vectors.gvt.reader import Table, is_table
from glove_ooc.vectors.open import copied_table, is_model, open_source, try_table
from glove_ooc.vectors.source import Source
from glove_ooc.vocabulary.phrases import Phrases

_AS_TYPED = TextSettings(unicode="none")


@dataclass
class _Version:
    """What has been made of one state of the file or folder."""

    stamp: object
    ranker: Ranker | None = None  # over the table, if there is one
    tried: bool = False
    phrases: Phrases | None = None


class Kept:
    """Vectors as a table, from the first question on. Those too large for that are streamed every time.

    A new checkpoint, or a new file under the same name, is opened in place of the old one.
    """

    def __init__(self, path: Path, call: Call, errors: Errors) -> None:
        self.path, self._call, self._errors = path, call, errors
        self._watched = os.path.abspath(path / MANIFEST_NAME if is_model(path) else path)  # noqa: PTH100
        self._version, self._lock = _Version(None), threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process, such as a worker of PyTorch's DataLoader, opens the vectors for itself."""
        return Kept, (self.path, self._call, self._errors)

    def _current(self) -> _Version:
        try:
            status = os.stat(self._watched)  # noqa: PTH116  # pathlib would add a fifth to a look-up
        except OSError:
            return self._version  # what is open can still be read
        if (stamp := (status.st_ino, status.st_size, status.st_mtime_ns)) != self._version.stamp:
            self._version = _Version(stamp)
        return self._version

    def _ranker(self) -> Ranker | None:
        version = self._current()
        if not version.tried:
            with self._lock, self._call.reading() as runtime, contextlib.ExitStack() as stack:
                # A pass may end before the fault, or have room enough. If not, it meets the same error.
                with contextlib.suppress(InputError, ResourceError):
                    opening = try_table(self.path, runtime, self._errors)
                    if not version.tried and (table := stack.enter_context(opening)) is not None:
                        weakref.finalize(table, stack.pop_all().close)
                        version.ranker = Ranker(table, runtime)
                version.tried = True
        return version.ranker

    def table(self) -> Table | None:
        ranker = self._ranker()
        return ranker.source if ranker and isinstance(ranker.source, Table) else None

    @contextlib.contextmanager
    def source(self) -> Iterator[Source]:
        """The vectors for one pass. It is worth no keeping, but may use what is kept."""
        if (self._current().ranker or is_table(self.path)) and (table := self.table()) is not None:
            yield table
        else:
            with open_source(self.path, self._call.runtime, errors=self._errors) as source:
                yield source

    def any_table(self) -> Table:
        """The table, for work that cannot stream. Vectors too large to keep are copied to a temporary one."""
        if (table := self.table()) is None:
            with self.source() as source, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                runtime = self._call.runtime
                table = copied_table(source, Path(folder), Share.TABLE.of(runtime.room), runtime)
            self._version.ranker = Ranker(table, runtime)
        return table

    @contextlib.contextmanager
    def ranker(self) -> Iterator[Ranker]:
        with self._call.reading() as runtime:
            if ranker := self._ranker():
                yield ranker
            else:
                with self.source() as source:
                    yield Ranker(source, runtime)

    def tokenize(self, text: str) -> list[str]:
        """The tokens of all the lines of `text`, as the vectors' corpus was cut and its phrases joined."""
        with self._call.reading() as runtime, self.source() as source:
            version, read = self._current(), source.text or _AS_TYPED
            if version.phrases is None:
                require_phrases(words := source.phrases(), self.path, runtime)
                version.phrases = Phrases(words, runtime)
            settings = TextSettings(tokenizer=read.tokenizer, lowercase=read.lowercase, unicode=read.unicode)
            pieces = (
                tokenize(piece, settings)
                for piece in Corpus(iter([text]), settings).pieces(MIB + 4 * len(text))
            )
            lines = (version.phrases.join(tokens) for tokens in pieces)
            return [tokens.words[k] for tokens in lines for k in tokens.ids.tolist() if k != LINE_END]
