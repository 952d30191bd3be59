"""What the folds say of some words: how far two sides' uses lie apart, how surely, and how each leans.

For a word and a fold, S is the weighted sum of its contexts' unit vectors, and N is the sum of the weights.
The word's use on a side is the sum of S over the sum of N. Whole folds are left out or shuffled, never
single contexts, since the contexts of one document are alike.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.comparing.distributions import pearson_tail, student_975
from glove_ooc.native import Array

SHUFFLES = 400
LEAST_FOLDS = 4  # of a side, in which a word must have contexts to be scored
_LEAST_P = 1e-8  # further out, the order of two words would be an accident of the fitted curve
_MOST_SHARE = 0.9999  # the rest is within the rounding of float32
_LEAST_FREEDOM = 1e-3  # likewise
_ROUNDING = 1e-9  # of a fold's residual: a shorter one is none


class Lean(NamedTuple):
    """The mean cosine of a word's contexts with an axis, and its 95% interval."""

    value: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Side:
    """Some words' sums in some folds. Each word has contexts in at least two of them."""

    sums: Array  # float64 [words, folds, dim]
    weights: Array  # float64 [words, folds]

    def within(self, folds: Array) -> "Side":
        return Side(self.sums[:, folds], self.weights[:, folds])

    def occupied(self) -> Array:
        """Count the folds in which each word has contexts."""
        return np.asarray(np.count_nonzero(self.weights, axis=1))

    def use(self) -> Array:
        return np.asarray(self.sums.sum(axis=1) / self.weights.sum(axis=1)[:, None])

    def residuals(self) -> Array:
        return np.asarray(self.sums - self.weights[..., None] * self.use()[:, None])

    def noise(self) -> Array:
        """Estimate the squared error of each use, by leaving out one fold at a time (the jackknife)."""
        others = self.weights.sum(axis=1, keepdims=True) - self.weights
        moves, folds = self.residuals() / others[..., None], self.occupied()
        return np.asarray(
            (_squares(moves).sum(axis=1) - _squares(moves.sum(axis=1)) / folds) * (1 - 1 / folds)
        )

    def lean(self, axis: Array) -> Lean:
        along = Side(self.sums @ axis[:, None], self.weights)
        value, margin = along.use()[:, 0], student_975(self.occupied() - 1) * np.sqrt(along.noise())
        return Lean(value, value - margin, value + margin)


def distance(first: Side, second: Side) -> Array:
    """Return how far apart the sides' uses are, less what noise adds: few uses alone would look distant."""
    squares = _squares(first.use() - second.use()) - first.noise() - second.noise()
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def shuffled_sides(chosen: Array, seed: int) -> Array:
    """Return rows of 1 for the chosen folds and -1 for the others: as they are, and then shuffled."""
    signs = np.tile(np.where(chosen, 1, -1).astype(np.float32), (1 + SHUFFLES, 1))
    signs[1:] = np.random.default_rng(seed).permuted(signs[1:], axis=1)
    return signs


def p_values(both: Side, signs: Array) -> Array:
    """Return the chance that shuffling the folds' sides sets them as far apart as `signs[0]` does.

    Each fold's residual is scaled to length 1, so that one document full of a word has one vote. The
    statistic is the share of the votes' variance that the sides explain.
    """
    residuals = both.residuals()
    lengths = np.sqrt(_squares(residuals))
    voting = lengths > _ROUNDING * both.weights
    scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=voting)
    votes = residuals * scales[..., None]
    # An error in the overall use moves each vote by its `pull`. Taking that out, and dividing by the freedom
    # that it leaves a shuffle, keeps the test fair when the sides' folds are of unequal sizes.
    pull = both.weights * scales
    pull /= np.maximum(np.sqrt(_squares(pull)), _ROUNDING)[:, None]
    votes -= pull[..., None] * (pull[:, None] @ votes)
    # The signs of a word's voting folds add up to 0, or the larger side would drown the smaller.
    voters = voting.astype(np.float32)[:, None]
    contrasts = voters * (signs - (signs @ voters.mT) / np.maximum(voters.sum(axis=2, keepdims=True), 1))
    freedom = _squares(contrasts) - (contrasts @ pull.astype(np.float32)[..., None])[..., 0] ** 2
    explained = _squares(contrasts @ votes.astype(np.float32)) / np.maximum(freedom, _LEAST_FREEDOM)
    shares = explained / np.maximum(_squares(votes).sum(axis=1), _ROUNDING)[:, None]
    # A share ends at 1, but the logarithm of what it leaves has a gamma's tail (Bartlett 1938).
    statistics = -np.log1p(-np.minimum(shares, _MOST_SHARE))
    first, second = (
        np.count_nonzero(both.weights[:, side], axis=1).tolist() for side in (signs[0] > 0, signs[0] < 0)
    )
    return np.asarray(
        np.maximum(pearson_tail(statistics[:, 0], statistics[:, 1:]), list(map(least_p, first, second)))
    )


def least_p(first: int, second: int) -> float:
    """Return the lowest p for so many folds, whose shuffles may give the very sides that there are."""
    return max(_LEAST_P, (1 + (first == second)) / math.comb(first + second, first))


def _squares(vectors: Array) -> Array:
    return np.asarray(np.vecdot(vectors, vectors))
