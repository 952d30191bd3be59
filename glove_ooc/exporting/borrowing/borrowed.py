"""The finished vectors and n-grams that borrowing leaves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.exporting.borrowing.matrix import BAND_BYTES, Matrix
from glove_ooc.exporting.borrowing.trust import Trust
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.settings import ExportSettings
from glove_ooc.vectors.arithmetic import scale_by_counts, scale_to_unit
from glove_ooc.vectors.combining import Combined, combined
from glove_ooc.vectors.model_source import ModelSource
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.vectors.source import Batch

# A frequent word needs its spelling less: the weight halves for each hundredfold count.
_FADING = 0.15


@dataclass(frozen=True)
class Borrowed:
    vectors: Matrix  # of length 1, and smoothed if that was asked for
    spelled: Matrix | None  # what `Spelling` stored
    scheme: NgramScheme | None  # if the n-grams' own rows were stored too

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + (self.spelled.nbytes if self.spelled else 0)

    def source(self, model: Model, settings: ExportSettings, biases: bool) -> ModelSource:
        """Return the vectors to be written. Unless `biases` are wanted, batches may have zeros for them."""
        if settings.smooth or settings.subwords:
            source: ModelSource = _BorrowedSource(model, settings, self, biases)
        else:
            source = ModelSource(model, settings)
        if self.spelled and self.scheme:
            source.ngrams = _StoredNgrams(self.scheme, self.spelled, source.dim)
        return source


class _BorrowedSource(ModelSource):
    """A model's words, with the vectors that borrowing left in place of its parameters."""

    def __init__(self, model: Model, settings: ExportSettings, borrowed: Borrowed, biases: bool) -> None:
        super().__init__(model, settings)
        self._stored, self._spelled = borrowed.vectors, borrowed.spelled
        self._reads_parameters = biases  # they are all that the model's large files would be read for
        self._trust, self._grain = Trust(model), borrowed.vectors.band
        self._slack += 3 * BAND_BYTES

    def _batch(self, start: int, stop: int, held: Combined | None) -> Batch:
        vocabulary, values = self._model.vocabulary(start, stop), self._stored.read(start, stop)
        if self._spelled and self._settings.subwords:
            spelling, counts = self._spelled.read(start, stop), self._trust.counts(start, stop)
            scale_to_unit(spelling)
            scale_by_counts(spelling, counts, -_FADING)
            # The corpus says nothing of a listed word that never occurred, so its spelling alone counts.
            values[(counts == 0) & spelling.any(axis=1)] = 0
            values += self._settings.subword_weight * 100**_FADING * spelling
            scale_to_unit(values)
        biases = np.zeros((stop - start, 2), np.float32)
        if self._reads_parameters:
            biases = (held or combined(self._model, start, stop, self._settings)).biases
        values = np.ascontiguousarray(values[:, : self.dim])
        return Batch(vocabulary.words, values, vocabulary.counts, biases, start)


@dataclass(frozen=True)
class _StoredNgrams:
    scheme: NgramScheme
    spelled: Matrix
    dim: int

    def means(self, batch: Batch) -> Array:
        return self._read(batch.start, batch.start + len(batch.words))

    def _read(self, start: int, stop: int) -> Array:
        return np.ascontiguousarray(self.spelled.read(start, stop)[:, : self.dim])

    def batches(self) -> Iterator[Array]:
        rows, band = self.spelled.rows, self.spelled.band
        first = rows - self.scheme.buckets
        return (self._read(max(top, first), top + band) for top in range(first - first % band, rows, band))
