"""A model folder or a vector file, opened as a source."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from glove_ooc.settings import ExportSettings, TextSettings
from glove_ooc.system.arrays import Array
from glove_ooc.system.errors import InputError
from glove_ooc.system.runtime import Runtime
from glove_ooc.system.words import Words
from glove_ooc.training.model import open_model
from glove_ooc.vectors.combining import ModelSource
from glove_ooc.vectors.formats import PROJECTOR_CONFIG, PROJECTOR_VECTORS
from glove_ooc.vectors.reading import recognise
from glove_ooc.vectors.source import Batch, Source, quarter

_PLAIN = ExportSettings()
_SEEN_BYTES = 16  # a word's hash, and its copy while two runs merge


@contextlib.contextmanager
def open_source(path: Path, runtime: Runtime, settings: ExportSettings = _PLAIN) -> Iterator[Source]:
    """`settings` say how a model's parameters become vectors. A file's vectors are taken as they are."""
    if not path.is_dir():
        yield FileSource(path, runtime)
    elif (path / PROJECTOR_VECTORS).is_file() and (path / PROJECTOR_CONFIG).is_file():
        yield FileSource(path / PROJECTOR_VECTORS, runtime)
    else:
        with open_model(path) as model:
            yield ModelSource(model, settings, runtime)


class FileSource:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._layout, self._runtime = recognise(path), runtime
        self.path, self.dim, self.rows = path, self._layout.dim, self._layout.rows
        self.text: TextSettings | None = None
        self._warned = False

    def batches(self) -> Generator[Batch]:
        seen, rows = _Seen(), 0
        with contextlib.closing(self._layout.read(quarter(self._runtime))) as batches:
            for batch in batches:
                self._runtime.stop.check()
                rows += len(batch.words)
                if _SEEN_BYTES * rows > self._runtime.room // 2:
                    words = max(rows + 1, self.rows or 0)
                    self._runtime.require(2 * _SEEN_BYTES * words, f"reading {words:,} words of {self.path}")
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
