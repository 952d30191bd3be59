"""The words nearest to a few targets, as a notebook or `similar` asks for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from glove_ooc.errors import InputError, UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.exact import ExactSearch, Excluded, excluding
from glove_ooc.search.keys import NO_KEY, Found, improved, unit_rows
from glove_ooc.settings import Metric, Unknown, whole_number
from glove_ooc.vectors.lookup import look_up
from glove_ooc.vectors.store import VectorStore
from glove_ooc.words import MISSING

if TYPE_CHECKING:
    from glove_ooc.search.quantised import Quantised

Term = str | Array  # a word, or a vector that stands where a word could

_NEIGHBOUR_BYTES = 400


@dataclass(frozen=True)
class Neighbour:
    """A word, with its cosine to what was asked; or its dot product, if that was asked for."""

    word: str
    similarity: float


class Ranker:
    """Ranks a store's words by their nearness to targets. Of equally near ones, the earlier comes first."""

    def __init__(self, store: VectorStore, runtime: Runtime, unknown: Unknown | None = None) -> None:
        self.store, self._unknown = store, unknown
        self.runtime = runtime.less(store.nbytes)  # what is left beside all that is kept here
        self._quantised: Quantised | None = None
        self._questions = 0

    def vectors(self, terms: Sequence[Term]) -> tuple[Array, Array]:
        """Return each term's row, which is MISSING for all but the store's words, and its vector."""
        rows, vectors = np.full(len(terms), MISSING), np.empty((len(terms), self.store.dim), np.float32)
        words = {k: term for k, term in enumerate(terms) if isinstance(term, str)}
        rows[list(words)], vectors[list(words)] = look_up(self.store, list(words.values()), self._unknown)
        for k in set(range(len(terms))) - words.keys():
            vectors[k] = terms[k]
        return rows, vectors

    def similar(self, terms: Sequence[Term], minus: Sequence[Term], n: int) -> list[Neighbour]:
        """Find the `n` other words nearest to the sum of `terms` less `minus`, all taken at length 1."""
        whole_number("n", n, 1)
        if not terms and not minus:
            raise UsageError("give at least one word to find the neighbours of")
        rows, vectors = self.vectors(asked := [*terms, *minus])
        units = unit_rows(vectors)
        target = units[: len(terms)].sum(axis=0) - units[len(terms) :].sum(axis=0)
        if not target.any():
            shown = ", ".join(repr(term) if isinstance(term, str) else "a vector" for term in asked)
            cause = "add up to zero" if units.any() else "are zeros, as for a word that had no pair"
            raise InputError(f"the vectors of {shown} {cause}: choose other words")
        return self.nearest(target[None], excluding(np.zeros_like(rows), rows), n)[0]

    def nearest(
        self, targets: Array, excluded: Excluded, n: int, metric: Metric = "cosine"
    ) -> list[list[Neighbour]]:
        """Find the `n` nearest words for each target. A target of zeros has none."""
        self.runtime.require(4 * min(n, len(self.store)) * _NEIGHBOUR_BYTES, f"-n {n}")
        n = max(1, min(n, len(self.store)))
        if len(targets) == 1 and metric == "cosine" and targets.any() and (quantised := self._quantise()):
            (target,), left_out = unit_rows(targets), excluded(0, 1)
            rows = quantised.shortlist(target, n + len(left_out))
            rows = rows[left_out.searchsorted(rows) == left_out.searchsorted(rows, "right")]
            found = Found.of(improved(np.full((1, n), NO_KEY), self.store.vectors, rows, target, metric))
        else:
            found = ExactSearch(self.store.vectors, self.runtime).found(targets, excluded, n, metric)
        scores = found.scores.clip(-1, 1) if metric == "cosine" else found.scores
        return [
            list(map(Neighbour, self.store.words_at(rows[rows >= 0].astype(np.int64)), own.tolist()))
            for rows, own in zip(found.rows, scores, strict=True)
        ]

    def _quantise(self) -> "Quantised | None":
        """Make the quantised copy at the second question, if it fits. For one question it would not pay."""
        self._questions += 1
        if self._questions == 2:
            from glove_ooc.search.quantised import Quantised

            if (size := Quantised.room_needed(self.store)) <= Share.QUANTISED.of(self.runtime.room):
                self.runtime = self.runtime.less(size)
                self._quantised = Quantised(self.store, self.runtime)
        return self._quantised
