"""A model's words with one vector each, read on threads."""

import copy
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES, ExportSettings
from glove_ooc.storage.checked_json import digest
from glove_ooc.units import GIB, MIB, ceil_div
from glove_ooc.vectors.combining import Combined, ample_rows, combined
from glove_ooc.vectors.source import UNKNOWN, Batch, Result, Source
from glove_ooc.words import Words

_RAREST = 100
_LISTED_WORDS = 4096  # read at once without their vectors
_WORD_BYTES = MAX_TOKEN_BYTES + 32  # with its offset, count and biases
_BATCH_BYTES = 48 * MIB  # larger batches read no faster
_KEPT_BYTES = GIB  # more would take too long to read without a report of progress
_SMALL_BATCH_BYTES = 8 * MIB  # smaller ones are not worth a thread


def has_counts(model: Model) -> bool:
    """Tell whether any word has a count. Imports may have none, and a listed word that never occurs has 0."""
    starts = range(0, model.words, _LISTED_WORDS)
    return any(model.vocabulary(start, start + _LISTED_WORDS).counts.any() for start in starts)


class ModelSource(Source):
    """The vectors of a model, as --combine, --top and --unk choose them."""

    def __init__(self, model: Model, settings: ExportSettings) -> None:
        self._model, self._settings = model, settings
        self.path, self.text, self.dim = model.path, model.text, settings.vector_dim(model.dim)
        self._top = min(model.words, settings.top or model.words)
        self._adds_unknown = settings.unk and not any(UNKNOWN in iter(words) for words, _ in self._listed())
        self.rows = self._top + self._adds_unknown
        self._slack = model.read_slack  # the bytes that a read takes, however few its rows
        self._grain = 1  # reads are quickest in multiples of this many rows
        self._reads_parameters = True
        self._kept: Combined | None = None

    @staticmethod
    def whole(model: Model, settings: ExportSettings) -> "ModelSource":
        """Return a source of just the model's own words, whatever --top and --unk say."""
        return ModelSource(model, ExportSettings(combine=settings.combine))

    def keep(self, runtime: Runtime) -> int:
        """Read the vectors once for several passes, if they fit. Returns the bytes that they take."""
        if (size := 4 * (self.dim + 2) * self._top) > min(_KEPT_BYTES, Share.KEPT_VECTORS.of(runtime.room)):
            return 0
        self._kept = combined(self._model, 0, self._top, self._settings, runtime.less(size))
        self._reads_parameters = False
        return size

    def batches(self, runtime: Runtime) -> Generator[Batch]:
        return self.map(lambda batch: batch, runtime)

    def map(
        self, function: Callable[[Batch], Result], runtime: Runtime, bytes_per_row: int = 0
    ) -> Generator[Result]:
        yield from self._read(0, self._top, function, runtime, bytes_per_row)
        if self._adds_unknown:
            yield function(self._unknown(runtime))

    def first(self, rows: int | None) -> Source:
        if not rows or rows > self._top:
            return self
        fewer = copy.copy(self)
        fewer._top, fewer.rows, fewer._adds_unknown = rows, rows, False
        return fewer

    def vocabulary(self, runtime: Runtime) -> Iterator[tuple[Words, Array]]:
        yield from self._listed()
        if self._adds_unknown:
            yield Words.of([UNKNOWN]), np.zeros(1, np.int64)

    def phrases(self) -> Words:
        return self._model.phrases()

    def identity(self) -> str:
        manifest = self._model.manifest
        return f"{digest(repr([file.digest for file in manifest.files]).encode()):016x}+{manifest.vocabulary}"

    def origin(self) -> dict[str, Any]:
        manifest = self._model.manifest
        return {
            "counting": manifest.counts_recipe,
            "training": manifest.recipe | {"--epochs": manifest.epochs},
            "epochs_done": manifest.epochs_done,
        }

    def export_record(self, settings: ExportSettings) -> dict[str, Any]:
        return {"export": settings.recipe() | {"--format": "table"}}

    def _read(
        self,
        start: int,
        stop: int,
        function: Callable[[Batch], Result],
        runtime: Runtime,
        bytes_per_row: int = 0,
    ) -> Generator[Result]:
        """Apply `function` to the batches of a range of words.

        A batch must be short, since its words may be long. In a model of many partitions, reading so few
        would be wasteful, so the vectors of a longer *stretch* of words are read ahead.
        """
        whole, runtime, slack = runtime, runtime.beside(Share.VECTOR_BATCHES), self._slack
        bytes_per_row += self._model.bytes_per_row + 9 * self.dim + _WORD_BYTES
        if (least := 2 * (slack + bytes_per_row)) > runtime.room:
            whole.require(least * 4 // 3 + MIB, f"reading {self.path}")
        ahead_bytes = 4 * (self.dim + 2)
        stretch = min(ample_rows(self._model), Share.STRETCH.of(runtime.room - least) // ahead_bytes)
        longer = min(stretch, stop - start) >= 2 * self._batch_rows(runtime, bytes_per_row)
        reads_ahead = longer and self._model.partitions > 1 and self._reads_parameters
        runtime = runtime.less(reads_ahead * stretch * ahead_bytes)
        size, step = self._batch_rows(runtime, bytes_per_row), stretch if reads_ahead else stop

        def batches(low: int, high: int) -> Generator[Result]:
            ahead = combined(self._model, low, high, self._settings, runtime) if reads_ahead else None

            def work(first: int) -> Result:
                last = min(first + size, high)
                return function(self._batch(first, last, ahead and ahead.part(first - low, last - low)))

            return runtime.map(work, range(low, high, size), slack + size * bytes_per_row)

        for low in range(start, stop, step):
            yield from batches(low, min(low + step, stop))

    def _batch_rows(self, runtime: Runtime, bytes_per_row: int) -> int:
        """Choose the rows of a batch: enough batches for all threads, but in a small room not tiny ones."""
        shared = max(_SMALL_BATCH_BYTES, ceil_div(self._top * bytes_per_row, 2 * runtime.threads))
        size = max(1, min(_BATCH_BYTES, shared, (runtime.room - 2 * self._slack) // 4) // bytes_per_row)
        return size - size % self._grain if size > self._grain else size

    def _batch(self, start: int, stop: int, held: Combined | None) -> Batch:
        """Make a batch of some words. Their vectors are read now, unless they are `held`."""
        vocabulary = self._model.vocabulary(start, stop)
        values, biases = held or self._combined(start, stop)
        return Batch(vocabulary.words, values, vocabulary.counts, biases, start)

    def _combined(self, start: int, stop: int) -> Combined:
        if self._kept and stop <= self._top:
            return self._kept.part(start, stop)
        return combined(self._model, start, stop, self._settings)

    def _listed(self) -> Iterator[tuple[Words, Array]]:
        for start in range(0, self._top, _LISTED_WORDS):
            part = self._model.vocabulary(start, min(start + _LISTED_WORDS, self._top))
            yield part.words, part.counts

    def _unknown(self, runtime: Runtime) -> Batch:
        """Make the row `<unk>`: the mean of the rarest words, but for those that have no vector."""
        words = self._model.words
        parts = self._read(max(0, words - _RAREST), words, lambda rare: (rare.values, rare.biases), runtime)
        rarest = np.block([list(part) for part in parts])
        has_vector = rarest[:, :-2].any(axis=1)
        rarest = rarest[has_vector] if has_vector.any() else rarest
        mean = rarest.mean(axis=0, keepdims=True, dtype=np.float64).astype(np.float32)
        return Batch(
            Words.of([UNKNOWN]), mean[:, :-2].copy(), np.zeros(1, np.int64), mean[:, -2:].copy(), words
        )
