"""`Vectors`, which answers questions about a model or a vector file."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.api.call import Call, checked_options
from glove_ooc.api.scoring import score_models
from glove_ooc.api.surface import public, takes
from glove_ooc.errors import UsageError
from glove_ooc.model.reader import open_model
from glove_ooc.native import Array
from glove_ooc.plots.pictures import plot_history, plot_map
from glove_ooc.queries.evaluation import Score
from glove_ooc.queries.neighbours import Neighbour, lookup, similar
from glove_ooc.settings import PathName, ScoreSettings, VectorFileOptions
from glove_ooc.vectors.opening import open_source
from glove_ooc.vectors.source import Source


def _words(words: str | Sequence[str]) -> list[str]:
    listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    for word in listed:
        if not isinstance(word, str):
            raise UsageError(f"a word must be a string, such as '7', not {word!r}")
    return listed


@public
class Vectors:
    """A model folder or a vector file. Each question streams over it within the memory budget."""

    @takes(VectorFileOptions)
    def __init__(self, path: PathName, **options: Any) -> None:
        self._call, self._path = Call(options, VectorFileOptions), Path(path)
        self._errors = self._call.choices.settings(VectorFileOptions).errors
        with self._source() as source:
            self.dim: int = source.dim

    @contextlib.contextmanager
    def _source(self) -> Iterator[Source]:
        with self._call.reading() as runtime, open_source(self._path, runtime, errors=self._errors) as source:
            yield source

    def batches(self) -> Iterator[tuple[list[str], Array]]:
        """All the words in their stored order, with a float32 row for each."""
        with open_source(self._path, self._call.runtime, errors=self._errors) as source:
            for batch in source.batches():
                yield list(batch.words), batch.values

    def lookup(self, words: str | Sequence[str]) -> Array:
        """A word's vector, or a row for each of several words."""
        with self._source() as source:
            rows = lookup(source, _words(words), self._call.runtime)
        return np.asarray(rows[0]) if isinstance(words, str) else rows

    def similar(
        self, words: str | Sequence[str], minus: str | Sequence[str] = (), n: int = 10
    ) -> list[Neighbour]:
        """The `n` words nearest to the sum of `words`, less those of `minus`."""
        with self._source() as source:
            return similar(source, _words(words), _words(minus), n, self._call.runtime)

    def evaluate(
        self,
        *sets: PathName,
        restrict_vocab: int | None = None,
        compare: PathName | Sequence[PathName] = (),
        **options: Any,
    ) -> list[Score]:
        """Score analogies, rated pairs of words or of sentences, and held-out sessions.

        The scores of the models in `compare` follow, with their differences. The options are those of
        `eval`: `columns`, `kind`, `unknown`, `recall_at`, `resamples`, `seed`, `tokenizer` and `lowercase`.
        """
        settings = ScoreSettings.pick(
            checked_options({"restrict_vocab": restrict_vocab, **options}, ScoreSettings)
        )
        return score_models(self._call, self._source, compare, sets, settings)

    def plot(
        self, words: str | Sequence[str], output: PathName, n: int = 10, font: PathName | None = None
    ) -> None:
        """Draw a map of `words`, each with its `n` nearest neighbours. Needs the `plot` extra."""
        self._call.check_outputs([Path(output)], [self._path])
        with self._source() as source:
            plot_map(source, _words(words), Path(output), n, Path(font) if font else None, self._call.runtime)

    def plot_history(self, output: PathName) -> None:
        """Draw a model's cost, throughput and disk wait by epoch. Needs the `plot` extra."""
        if not self._path.is_dir():
            raise UsageError(f"only a model folder has a history, and {self._path} is a vector file")
        self._call.check_outputs([Path(output)])
        with self._call.reading(), open_model(self._path) as model:
            plot_history(model, Path(output))
