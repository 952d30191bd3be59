"""A model folder or a vector file, opened as a source."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.model.reader import open_model
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings, TextSettings
from glove_ooc.text.words import Words
from glove_ooc.vectors.formats.naming import PROJECTOR_CONFIG, PROJECTOR_VECTORS
from glove_ooc.vectors.formats.recognition import recognise
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.vectors.transforms import ModelSource

_PLAIN = ExportSettings()
_SEEN_BYTES = 16  # a word's hash, and its copy while two runs merge


@contextlib.contextmanager
def open_source(path: Path, runtime: Runtime, settings: ExportSettings = _PLAIN) -> Iterator[Source]:
    """Open a model, whose parameters become vectors by `settings`, or a file, which is taken as it is."""
    if not path.is_dir():
        yield FileSource(path, runtime)
    elif (path / PROJECTOR_VECTORS).is_file() and (path / PROJECTOR_CONFIG).is_file():
        yield FileSource(path / PROJECTOR_VECTORS, runtime)
    else:
        with open_model(path) as model:
            yield ModelSource(model, settings, runtime)


class FileSource:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._file, self._runtime = recognise(path), runtime
        self.path, self.dim, self.rows = path, self._file.dim, self._file.rows
        self.text: TextSettings | None = None
        self._warned = False

    def batches(self) -> Generator[Batch]:
        seen, rows = _Seen(), 0
        with contextlib.closing(self._file.read(self._runtime.within(Share.VECTOR_BATCHES))) as batches:
            for batch in batches:
                self._runtime.stop.check()
                rows += len(batch.words)
                if _SEEN_BYTES * rows > Share.SEEN_WORDS.of(self._runtime.room):
                    words = max(rows + 1, self.rows or 0)
                    self._runtime.require(
                        Share.SEEN_WORDS.room_for(_SEEN_BYTES * words),
                        f"reading {words:,} words of {self.path}",
                    )
                if not (new := seen.add(batch.words)).all():
                    self._warn(batch.words[int(new.argmin())])
                    batch = Batch(batch.words.take(np.flatnonzero(new)), batch.values[new])
                if len(batch.words):
                    yield batch
        if self.rows is not None and rows != self.rows:
            remedy = "it is truncated, so copy it again" if rows < self.rows else "correct the header"
            raise InputError(f"{self.path}: the header says {self.rows:,} rows and it has {rows:,}; {remedy}")

    def _warn(self, word: str) -> None:
        if not self._warned:
            self._runtime.report.warn(f"{self.path} has duplicate words, such as {word!r}: the first wins")
        self._warned = True


class _Seen:
    """The 64-bit hashes of the words so far, in sorted runs of falling size."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, words: Words) -> Array:
        """Whether each word is met here for the first time."""
        hashes, places = np.unique(words.hashes(), return_index=True)
        for run in self._runs:
            unseen = run.take(run.searchsorted(hashes), mode="clip") != hashes
            hashes, places = hashes[unseen], places[unseen]
        while self._runs and len(self._runs[-1]) <= 2 * len(hashes):
            hashes = np.concatenate([self._runs.pop(), hashes])
            hashes.sort()
        if len(hashes):
            self._runs.append(hashes)
        new = np.zeros(len(words), bool)
        new[places] = True
        return new
