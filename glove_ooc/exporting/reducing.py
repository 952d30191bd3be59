"""Fewer dimensions, for `--reduce`: vectors and n-grams along the vectors' first principal axes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from glove_ooc.exporting.transforms import Transform, principal_axes, product, transformed
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.vectors.source import Batch, Derived, Ngrams, Result, Source
from glove_ooc.words import Words


class Reduced(Derived):
    """The vectors of a source after some transforms, on the first `dim` of their principal axes."""

    def __init__(self, source: Source, transforms: Sequence[Transform], dim: int, runtime: Runtime) -> None:
        super().__init__(source)
        self._transforms, self._axes = transforms, principal_axes(source, transforms, dim, runtime)
        self.dim, self.ngrams = dim, source.ngrams and _ReducedNgrams(source.ngrams, self._axes)

    def batches(self, runtime: Runtime) -> Generator[Batch]:
        return self.map(lambda batch: batch, runtime)

    def map(
        self, function: Callable[[Batch], Result], runtime: Runtime, bytes_per_row: int = 0
    ) -> Generator[Result]:
        def reducing(batch: Batch) -> Result:
            batch = transformed(self._transforms, batch)
            return function(replace(batch, values=product(batch.values, self._axes)))

        return self._source.map(reducing, runtime, bytes_per_row + 4 * self.dim)

    def vocabulary(self, runtime: Runtime) -> Iterator[tuple[Words, Array]]:
        return self._source.vocabulary(runtime)

    def identity(self) -> str:
        return f"{self._source.identity()}/{self.dim}"


@dataclass(frozen=True)
class _ReducedNgrams:
    ngrams: Ngrams
    axes: Array

    @property
    def scheme(self) -> NgramScheme:
        return self.ngrams.scheme

    def batches(self) -> Iterator[Array]:
        return (product(rows.astype(np.float32, copy=False), self.axes) for rows in self.ngrams.batches())

    def means(self, batch: Batch) -> Array:
        return product(self.ngrams.means(batch), self.axes)
