"""From the sums of some words to their scores: for each group, how it differs from all the others."""

from dataclasses import dataclass

import numpy as np

from glove_ooc.comparing.folds import Folds
from glove_ooc.comparing.statistics import LEAST_FOLDS, SHUFFLES, Side, distance, p_values, shuffled_sides
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import ExactSearch, excluding, job_bytes
from glove_ooc.search.keys import Found
from glove_ooc.settings import QuestionSettings
from glove_ooc.units import MIB
from glove_ooc.words import MISSING

NEAR_WORDS = 5
_FLOATS = ("difference", "p", "lean", "low", "high")  # NaN where there is too little text
# `near` has places among the common words, or MISSING.
SCORE = np.dtype([("count", "<i8"), *((name, "<f8") for name in _FLOATS), ("near", "<i4", (NEAR_WORDS,))])
_BATCH_BYTES, _LARGEST_BATCH = 24 * MIB, 32


@dataclass(frozen=True)
class CommonWords:
    """The words that may describe a direction."""

    rows: Array  # rising
    vectors: Array


class Scorer:
    """Score words `batch` at a time, on any thread. That size is fixed, since rounding may depend on it."""

    def __init__(
        self,
        folds: Folds,
        common: CommonWords,
        axis: Array | None,
        question: QuestionSettings,
        runtime: Runtime,
    ) -> None:
        self.folds, self._common, self._axis, self._question = folds, common, axis, question
        self._search, dim = ExactSearch(common.vectors, runtime), common.vectors.shape[1]
        word_bytes = 48 * len(folds) * dim + (4 * dim + 8 * len(folds) + 64) * SHUFFLES
        self.batch = max(1, min(_LARGEST_BATCH, _BATCH_BYTES // word_bytes))
        self.batch_bytes = self.batch * word_bytes + job_bytes(dim, self.batch, NEAR_WORDS)

    def score(self, words: Array, totals: Array) -> Array:
        """Return SCORE [words, groups] from rows of the store and their `Sums.totals`."""
        groups = len(self.folds.tokens)
        scores = np.zeros((len(words), groups), SCORE)
        scores[list(_FLOATS)], scores["near"] = np.nan, MISSING
        for group in range(groups):
            own, score = self.folds.of_group(group), scores[:, group]
            score["count"], enough = totals[:, own, -1].sum(axis=1), self._enough(totals[:, own])
            if self._axis is not None and enough.any():
                lean = _side(totals[enough][:, own]).lean(self._axis)
                score["lean"][enough], score["low"][enough], score["high"][enough] = lean
            if not (tested := enough & self._enough(totals[:, ~own])).any():
                continue
            both = _side(totals[tested])
            first, rest = both.within(own), both.within(~own)
            score["near"][tested] = self._near(words[tested], first.use() - rest.use())
            if (groups, group) == (2, 1):  # it is the first group's test
                score[["difference", "p"]] = scores[:, 0][["difference", "p"]]
            else:
                score["difference"][tested] = distance(first, rest)
                score["p"][tested] = p_values(both, shuffled_sides(own, self._question.seed))
        return scores

    def _enough(self, totals: Array) -> Array:
        uses, occupied = totals[..., -1].sum(axis=1), np.count_nonzero(totals[..., -2], axis=1)
        return np.asarray((uses >= self._question.least_uses) & (occupied >= LEAST_FOLDS))

    def _near(self, words: Array, directions: Array) -> Array:
        """Find the common words nearest to each word's direction, other than the word itself."""
        themselves = excluding(*np.nonzero(words[:, None] == self._common.rows))(0, len(words))
        keys = self._search.scan(directions.astype(np.float32), themselves, NEAR_WORDS, "cosine")
        found = Found.of(keys)
        return np.where(found.scores > 0, found.rows, MISSING)


def _side(totals: Array) -> Side:
    return Side(totals[..., :-2].astype(np.float64), totals[..., -2].astype(np.float64))
