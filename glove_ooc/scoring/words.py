"""The vectors of the words that test sets use, and their comparison with all the other words."""

import unicodedata
from collections.abc import Iterable

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import ExactSearch, excluding, excluding_own
from glove_ooc.search.keys import Found
from glove_ooc.storage.lazy import LazyArray
from glove_ooc.vectors.frequencies import Frequencies
from glove_ooc.vectors.store import VectorStore, as_words
from glove_ooc.words import MISSING, WordIndex, Words


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.upper()).replace(" ", "_")  # a file's words may hold spaces


class SetWords:
    """Some words, numbered, with what the first `limit` rows of a store have for them.

    If they are `folded`, case makes no difference, and the first of the store's words that fold alike
    stands for all. A word that is not found has zeros, and its row is MISSING.
    """

    def __init__(
        self, words: Iterable[str], store: VectorStore, limit: int | None, runtime: Runtime, *, folded: bool
    ) -> None:
        self._store, self._folded, self._limit = store, folded, min(len(store), limit or len(store))
        spellings: dict[str, str] = {}
        for word in words:
            spellings.setdefault(self._key(word), word)
        self._ids, self.spellings = {key: k for k, key in enumerate(spellings)}, list(spellings.values())
        size = len(spellings)
        runtime.require(3 * size * 4 * store.dim, f"holding the {size:,} words of the test sets")
        self._runtime = runtime.less(size * 4 * store.dim)
        # The ids and rows of all the store's words that stand for one of ours, by id and then by row.
        self._alike_ids, self._alike_rows = self._find_folded() if folded else self._find()
        ids, firsts = np.unique(self._alike_ids, return_index=True)
        self.rows, self.counts = np.full(size, MISSING, np.int64), np.zeros(size, np.int64)
        self.vectors, rows = np.zeros((size, store.dim), np.float32), self._alike_rows[firsts]
        self.rows[ids], self.counts[ids], self.vectors[ids] = rows, store.counts[rows], store.take(rows)
        self.found: Array = self.rows != MISSING
        self.restricted = self._limit if self._limit < len(store) else None
        tokens = store.tokens
        if self.restricted:
            tokens = sum(int(store.counts[start:stop].sum()) for start, stop in store.ranges(limit))
        self.frequencies = Frequencies(self._limit, tokens)

    def _key(self, word: str) -> str:
        return _fold(self._store.normal_form(word)) if self._folded else word

    def _find(self) -> tuple[Array, Array]:
        rows = self._store.rows_of(self.spellings)
        ids = np.flatnonzero((rows != MISSING) & (rows < self._limit))
        return ids, rows[ids]

    def _find_folded(self) -> tuple[Array, Array]:
        index, pairs = WordIndex(as_words(list(self._ids)), self._runtime), [np.empty(0, np.int64)]
        with self._runtime.report.progress("finding words", self._limit, "words") as advance:
            for start, stop in self._store.ranges(self._limit):
                self._runtime.stop.check()
                text = str(self._store.words_between(start, stop).text.data, "utf-8")
                ids = index.find(Words.from_bytes(_fold(text).encode())).astype(np.int64)
                pairs.append((ids << 32 | np.arange(start, stop))[ids != MISSING])
                advance(stop - start)
        return np.divmod(np.sort(np.concatenate(pairs)), 1 << 32)

    def ids(self, words: Iterable[str]) -> Array:
        return np.array([self._ids[self._key(word)] for word in words], np.int64)

    def covers(self, items: Array) -> Array:
        """Tell whether all the words in each row of ids were found."""
        return np.asarray(self.found[items].all(axis=1))

    def has_vector(self) -> Array:
        """Tell whether each word has a vector other than zeros, which may come from its spelling."""
        return np.asarray(self.vectors.any(axis=1))

    def spell(self) -> None:
        """Give the words that were not found the vectors of their spelling."""
        store, unknown = self._store, np.flatnonzero(~self.found)
        self.vectors[unknown] = store.spelled(
            as_words([store.normal_form(self.spellings[k]) for k in unknown])
        )

    def answers_rightly(self, questions: Array) -> Array:
        """Tell for each row of ids a, b, c and d whether d is the nearest other word to b - a + c."""

        def sums(start: int, stop: int) -> Array:
            a, b, c, _ = questions[start:stop].T
            return np.asarray(self.vectors[b] - self.vectors[a] + self.vectors[c])

        owners, rows = self._rows_alike(questions[:, :3].ravel())
        targets = LazyArray((len(questions), self._store.dim), np.float32, sums)
        answers = self._search().found(
            targets, excluding(owners // 3, rows), 1, "cosine", "answering analogies"
        )
        owners, rows = self._rows_alike(questions[:, 3])
        return np.isin(np.arange(len(questions)), owners[answers.rows[owners, 0] == rows])

    def _rows_alike(self, ids: Array) -> tuple[Array, Array]:
        """Return all the rows that stand for some ids, after the place in `ids` of each one's id."""
        starts, stops = self._alike_ids.searchsorted(ids), self._alike_ids.searchsorted(ids, "right")
        owners = np.arange(len(ids)).repeat(stops - starts)
        return owners, self._alike_rows[(stops - np.cumsum(stops - starts))[owners] + np.arange(len(owners))]

    def are_near(self, pairs: Array, n: int) -> Array:
        """Tell for each pair of ids whether the second is among the `n` nearest other words to the first."""
        asked, places = np.unique(pairs[:, 0], return_inverse=True)  # many sessions end in the same item
        shape, n = (len(asked), self._store.dim), max(1, min(n, self._limit))
        targets = LazyArray(shape, np.float32, lambda start, stop: self.vectors[asked[start:stop]])
        wanted, near, done = places << 32 | self.rows[pairs[:, 1]], np.zeros(len(pairs), bool), 0
        with self._runtime.report.progress("ranking items", len(asked) * self._limit, "pairs") as advance:
            for keys in self._search().best(targets, excluding_own(self.rows[asked]), n, "cosine", advance):
                own = (places >= done) & (places < done + len(keys))
                near[own] = np.isin(
                    wanted[own], (done + np.arange(len(keys)))[:, None] << 32 | Found.of(keys).rows
                )
                done += len(keys)
        return near

    def cosines(self, pairs: Array) -> Array:
        """Return the products of pairs of ids, once the vectors have unit length."""
        return np.array([self.vectors[a] @ self.vectors[b] for a, b in pairs], np.float32)

    def _search(self) -> ExactSearch:
        return ExactSearch(self._store.vectors, self._runtime, self._limit)
