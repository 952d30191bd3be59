"""Vectors for one pass from the first to the last, whatever holds them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings, TextSettings
from glove_ooc.units import MIB
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.words import Words

Result = TypeVar("Result")

UNKNOWN = "<unk>"
_BATCH_BYTES = 20 * MIB  # the largest batch of a file or a store, with its rows as text


@dataclass(frozen=True)
class Batch:
    words: Words
    values: Array  # float32 [len(words), dim], finite; whoever gets the batch may change them
    counts: Array | None = None  # int64; a vector file has none
    biases: Array | None = None  # float32 [len(words), 2]: a model's, as a word and as a context
    start: int = 0  # in a model, the id of the first word; an added `<unk>` has the one after the last

    @property
    def counts_or_zeros(self) -> Array:
        return np.zeros(len(self.words), np.int64) if self.counts is None else self.counts

    def only(self, rows: Array) -> Self:
        """Return a batch of some of the rows."""
        arrays: dict[str, Any] = {
            name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)
        }
        return replace(self, words=self.words.take(rows), **arrays)

    def with_vectors(self) -> Self:
        """Return the batch without its rows of zeros."""
        return self.only(np.flatnonzero(self.values.any(axis=1))) if len(zero_rows(self.values)) else self


class Ngrams(Protocol):
    """The rows for character n-grams, which give any word a vector by its spelling."""

    @property
    def scheme(self) -> NgramScheme: ...

    def batches(self) -> Iterator[Array]:
        """Yield the row of each bucket, in order and a megabyte at a time."""

    def means(self, batch: Batch) -> Array:
        """Return the mean of each word's rows."""


class Source(ABC):
    """Distinct words and their vectors. A row of zeros stands for a word that has no vector."""

    path: Path
    dim: int
    rows: int | None  # at most this many; None if only a pass can tell
    exact: bool = True  # whether it has just that many, where a file's header may count duplicates
    text: TextSettings | None = None  # how its corpus was read, if that is known
    ngrams: Ngrams | None = None
    reader_bytes: int = 0  # the room that a pass needs, however small its batches

    @abstractmethod
    def batches(self, runtime: Runtime) -> Generator[Batch]:
        """Yield all rows in their stored order, within three quarters of the room. No batch is empty."""

    @abstractmethod
    def identity(self) -> str:
        """Return a digest for recipes, which changes with the vectors and needs no pass over them."""

    def map(
        self, function: Callable[[Batch], Result], runtime: Runtime, bytes_per_row: int = 0
    ) -> Generator[Result]:
        """Apply `function` to every batch, on threads and in order. It may take `bytes_per_row`."""
        with closing(self.batches(runtime)) as batches:
            yield from runtime.within(Share.VECTOR_BATCHES).map(function, batches, _BATCH_BYTES)

    def first(self, rows: int | None) -> "Source":
        """Return a source of the first rows alone, or of all for None."""
        return _First(self, rows) if rows else self

    def vocabulary(self, runtime: Runtime) -> Iterator[tuple[Words, Array]]:
        """Yield the words with their counts, which are 0 where they are not known."""
        return ((batch.words, batch.counts_or_zeros) for batch in self.batches(runtime))

    def text_settings(self, given: Mapping[str, Any]) -> TextSettings:
        """Return how to read a corpus: tokens are made as the vectors' own were, unless `given` otherwise.

        Vectors that do not say how get the defaults of `count`.
        """
        own = {
            name: getattr(self.text or TextSettings(), name) for name in ("tokenizer", "lowercase", "unicode")
        }
        return TextSettings.pick(own | {name: value for name, value in given.items() if value is not None})

    def phrases(self) -> Words:
        """Return the phrases that were joined in the corpus, with spaces between their words."""
        return Words.of([])

    def origin(self) -> dict[str, Any]:
        """Return what is known of how the vectors were made, such as the recipe of `counting`."""
        return {}

    def export_record(self, settings: ExportSettings) -> dict[str, Any]:
        """Return what an export with these settings adds to the origin."""
        steps = {"--top": settings.top, "--unit-length": settings.unit_length, "--dtype": settings.dtype}
        rarer = {"--reduce": settings.reduce, "--buckets": settings.buckets}
        return {"conversion": steps | {key: value for key, value in rarer.items() if value}}

    def likely_rows(self) -> int:
        """Return the declared rows, or else those of a text file with 8 bytes for each number."""
        return self.rows or 1 + self.path.stat().st_size // (8 * self.dim)

    def counted_rows(self, runtime: Runtime) -> int:
        """Return the number of rows, which for a vector file takes a pass."""
        if self.exact and self.rows is not None:
            return self.rows
        return sum(len(batch.words) for batch in self.scan("counting words", runtime))

    def scan(self, label: str, runtime: Runtime) -> Generator[Batch]:
        """Yield the batches, with progress."""
        progress = runtime.report.progress(label, self.rows, "words")
        with progress as advance, closing(self.batches(runtime)) as batches:
            for batch in batches:
                runtime.stop.check()
                yield batch
                advance(len(batch.words))


class Derived(Source):
    """A source that is made from another, and says the same of its corpus and its origin."""

    def __init__(self, source: Source) -> None:
        self._source, self.rows, self.exact = source, source.rows, source.exact
        self.path, self.dim, self.text, self.ngrams = source.path, source.dim, source.text, source.ngrams
        self.reader_bytes = source.reader_bytes

    def phrases(self) -> Words:
        return self._source.phrases()

    def origin(self) -> dict[str, Any]:
        return self._source.origin()

    def export_record(self, settings: ExportSettings) -> dict[str, Any]:
        return self._source.export_record(settings)


class _First(Derived):
    def __init__(self, source: Source, rows: int) -> None:
        super().__init__(source)
        self._most, self.rows = rows, source.rows and min(source.rows, rows)

    def batches(self, runtime: Runtime) -> Generator[Batch]:
        left = self._most
        with closing(self._source.batches(runtime)) as batches:
            for batch in batches:
                yield batch if len(batch.words) <= left else batch.only(np.arange(left))
                if (left := left - len(batch.words)) <= 0:
                    return

    def identity(self) -> str:
        return f"{self._source.identity()}:{self._most}"

    def likely_rows(self) -> int:
        return min(self._most, self._source.likely_rows())


def zero_rows(values: Array) -> Array:
    """Return the places of the rows that are all zeros."""
    candidates = np.flatnonzero(values[:, 0] == 0)
    rows: Array = candidates[~values[candidates].any(axis=1)]
    return rows
