"""The vectors of the words that test sets use, and their comparison with all the other words."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from glove_ooc.corpus import normalize_word
from glove_ooc.embedding.pooling import Frequencies
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.units import MIB
from glove_ooc.vectors.arithmetic import one_blas_thread, scale_to_unit
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.source import Source, scan
from glove_ooc.words import MISSING, WordIndex, Words

_QUESTIONS, _CANDIDATES = 256, 1024  # the shape of one matrix product
_PRODUCT_BYTES = 4 * MIB  # with the working memory of BLAS
_TIE = np.float32(1e-6)  # cosines this close differ by their rounding alone

# Takes some questions, their products with some words, the row of the first of those, and their ids.
_Compare = Callable[[slice, Array, int, Array], None]


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.upper())


class SetWords:
    """Some words, numbered, with what one pass over the first `limit` rows of a source finds of them.

    If they are `folded`, case makes no difference, and the first of the source's words that fold alike
    stands for all. A word that is not found has zeros, and its row is MISSING.
    """

    def __init__(
        self, words: Iterable[str], source: Source, limit: int | None, runtime: Runtime, *, folded: bool
    ) -> None:
        self._source, self._runtime, self._folded = source, runtime, folded
        self._scan = partial(scan, source, runtime=runtime, limit=limit)
        spellings: dict[str, str] = {}
        for word in words:
            spellings.setdefault(self._key(word), word)
        self._ids, self.spellings = {key: k for k, key in enumerate(spellings)}, list(spellings.values())
        size = len(spellings)
        runtime.require(8 * size * 4 * source.dim, f"holding the {size:,} words of the test sets")
        self._index = WordIndex(Words.of(spellings), runtime)
        self.vectors = np.zeros((size, source.dim), np.float32)
        self.rows, self.counts = np.full(size, MISSING, np.int64), np.zeros(size, np.int64)
        self.frequencies = self._gather()
        self.found: Array = self.rows != MISSING

    def _key(self, word: str) -> str:
        return _fold(word) if self._folded else self._normal(word)

    def _normal(self, word: str) -> str:
        return normalize_word(word, self._source.text) if self._source.text else word

    def ids(self, words: Iterable[str]) -> Array:
        return np.array([self._ids[self._key(word)] for word in words], np.int64)

    def covers(self, items: Array) -> Array:
        """Whether all the words in each row of ids were found."""
        return np.asarray(self.found[items].all(axis=1))

    def has_vector(self) -> Array:
        """Whether each word has a vector other than zeros, which may come from its spelling."""
        return np.asarray(self.vectors.any(axis=1))

    def _find(self, words: Words) -> Array:
        if self._folded:
            words = Words.from_bytes(_fold(str(words.text.data, "utf-8")).encode())
        return self._index.find(words)

    def _gather(self) -> Frequencies:
        done = tokens = 0
        for batch in self._scan("finding words"):
            ids, rows = np.unique(self._find(batch.words), return_index=True)
            new = (ids != MISSING) & (self.rows[ids] == MISSING)
            ids, rows = ids[new], rows[new]
            self.vectors[ids], self.rows[ids] = batch.values[rows], done + rows
            if (counts := getattr(batch, "counts", None)) is not None:
                self.counts[ids], tokens = counts[rows], tokens + int(counts.sum())
            done += len(batch.words)
        return Frequencies(done, tokens)

    def spell(self, table: Table) -> None:
        """Give the words that were not found the vectors of their spelling."""
        unknown = np.flatnonzero(~self.found)
        self.vectors[unknown] = table.spelled(Words.of(self._normal(self.spellings[k]) for k in unknown))

    def answers(self, questions: Array) -> Array:
        """For each row of ids a, b and c, the id of the word nearest to b - a + c; MISSING if it has none."""
        answers = np.full(len(questions), MISSING, np.int32)
        best = np.full(len(questions), -np.inf, np.float32)

        def targets(own: slice) -> Array:
            a, b, c, *_ = questions[own].T
            sums: Array = self.vectors[b] - self.vectors[a] + self.vectors[c]
            return sums

        def compare(own: slice, products: Array, _: int, ids: Array) -> None:
            _keep_best(products, ids, questions[own], best[own], answers[own])

        self._compare("answering analogies", len(questions), targets, compare)
        return answers

    def ranks(self, pairs: Array) -> Array:
        """For each pair of ids, how many other words are nearer to the first than the second is.

        Of equally near words, the earlier counts as the nearer.
        """
        asked, places = np.unique(pairs[:, 0], return_inverse=True)  # many sessions end in the same item
        order = np.argsort(places, kind="stable")
        pairs, places = pairs[order], places[order]
        rows, cosines, ranks = self.rows[pairs], self.cosines(pairs), np.zeros(len(pairs), np.int64)

        def compare(own: slice, products: Array, first: int, _: Array) -> None:
            cases = slice(*places.searchsorted([own.start, own.stop]))
            _count_nearer(
                products, places[cases] - own.start, rows[cases] - first, cosines[cases], ranks[cases]
            )

        self._compare("ranking items", len(asked), lambda own: self.vectors[asked[own]], compare)
        return ranks[np.argsort(order)]

    def cosines(self, pairs: Array) -> Array:
        """The products of pairs of ids, once the vectors have unit length."""
        return np.array([self.vectors[a] @ self.vectors[b] for a, b in pairs], np.float32)

    def _compare(
        self, label: str, questions: int, targets: Callable[[slice], Array], compare: _Compare
    ) -> None:
        """Multiply the questions' `targets` with all the unit vectors. A thread owns its questions."""

        def multiply(values: Array, ids: Array, done: int, start: int) -> None:
            own = slice(start, start + _QUESTIONS)
            wanted = targets(own)
            for first in range(0, len(ids), _CANDIDATES):
                some = slice(first, first + _CANDIDATES)
                compare(own, wanted @ values[some].T, done + first, ids[some])

        if not questions:
            return
        runtime, done = self._runtime.within(Share.VECTOR_BATCHES).less(self.vectors.nbytes), 0
        bytes_each = _PRODUCT_BYTES + 3 * _QUESTIONS * self.vectors[0].nbytes
        with one_blas_thread():
            for batch in self._scan(label):
                scale_to_unit(batch.values)
                job = partial(multiply, batch.values, self._find(batch.words), done)
                runtime.each(job, range(0, questions, _QUESTIONS), bytes_each)
                done += len(batch.words)


@kernel
def _keep_best(products: Array, ids: Array, questions: Array, best: Array, answers: Array) -> None:
    for q in range(len(best)):
        highest, a, b, c = best[q], questions[q, 0], questions[q, 1], questions[q, 2]
        for k in range(len(ids)):
            if products[q, k] > highest and ids[k] != a and ids[k] != b and ids[k] != c:
                highest, answers[q] = products[q, k], ids[k]
        best[q] = highest


@kernel
def _count_nearer(products: Array, places: Array, columns: Array, cosines: Array, ranks: Array) -> None:
    """`columns` has the places of each pair's two words among the products, or places outside them."""
    for case in range(len(ranks)):
        row, own, wanted = products[places[case]], columns[case, 0], columns[case, 1]
        low, high, nearer = cosines[case] - _TIE, cosines[case] + _TIE, 0
        for k in range(len(row)):
            nearer += (row[k] > (low if k < wanted else high)) & (k != own) & (k != wanted)
        ranks[case] += nearer
