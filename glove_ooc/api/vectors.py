"""`Vectors`, which answers questions about a table, a model or a vector file."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from glove_ooc.api.evaluate import score_models
from glove_ooc.api.kept import Kept
from glove_ooc.api.public import public, takes
from glove_ooc.embedding.task import embed_texts
from glove_ooc.errors import UnknownWordError, UsageError
from glove_ooc.jobs.call import Call, checked_options
from glove_ooc.model.reader import open_model
from glove_ooc.native import Array
from glove_ooc.plots.pictures import plot_history, plot_map
from glove_ooc.runtime.budget import Share
from glove_ooc.scoring.evaluation import Score
from glove_ooc.search.similar import Neighbour, Term
from glove_ooc.settings import (
    DocumentOptions,
    Metric,
    PathName,
    ScoreSettings,
    Unknown,
    VectorsOptions,
    one_of,
    whole_number,
)
from glove_ooc.storage import files
from glove_ooc.storage.devices import is_device
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.lookup import find, normalised, rows_of, settled
from glove_ooc.vectors.open import is_model
from glove_ooc.vectors.source import Source, counted_rows
from glove_ooc.words import MISSING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _words(words: str | Iterable[str]) -> list[str]:
    listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    for word in listed:
        if not isinstance(word, str):
            raise UsageError(f"a word must be a string, such as '7', not {word!r}")
    return listed


def _is_vector(term: object) -> bool:
    return isinstance(term, np.ndarray) and term.ndim == 1 and term.dtype.kind == "f"


def _terms(terms: Term | Iterable[Term], dim: int) -> list[Term]:
    """Words and vectors, from one of them or from several."""
    several = isinstance(terms, Iterable) and not isinstance(terms, str) and not _is_vector(terms)
    listed: list[Any] = list(terms) if several else [terms]
    for term in listed:
        if not _is_vector(term) and not isinstance(term, str):
            raise UsageError(
                f"give a word as a string, such as '7', or a NumPy vector of floats, not {term!r:.60}"
            )
        if _is_vector(term) and not (len(term) == dim and (np.abs(term) <= np.finfo("f4").max).all()):
            raise UsageError(f"a vector must be {dim} finite numbers, not {term!r:.60} of length {len(term)}")
    return listed


@public
class Vectors:
    """A table, a model folder or a vector file, as a mapping from words to vectors, within the budget.

    A table is read in place. A model or a file is kept from the first question on if it fits, and is
    otherwise streamed for each question.
    """

    @takes(VectorsOptions)
    def __init__(self, path: PathName, **options: Any) -> None:
        self._call, self._path = Call(options, VectorsOptions), Path(path)
        settings = self._call.choices.settings(VectorsOptions)
        self._kept, self._unknown = Kept(self._path, self._call, settings.errors), settings.unknown
        with self._source() as source:
            self.dim: int = source.dim
            settled(source, self._unknown)

    @contextlib.contextmanager
    def _source(self) -> Iterator[Source]:
        with self._call.reading(), self._kept.source() as source:
            yield source

    def __repr__(self) -> str:
        return f"<Vectors of {self.dim} dimensions in {str(self._path)!r}>"

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if (table := self._kept.table()) is not None:
            return len(table)
        with self._source() as source:
            return counted_rows(source, self._call.runtime)

    def __iter__(self) -> Iterator[str]:
        """The words in their stored order."""
        if (table := self._kept.table()) is not None:
            yield from (word for span in table.spans() for word in table.words_between(*span))
        else:
            yield from (word for words, _ in self.batches() for word in words)

    def __contains__(self, word: str) -> bool:
        """Whether the word has a vector of its own, which one from its spelling is not."""
        return bool(self.rows([word])[0] != MISSING)

    def __getitem__(self, words: str | Iterable[str]) -> Array:
        """Like `lookup`, but an unknown word fails at once, without a search for close spellings."""
        return self._lookup(words, self._unknown, advise=False)

    def batches(self) -> Iterator[tuple[list[str], Array]]:
        """All the words in their stored order, with a float32 row for each."""
        with self._kept.source() as source:
            for batch in source.batches():
                yield list(batch.words), batch.values

    def rows(self, words: Iterable[str]) -> Array:
        """Each word's place in the stored order as int64, or -1."""
        if (table := self._kept.table()) is not None:
            return rows_of(table, normalised(table, _words(words)))
        with self._source() as source:
            return find(source, normalised(source, _words(words)), self._call.runtime, "zeros").rows

    def lookup(self, words: str | Iterable[str], unknown: Unknown | None = None) -> Array:
        """A word's vector, or a row for each of several words. `unknown` overrides the object's option."""
        if unknown is not None:
            one_of("unknown", unknown, Unknown)
        return self._lookup(words, unknown or self._unknown, advise=True)

    def _lookup(self, words: str | Iterable[str], unknown: Unknown | None, advise: bool) -> Array:
        table = self._kept.table()
        if isinstance(words, str) and table is not None and unknown != "spelling":
            row = table.row(normalised(table, [words])[0])
            if row != MISSING:  # the usual case, in a few microseconds
                return table.take(slice(row, row + 1)).reshape(-1)
        with self._source() as source:
            names, unknown = normalised(source, _words(words)), settled(source, unknown)
            plain = unknown == "error" and not advise
            _, rows, vectors = find(source, names, self._call.runtime, "zeros" if plain else unknown)
        if plain and MISSING in rows:
            raise UnknownWordError(f"{names[rows.argmin()]!r} is not in {self._path}")
        return vectors.reshape(-1) if isinstance(words, str) else vectors

    def tokenize(self, text: str) -> list[str]:
        """Cut text as the corpus was cut, and join its phrases. A vector file splits at whitespace."""
        if not isinstance(text, str):
            raise UsageError(f"give the text as one string, not {text!r:.60}")
        return self._kept.tokenize(text)

    def similarity(self, first: Term, second: Term) -> float:
        """The cosine between two words or vectors. It is 0 if either is all zeros."""
        with self._kept.ranker() as ranker:
            _, pair = ranker.vectors(_terms([first, second], self.dim), settled(ranker.source, self._unknown))
        scale_to_unit(pair)
        return float((pair[0] * pair[1]).sum().clip(-1, 1))

    def similar(
        self, words: Term | Sequence[Term], minus: Term | Sequence[Term] = (), n: int = 10
    ) -> list[Neighbour]:
        """The `n` words nearest to the sum of `words`, less those of `minus`. Any may be a vector."""
        added, subtracted = _terms(words, self.dim), _terms(minus, self.dim)
        with self._kept.ranker() as ranker:
            return ranker.similar(added, subtracted, n, settled(ranker.source, self._unknown))

    def neighbours(
        self, words: Iterable[Term], n: int = 10, metric: Metric = "cosine"
    ) -> list[list[Neighbour]]:
        """A list of the `n` nearest other words for each word, vector, or row of a matrix."""
        one_of("metric", metric, Metric)
        terms, n = _terms(words, self.dim), whole_number("n", n, 1)
        with self._kept.ranker() as ranker:
            names, vectors = ranker.vectors(terms, settled(ranker.source, self._unknown))
            return ranker.nearest(vectors, [{name} for name in names], n, metric)

    def embed(self, texts: str | Iterable[str] | Iterable[Iterable[str]], **options: Any) -> Array:
        """The vector of a text, or a row for each of several texts or lists of tokens, as `embed` gives.

        The options are `word_weights`, `unknown`, `unit_length`, and those that say how text is read.
        """
        given, one = checked_options(options, DocumentOptions), isinstance(texts, str)
        with self._call.reading():
            table = self._kept.any_table()
            runtime = self._call.runtime.less(table.nbytes).beside(Share.SKETCH)
            rows = embed_texts(table, [texts] if one else texts, given, runtime)
        return rows.reshape(-1) if one else rows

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
        self,
        words: str | Sequence[str],
        output: PathName | None = None,
        n: int = 10,
        font: PathName | None = None,
    ) -> "Figure":
        """Draw a map of `words`, each with its `n` nearest neighbours. Needs the `plot` extra."""
        picture, face = self._picture(output), Path(font) if font else None
        with self._kept.ranker() as ranker:
            unknown = settled(ranker.source, self._unknown)
            return plot_map(ranker, _words(words), picture, n, face, self._call.runtime, unknown)

    def plot_history(self, output: PathName | None = None) -> "Figure":
        """Draw a model's cost, throughput and disk wait by epoch. Needs the `plot` extra."""
        if not is_model(self._path):
            raise UsageError(f"only a model folder has a history, and {self._path} holds finished vectors")
        picture = self._picture(output)
        with self._call.reading(), open_model(self._path) as model:
            return plot_history(model, picture)

    def _picture(self, output: PathName | None) -> Path | None:
        if output is None:
            return None
        files.check_writable(Path(output))
        if is_device(Path(output)) or Path(output).resolve() == self._path.resolve():
            raise UsageError(
                f"cannot replace {output}: it is an input of this command, or not a regular file"
            )
        return Path(output)
