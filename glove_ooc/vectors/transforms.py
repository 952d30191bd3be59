"""A model's parameters as word vectors: combined, centred, whitened, scaled, and cut to the top words."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from glove_ooc.model.reader import Model, stored_vocabulary
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES, ExportSettings
from glove_ooc.units import MIB
from glove_ooc.vectors.arithmetic import (
    add_product,
    add_spread,
    add_weighted,
    scale_by_counts,
    scale_to_unit,
    whitening,
)
from glove_ooc.vectors.combining import Combined, ample_rows, combined, vector_dim
from glove_ooc.vectors.ngrams import Ngrams
from glove_ooc.vectors.source import Batch, CountedBatch
from glove_ooc.vocabulary.vocabulary import Vocabulary
from glove_ooc.words import Words

Result = TypeVar("Result")

UNKNOWN = "<unk>"
_RAREST = 100
_LISTED_WORDS = 4096  # read at once without their vectors
_WHITENING_WORDS = 200_000  # the most frequent; enough for a covariance, and they carry most of the weight
_WHITENING_BYTES = 64  # for each entry of the covariance, with the eigensolver's copies
_WORD_BYTES = MAX_TOKEN_BYTES + 32  # with its offset, count and biases
_BATCH_BYTES = 48 * MIB  # larger batches read no faster, and leave threads idle on a small model


@dataclass(frozen=True)
class ModelBatch(CountedBatch):
    biases: Array  # float32 [len(words), 2]: as a word and as a context
    start: int  # the id of the first word; `<unk>`, if it is added, has the one after the last


def has_counts(model: Model) -> bool:
    """Whether any word has a count. Imports may have none, and a listed word that never occurs has 0."""
    starts = range(0, model.words, _LISTED_WORDS)
    return any(model.vocabulary(start, start + _LISTED_WORDS).counts.any() for start in starts)


def require_transforms(dim: int, settings: ExportSettings, held: int, runtime: Runtime) -> None:
    """Refuse a budget that is too small for a model of this dimension, beside `held` bytes."""
    if settings.whiten:
        dim = vector_dim(dim, settings)
        runtime.require(held + _WHITENING_BYTES * dim**2, f"--whiten at {dim:,} dimensions")


class ModelSource:
    """The finished vectors of a model's words, and their n-grams if they have any."""

    def __init__(self, model: Model, settings: ExportSettings, runtime: Runtime) -> None:
        self._model, self._settings, self._runtime = model, settings, runtime
        self.path, self.text = model.path, model.text
        self.dim = vector_dim(model.dim, settings)
        self._top = min(model.words, settings.top or model.words)
        self._adds_unknown = settings.unk and not any(UNKNOWN in iter(part.words) for part in self._listed())
        self.rows: int | None = self._top + self._adds_unknown
        self.exact = True
        self.ngrams: Ngrams | None = None
        self._slack = model.read_slack  # the bytes that a read takes, however few its rows
        self._grain = 1  # reads are quickest in multiples of this many rows
        self._reads_parameters = True
        self._center: Array | None = None
        self._whitening: Array | None = None
        if settings.center or settings.whiten:
            self._measure()

    def batches(self) -> Generator[Batch]:
        return self.map(lambda batch: batch)

    def phrases(self) -> Words:
        return stored_vocabulary(self.path, self._model.manifest).phrases()

    def vocabularies(self) -> Iterator[Vocabulary]:
        """The words and counts of all rows, in parts."""
        yield from self._listed()
        if self._adds_unknown:
            yield Vocabulary(Words.of([UNKNOWN]), np.zeros(1, np.int64))

    def map(self, function: Callable[[ModelBatch], Result], bytes_per_row: int = 0) -> Generator[Result]:
        """`function` of every batch, on threads and in order. It may take `bytes_per_row` for itself."""
        yield from self._read(0, self._top, lambda batch: function(self._adjust(batch)), bytes_per_row)
        if self._adds_unknown:
            yield function(self._adjust(self._unknown()))

    def _read(
        self, start: int, stop: int, function: Callable[[ModelBatch], Result], bytes_per_row: int = 0
    ) -> Generator[Result]:
        """Like `map`, for the vectors before they are adjusted.

        A batch must be short, since its words may be long. In a model of many partitions, reading so few
        would be wasteful, so the vectors of a longer *stretch* of words are read ahead.
        """
        runtime, slack = self._runtime.beside(Share.VECTOR_BATCHES), self._slack
        bytes_per_row += self._model.bytes_per_row + 9 * self.dim + _WORD_BYTES
        if (least := 2 * (slack + bytes_per_row)) > runtime.room:
            self._runtime.require(least * 4 // 3 + MIB, f"reading {self.path}")
        ahead_bytes = 4 * (self.dim + 2)
        stretch = min(ample_rows(self._model), Share.STRETCH.of(runtime.room - least) // ahead_bytes)
        longer = min(stretch, stop - start) >= 2 * self._batch_rows(runtime.room, bytes_per_row)
        reads_ahead = longer and self._model.partitions > 1 and self._reads_parameters
        runtime = runtime.less(reads_ahead * stretch * ahead_bytes)
        size, step = self._batch_rows(runtime.room, bytes_per_row), stretch if reads_ahead else stop

        def batches(low: int, high: int) -> Generator[Result]:
            ahead = combined(self._model, low, high, self._settings, runtime) if reads_ahead else None

            def work(first: int) -> Result:
                last = min(first + size, high)
                return function(self._batch(first, last, ahead and ahead.part(first - low, last - low)))

            return runtime.map(work, range(low, high, size), slack + size * bytes_per_row)

        for low in range(start, stop, step):
            yield from batches(low, min(low + step, stop))

    def _batch_rows(self, room: int, bytes_per_row: int) -> int:
        """A small room gets fewer batches at once, not tiny ones."""
        size = max(1, min(_BATCH_BYTES, (room - 2 * self._slack) // 4) // bytes_per_row)
        return size - size % self._grain if size > self._grain else size

    def _batch(self, start: int, stop: int, held: Combined | None) -> ModelBatch:
        """Some words with their combined vectors, which are read now unless they are `held`."""
        vocabulary = self._model.vocabulary(start, stop)
        values, biases = held or combined(self._model, start, stop, self._settings)
        return ModelBatch(vocabulary.words, values, vocabulary.counts, biases, start)

    def _adjust(self, batch: ModelBatch) -> ModelBatch:
        if self._center is not None:
            np.subtract(batch.values, self._center, out=batch.values)
        if self._whitening is not None:
            batch, values = replace(batch, values=np.zeros_like(batch.values)), batch.values
            add_product(values, self._whitening, batch.values)
        if self._settings.unit_length or self._settings.popularity:
            scale_to_unit(batch.values)
        if self._settings.popularity and not self._settings.unit_length:
            scale_by_counts(batch.values, batch.counts, self._settings.popularity)
        return batch

    def _measure(self) -> None:
        words, power = self._model.words, self._settings.center_power
        if not has_counts(self._model):
            self._runtime.report.warn(f"{self.path} has no word counts, so --center weighs all words alike")
            power = 0.0
        total = np.zeros(self.dim + 1)
        with self._runtime.report.progress("centring", words, "words") as advance:
            for batch in self._read(0, words, lambda batch: batch):
                add_weighted(batch.values, batch.counts, power, total)
                advance(len(batch.words))
        self._center = np.asarray(total[:-1] / total[-1], np.float32)
        if self._settings.whiten:
            spread = np.zeros((self.dim, self.dim))
            for batch in self._read(0, min(words, _WHITENING_WORDS), lambda batch: batch):
                add_spread(batch.values - self._center, batch.counts, power, spread)
            self._whitening = whitening(spread, self._settings.whiten)

    def _listed(self) -> Iterator[Vocabulary]:
        for start in range(0, self._top, _LISTED_WORDS):
            yield self._model.vocabulary(start, min(start + _LISTED_WORDS, self._top))

    def _unknown(self) -> ModelBatch:
        words = self._model.words
        rarest = self._read(
            max(0, words - _RAREST), words, lambda rare: np.hstack([rare.values, rare.biases])
        )
        mean = np.vstack(list(rarest)).mean(axis=0, keepdims=True, dtype=np.float64).astype(np.float32)
        return ModelBatch(
            Words.of([UNKNOWN]), mean[:, :-2].copy(), np.zeros(1, np.int64), mean[:, -2:].copy(), words
        )
