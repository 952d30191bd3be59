"""`Vectors`, which answers questions about a vector store, a model or a vector file.

A look-up or a single question to a `.gvt` takes less time than loading a kernel. So a method that needs any
imports its stage itself.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from glove_ooc.api.public import public, takes
from glove_ooc.errors import UsageError
from glove_ooc.jobs.call import Call, checked_options
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import excluding_own
from glove_ooc.search.keys import unit_rows
from glove_ooc.search.similar import Neighbour, Ranker, Term
from glove_ooc.settings import (
    DocumentOptions,
    EvalOptions,
    Metric,
    PathName,
    RankingSettings,
    ScoreSettings,
    Unknown,
    VectorsOptions,
    one_of,
    whole_number,
)
from glove_ooc.settings.recommend import refuse_other_kinds
from glove_ooc.storage import files
from glove_ooc.storage.devices import is_device
from glove_ooc.storage.following import Followed
from glove_ooc.vectors.gvt.reader import is_gvt
from glove_ooc.vectors.lookup import look_up, settled
from glove_ooc.vectors.open import changing_file, is_model, open_source, open_store
from glove_ooc.words import MISSING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from glove_ooc.recommending.in_memory import KeptLinks, Recommendation
    from glove_ooc.scoring.evaluation import Score


def _words(words: str | Iterable[str]) -> list[str]:
    listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    for word in listed:
        if not isinstance(word, str):
            raise UsageError(f"a word must be a string, such as '7', not {word!r}")
    return listed


def _is_vector(term: object) -> bool:
    return isinstance(term, np.ndarray) and term.ndim == 1 and term.dtype.kind == "f"


def _terms(terms: Term | Iterable[Term], dim: int) -> list[Term]:
    """Check one word or vector, or several, and return them as a list."""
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


def _dim_of(path: Path, call: Call) -> int:
    with call.reading(), open_source(path) as source:
        settled(source, call.settings(VectorsOptions).unknown)
        return source.dim


def _ranker_of(path: Path, call: Call) -> Ranker:
    options = call.settings(VectorsOptions)
    with call.reading() as runtime:
        return Ranker(open_store(path, runtime, options.errors), runtime, options.unknown)


@public
class Vectors(Mapping[str, Array]):
    """A `.gvt` file, a model folder or a vector file, as a mapping from words to vectors, within the budget.

    A `.gvt` is read in place. A model or a vector file is indexed at the first question. A new checkpoint,
    or a new file under the same name, takes the place of the old one.
    """

    __eq__, __hash__ = object.__eq__, object.__hash__  # a `Mapping` would compare all its items

    @takes(VectorsOptions)
    def __init__(self, path: PathName, **options: Any) -> None:
        self._call = Call(options, VectorsOptions)
        self._name, self._path = str(Path(path)), Path(path).absolute()
        self._options, watched = self._call.settings(VectorsOptions), changing_file(self._path)
        self._dim = Followed(watched, partial(_dim_of, self._path, self._call))
        self._ranker = Followed(watched, partial(_ranker_of, self._path, self._call))
        self._links: KeptLinks | None = None
        self._dim.get()
        if is_gvt(self._path):
            self._ranker.get()

    @property
    def dim(self) -> int:
        return self._dim.get()

    @contextlib.contextmanager
    def _asking(self) -> Iterator[Ranker]:
        with self._call.reading():
            yield self._ranker.get()

    def _runtime_left(self) -> Runtime:
        return ranker.runtime if (ranker := self._ranker.held()) else self._call.runtime

    def __repr__(self) -> str:
        return f"<Vectors of {self.dim} dimensions in {self._name!r}>"

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._ranker.get().store)

    def __iter__(self) -> Iterator[str]:
        """Yield the words in their stored order."""
        store = self._ranker.get().store
        return (word for rows in store.ranges() for word in store.words_between(*rows))

    def __contains__(self, word: object) -> bool:
        """Tell whether the word has a row of its own, which one that is only spelled has not."""
        return isinstance(word, str) and self._ranker.get().store.row_of(word) != MISSING

    def __getitem__(self, words: str | Iterable[str]) -> Array:
        """Do as `lookup`, but fail at once on an unknown word, without a search for close spellings."""
        return self._look_up(words, self._options.unknown, advise=False)

    def get(self, word: str, default: Any = None) -> Any:
        """Return the vector of a word that is `in` these vectors, or else `default`."""
        return self.lookup(word) if word in self else default

    def batches(self) -> Iterator[tuple[list[str], Array]]:
        """Yield all the words in their stored order, with a float32 row for each."""
        ranker = self._ranker.held()  # a single pass is no reason to index a file
        errors = self._options.errors
        with contextlib.nullcontext(ranker.store) if ranker else open_source(self._path, errors) as source:
            for batch in source.batches(self._runtime_left()):
                yield list(batch.words), batch.values

    def rows(self, words: Iterable[str]) -> Array:
        """Return each word's place in the stored order as int64, or -1."""
        return self._ranker.get().store.rows_of(_words(words))

    def lookup(self, words: str | Iterable[str], unknown: Unknown | None = None) -> Array:
        """Return a word's vector, or a row for each of several. `unknown` overrides the object's option."""
        if unknown is not None:
            one_of("unknown", unknown, Unknown)
        return self._look_up(words, unknown or self._options.unknown, advise=True)

    def _look_up(self, words: str | Iterable[str], unknown: Unknown | None, advise: bool) -> Array:
        store = self._ranker.get().store
        unknown = settled(store, unknown)
        if isinstance(words, str) and (row := store.row_of(words)) != MISSING:
            return store.take(slice(row, row + 1)).reshape(-1)  # the usual case, in a few microseconds
        with self._call.reading():
            _, vectors = look_up(store, _words(words), unknown, advise=advise)
        return vectors.reshape(-1) if isinstance(words, str) else vectors

    def tokenize(self, text: str) -> list[str]:
        """Cut text as the corpus was cut, and join its phrases. A vector file splits at whitespace."""
        from glove_ooc.corpus import LINE_END

        if not isinstance(text, str):
            raise UsageError(f"give the text as one string, not {text!r:.60}")
        with self._asking() as ranker:
            store = ranker.store
            tokens = store.tokenize(re.split("[\r\n]", text), store.text_settings({}), ranker.runtime)
        return [tokens.words[k] for k in tokens.ids.tolist() if k != LINE_END]

    def similarity(self, first: Term, second: Term) -> float:
        """Return the cosine between two words or vectors. It is 0 if either is all zeros."""
        with self._asking() as ranker:
            pair = unit_rows(ranker.vectors(_terms([first, second], ranker.store.dim))[1])
        return float((pair[0] * pair[1]).sum().clip(-1, 1))

    def similar(
        self, words: Term | Sequence[Term], minus: Term | Sequence[Term] = (), n: int = 10
    ) -> list[Neighbour]:
        """Find the `n` words nearest to the sum of `words`, less those of `minus`. Any may be a vector."""
        with self._asking() as ranker:
            return ranker.similar(_terms(words, ranker.store.dim), _terms(minus, ranker.store.dim), n)

    def neighbours(
        self, words: Iterable[Term], n: int = 10, metric: Metric = "cosine"
    ) -> list[list[Neighbour]]:
        """List the `n` nearest other words for each word, vector, or row of a matrix."""
        one_of("metric", metric, Metric)
        with self._asking() as ranker:
            rows, vectors = ranker.vectors(_terms(words, ranker.store.dim))
            return ranker.nearest(vectors, excluding_own(rows), whole_number("n", n, 1), metric)

    def embed(self, texts: str | Iterable[str] | Iterable[Iterable[str]], **options: Any) -> Array:
        """Return a text's vector, or a row for each of several texts or lists of tokens, as `embed` does.

        The options are `word_weights`, `unknown`, `unit_length`, and those that say how text is read.
        """
        from glove_ooc.embedding.task import embed_texts

        given, one = checked_options(options, DocumentOptions), isinstance(texts, str)
        with self._asking() as ranker:
            rows = embed_texts(ranker.store, [texts] if one else texts, given, ranker.runtime)
        return rows.reshape(-1) if one else rows

    def recommend(
        self,
        histories: str | Iterable[str | int] | Iterable[Iterable[str | int]],
        n: int = 10,
        *,
        counts: PathName | None = None,
        repeats: bool = False,
        preset: Literal["sessions", "baskets"] | None = None,
    ) -> "list[Recommendation] | list[list[Recommendation]]":
        """List the `n` best next items for a history of items, oldest first, or for each of several.

        The lists are those of `recommend`. The first call with some `counts` reads them all.
        """
        from glove_ooc.recommending.in_memory import KeptLinks, recommend_in_memory

        settings = RankingSettings(counts=counts, repeats=repeats, preset=preset)
        self._links = self._links or KeptLinks()
        with self._asking() as ranker:
            return recommend_in_memory(histories, ranker, whole_number("n", n, 1), settings, self._links)

    def evaluate(
        self,
        *sets: PathName,
        restrict_vocab: int | None = None,
        compare: PathName | Sequence[PathName] = (),
        **options: Any,
    ) -> "list[Score]":
        """Score analogies, rated pairs of words or of sentences, held-out sessions, or recommendations.

        The scores of the models in `compare` follow, with their differences. The options are those of `eval`.
        With `kind="recommendations"`, all the `sets` together are one corpus of histories.
        """
        from glove_ooc.recommending.evaluation import NextItems
        from glove_ooc.scoring.evaluation import Evaluation, Scorer, score_vectors
        from glove_ooc.scoring.sets import read_set

        given = checked_options({"restrict_vocab": restrict_vocab, **options}, EvalOptions)
        refuse_other_kinds(given)
        settings, runtime = ScoreSettings.pick(given), self._runtime_left()
        others = [Path(name) for name in ([compare] if isinstance(compare, str | os.PathLike) else compare)]
        paths, names = [self._path, *others], [self._name, *map(str, others)]
        with self._call.reading():
            evaluation: Scorer = (
                NextItems(sets, given)
                if settings.kind == "recommendations"
                else Evaluation([read_set(Path(name), runtime, settings) for name in sets], settings)
            )
            return score_vectors(paths, names, evaluation, self._options.errors, runtime)

    def plot(
        self,
        words: str | Sequence[str],
        output: PathName | None = None,
        n: int = 10,
        font: PathName | None = None,
    ) -> "Figure":
        """Draw a map of `words`, each with its `n` nearest neighbours. Needs the `plot` extra."""
        from glove_ooc.plots.pictures import plot_map

        picture, face = self._picture(output), Path(font) if font else None
        with self._asking() as ranker:
            return plot_map(ranker, _words(words), picture, n, face)

    def plot_history(self, output: PathName | None = None) -> "Figure":
        """Draw a model's cost, throughput and disk wait by epoch. Needs the `plot` extra."""
        from glove_ooc.model.reader import open_model
        from glove_ooc.plots.pictures import plot_history

        if not is_model(self._path):
            raise UsageError(f"only a model folder has a history, and {self._name} holds finished vectors")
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
