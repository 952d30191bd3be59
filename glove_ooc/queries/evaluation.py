"""Scores on analogy and similarity sets, by gensim's rules, in at most two passes over the vectors."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.queries.sets import EvaluationSet, SetKind, read_set
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import whole_number
from glove_ooc.text.words import MISSING, WordIndex, Words
from glove_ooc.units import MIB
from glove_ooc.vectors.arithmetic import one_blas_thread, scale_to_unit
from glove_ooc.vectors.source import Source, scan

RESTRICT_VOCAB = 300_000
_QUESTIONS, _CANDIDATES = 256, 1024  # the shape of one matrix product
_PRODUCT_BYTES = 4 * MIB  # with the working memory of BLAS


@dataclass(frozen=True)
class Section:
    name: str
    score: float | None
    covered: int
    total: int


@dataclass(frozen=True)
class Score:
    set: str
    score: float | None  # accuracy as a fraction, or Spearman's rho; None if too little is covered
    covered: int  # the items whose words all have vectors
    total: int
    kind: SetKind
    sections: tuple[Section, ...] = ()


def evaluate(
    source: Source, sets: Sequence[Path], restrict_vocab: int | None, runtime: Runtime
) -> list[Score]:
    """Score test sets among the first `restrict_vocab` words, or the first 300,000 for None."""
    limit = RESTRICT_VOCAB if restrict_vocab is None else whole_number("restrict_vocab", restrict_vocab, 1)
    contents = [read_set(path, runtime) for path in sets]
    ids: dict[str, int] = {}
    tables = [
        np.array([[ids.setdefault(_fold(word), len(ids)) for word in item.words] for item in content.items])
        for content in contents
    ]
    runtime.require(8 * len(ids) * 4 * source.dim, f"holding the {len(ids):,} words of the test sets")
    known = _SetWords(source, WordIndex(Words.of(ids), runtime), limit, runtime)
    covered = [known.found[table].all(axis=1) for table in tables]

    asked = [table[mask] for table, mask in zip(tables, covered, strict=True) if table.shape[1] == 4]
    questions = np.vstack([np.empty((0, 4), np.int64), *asked])
    right = known.answer(questions) == questions[:, 3]

    scores = []
    for path, content, table, mask in zip(sets, contents, tables, covered, strict=True):
        count = int(mask.sum())
        if content.kind == "analogy":
            score, sections = _mean(right[:count]), _sections(content, mask, right[:count])
            right = right[count:]
        else:
            ratings = np.array([item.rating for item in content.items])
            score, sections = _spearman(ratings[mask], known.cosines(table[mask])), ()
        scores.append(Score(str(path), score, count, len(table), content.kind, sections))
    return scores


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.upper())


class _SetWords:
    """The unit vectors of the sets' words. Of words that fold alike, the first stands for all."""

    def __init__(self, source: Source, index: WordIndex, limit: int, runtime: Runtime) -> None:
        self._scan = partial(scan, source, runtime=runtime, limit=limit)
        self._index, self._runtime = index, runtime
        self.found = np.zeros(len(index.words), bool)
        self._vectors = np.zeros((len(index.words), source.dim), np.float32)
        for batch in self._scan("finding words"):
            ids, rows = np.unique(self._ids(batch.words), return_index=True)
            new = (ids != MISSING) & ~self.found[ids]
            self._vectors[ids[new]] = batch.values[rows[new]]
            self.found[ids[new]] = True
        scale_to_unit(self._vectors)

    def _ids(self, words: Words) -> Array:
        folded = bytearray(_fold(str(words.text.data, "utf-8")), "utf-8")
        return self._index.find(Words.from_text(np.frombuffer(folded, np.uint8)))

    def cosines(self, pairs: Array) -> Array:
        return np.array([self._vectors[a] @ self._vectors[b] for a, b in pairs])

    def answer(self, questions: Array) -> Array:
        """The id of the word nearest to b - a + c, or MISSING where that is a word of no set."""
        answers = np.full(len(questions), MISSING, np.int32)
        best = np.full(len(questions), -np.inf, np.float32)
        if not len(questions):
            return answers

        def compare(values: Array, ids: Array, start: int) -> None:
            own = slice(start, start + _QUESTIONS)
            a, b, c, _ = questions[own].T
            targets = self._vectors[b] - self._vectors[a] + self._vectors[c]
            for first in range(0, len(ids), _CANDIDATES):
                some = slice(first, first + _CANDIDATES)
                _keep_best(targets @ values[some].T, ids[some], questions[own], best[own], answers[own])

        runtime = self._runtime.within(Share.VECTOR_BATCHES).less(self._vectors.nbytes)
        bytes_each = _PRODUCT_BYTES + 3 * _QUESTIONS * self._vectors[0].nbytes
        with one_blas_thread():  # each of our own threads owns its questions
            for batch in self._scan("answering analogies"):
                scale_to_unit(batch.values)
                job = partial(compare, batch.values, self._ids(batch.words))
                runtime.each(job, range(0, len(questions), _QUESTIONS), bytes_each)
        return answers


@kernel
def _keep_best(products: Array, ids: Array, questions: Array, best: Array, answers: Array) -> None:
    for q in range(len(best)):
        highest, a, b, c = best[q], questions[q, 0], questions[q, 1], questions[q, 2]
        for k in range(len(ids)):
            if products[q, k] > highest and ids[k] != a and ids[k] != b and ids[k] != c:
                highest, answers[q] = products[q, k], ids[k]
        best[q] = highest


def _mean(right: Array) -> float | None:
    return float(right.mean()) if len(right) else None


def _sections(content: EvaluationSet, covered: Array, right: Array) -> tuple[Section, ...]:
    numbers: dict[str, int] = {}
    section = np.array([numbers.setdefault(item.section, len(numbers)) for item in content.items])
    return tuple(
        Section(name, _mean(own := right[section[covered] == k]), len(own), int((section == k).sum()))
        for name, k in numbers.items()
        if name
    )


def _spearman(first: Array, second: Array) -> float | None:
    def centred_ranks(values: Array) -> Array:
        _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
        ranks: Array = (np.cumsum(sizes) - sizes / 2)[group]  # ties share their mean rank
        return ranks - len(values) / 2

    x, y = centred_ranks(first), centred_ranks(second)
    spread = np.sqrt((x * x).sum() * (y * y).sum())
    return float((x * y).sum() / spread) if spread else None
