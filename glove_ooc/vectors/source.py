"""A source of vectors, whatever holds them, and how the room is shared with whoever reads it."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.words import Words


@dataclass(frozen=True)
class Batch:
    words: Words
    values: Array  # float32 [len(words), dim], finite; whoever gets the batch may change them

    def first(self, rows: int) -> Self:
        """The batch cut to its first rows."""
        arrays = {name: array[:rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, words=self.words.slice(0, rows), **arrays)


@dataclass(frozen=True)
class CountedBatch(Batch):
    counts: Array  # int64; 0 where they are not known


class Source(Protocol):
    """Distinct words and their vectors. A pass takes at most three quarters of the room."""

    path: Path
    dim: int
    rows: int | None  # at most this many; None if only a pass can tell
    exact: bool  # whether it has just that many, where a file's header may count duplicates
    text: TextSettings | None  # how the words were normalised, if that is known

    def batches(self) -> Generator[Batch]:
        """One pass, in the stored order. No batch is empty."""

    def phrases(self) -> Words:
        """The phrases that were joined in the corpus, as far as that is known, with spaces in them."""


def likely_rows(source: Source) -> int:
    """The rows that a source declares, or else those of a text file with 8 bytes for each number."""
    return source.rows or 1 + source.path.stat().st_size // (8 * source.dim)


def counted_rows(source: Source, runtime: Runtime, limit: int | None = None) -> int:
    """The number of rows that `scan` gives, which for a vector file takes a pass."""
    if source.exact and source.rows is not None:
        return min(source.rows, limit or source.rows)
    return sum(len(batch.words) for batch in scan(source, "counting words", runtime, limit))


def scan(source: Source, label: str, runtime: Runtime, limit: int | None = None) -> Generator[Batch]:
    """A pass over the first `limit` rows, with progress."""
    total = min(source.rows, limit) if source.rows and limit else source.rows
    done = 0
    with runtime.report.progress(label, total, "words") as advance, closing(source.batches()) as batches:
        for batch in batches:
            runtime.stop.check()
            if limit and done + len(batch.words) >= limit:
                yield batch.first(limit - done)
                return
            yield batch
            done += len(batch.words)
            advance(len(batch.words))
