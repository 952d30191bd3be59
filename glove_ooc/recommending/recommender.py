"""The steps from a batch of histories to their lists, but for the search itself.

A history's *target* is the weighted sum of its items' unit vectors, scaled to length 1, and the vectors
score an item by its dot product with that. The counts score the items that get most votes. In a blend, each
kind of score is divided by its best one, so that the two can be added:

    vectors / best of the vectors + count_weight * votes / best of the votes

An item without votes cannot pass those that the vectors rank above it. So the best of the blend are all among
the best of the vectors and the items with votes, and nothing else has to be scored.
"""

from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.recommending.histories import Histories
from glove_ooc.recommending.links import Links
from glove_ooc.recommending.votes import best_by_votes
from glove_ooc.recommending.weights import Weighting
from glove_ooc.search.keys import NO_KEY, Found, best_of, keys_of
from glove_ooc.search.sifting import dot, read_only
from glove_ooc.vectors.store import VectorStore

_VOTED = 100  # items keep their votes, or as many as a list has


def voted_items(n: int) -> int:
    return max(_VOTED, n)


@dataclass(frozen=True)
class Recommender:
    """A history's scores depend on nothing else in its batch. Lists are keys, as a search gives them."""

    store: VectorStore
    weighting: Weighting
    repeats: bool
    n: int

    def targets(self, histories: Histories) -> Array:
        """Return a row of float32 for each history, which is zeros if no item has a vector."""
        weighted = self.weighting.weigh(histories)
        rows, owners = weighted.histories.rows, weighted.histories.owners
        weights = weighted.weights(self.weighting.vector_decay)
        sums = np.zeros((len(histories), self.store.dim), np.float32)
        for start in range(0, len(rows), self.store.rows_at_once):
            some = slice(start, start + self.store.rows_at_once)
            values = read_only(self.store.take(rows[some].astype(np.int64)))
            _add_units(values, owners[some], weights[some], sums)
        _scale_to_unit(sums)
        return sums

    def excluded(self, histories: Histories) -> Array:
        return np.empty(0, np.int64) if self.repeats else histories.pairs()

    def by_counts(self, histories: Histories, links: Links) -> Array:
        weighted = self.weighting.weigh(histories)
        weights = weighted.weights(self.weighting.count_decay)
        return best_by_votes(
            links, weighted.histories, weights, self.excluded(histories), voted_items(self.n)
        )

    def blended(self, histories: Histories, by_vectors: Array, by_counts: Array) -> Array:
        """Blend two lists for each history. Where the vectors have none, there is none."""
        near, voted, targets = Found.of(by_vectors), Found.of(by_counts), self.targets(histories)
        best = np.abs(near.scores[:, :1], dtype=np.float64)
        best[(best == 0) | np.isinf(best)] = 1
        unscored = (voted.rows >= 0) & (near.rows[:, :1] >= 0)
        votes = np.where(unscored, voted.scores, 0).astype(np.float64)
        bonuses = self.weighting.count_weight * votes / np.where(votes[:, :1] > 0, votes[:, :1], 1)

        own, others = _shared_places(near.rows, voted.rows)
        scores = near.scores / best
        scores.flat[own] += bonuses.flat[others]
        unscored.flat[others] = False
        lists = best_of([keys_of(scores.astype(np.float32), near.rows.astype(np.int64))], self.n)

        # The other items with votes must be read, so they are scored only while they could still win.
        last = np.where(near.rows[:, -1:] >= 0, near.scores[:, -1:], np.inf)
        ceilings, start, stop = (last / best + bonuses).astype(np.float32), 0, self.n
        while (unscored := unscored & (ceilings >= Found.of(lists[:, -1:]).scores)).any():
            owners, places = np.nonzero(unscored[:, start:stop])
            rows = voted.rows[owners, start + places].astype(np.int64)
            keys = np.full(unscored[:, start:stop].shape, NO_KEY)
            scores = self._products(targets, owners, rows) / best[owners, 0] + bonuses[owners, start + places]
            keys[owners, places] = np.where(
                np.isnan(scores), NO_KEY, keys_of(scores.astype(np.float32), rows)
            )
            lists, unscored[:, :stop], start, stop = best_of([lists, keys], self.n), False, stop, 2 * stop
        return lists

    def _products(self, targets: Array, owners: Array, rows: Array) -> Array:
        """Multiply each row with its owner's target, as the search does. A row of zeros gets NaN."""
        products, order = np.empty(len(rows), np.float32), np.argsort(rows)  # to read in rising order
        for start in range(0, len(rows), self.store.rows_at_once):
            some = order[start : start + self.store.rows_at_once]
            _multiply(targets, owners, read_only(self.store.take(rows[some])), some, products)
        return products


def _shared_places(left: Array, right: Array) -> tuple[Array, Array]:
    """Return the flat places, in each of two matrices, of the rows that a history has in both."""
    places = [np.flatnonzero(rows >= 0) for rows in (left, right)]
    pairs = [
        at // rows.shape[1] << 32 | rows.flat[at] for at, rows in zip(places, (left, right), strict=True)
    ]
    _, in_left, in_right = np.intersect1d(pairs[0], pairs[1], assume_unique=True, return_indices=True)
    return places[0][in_left], places[1][in_right]


@kernel
def _add_units(values: Array, owners: Array, weights: Array, sums: Array) -> None:
    for k in range(len(values)):
        length, total = np.sqrt(dot(values, k, values, k)), sums[owners[k]]
        if length > 0:
            scale = weights[k] / length
            for column in range(len(total)):
                total[column] += scale * values[k, column]


@kernel
def _scale_to_unit(sums: Array) -> None:
    for k in range(len(sums)):
        length = np.sqrt(dot(sums, k, sums, k))
        for column in range(sums.shape[1] if length > 0 else 0):
            sums[k, column] /= length


@kernel
def _multiply(targets: Array, owners: Array, values: Array, places: Array, products: Array) -> None:
    for k in range(len(places)):
        product = dot(targets, owners[places[k]], values, k)
        products[places[k]] = product if product != 0 or dot(values, k, values, k) > 0 else np.nan
