"""Accuracy and Spearman's rho, with the range in which they fall on other samples of the same kind.

The bootstrap draws as many items as the set has, with replacement, and scores each draw. A draw is kept as a
weight for each item: the number of times that it was drawn.
"""

from collections.abc import Callable, Mapping

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime

Statistic = Callable[[Array], float]  # of the items' weights; NaN where it has no value
Interval = tuple[float, float]


def statistic(values: Array, ratings: Array | None) -> Statistic:
    """Return the mean of `values`, or their rank correlation with `ratings` if there are any."""
    if ratings is None:
        return lambda weights: float((weights * values).sum() / len(values)) if len(values) else np.nan
    levels = [np.unique(column, return_inverse=True)[1] for column in (values, ratings)]

    def centred_ranks(level: Array, weights: Array) -> Array:
        sizes = np.bincount(level, weights)
        ranks: Array = (np.cumsum(sizes) - sizes / 2)[level]  # ties share their mean rank
        return ranks - len(values) / 2

    def spearman(weights: Array) -> float:
        x, y = (centred_ranks(level, weights) for level in levels)
        spread = np.sqrt((weights * x * x).sum() * (weights * y * y).sum())
        return float((weights * x * y).sum() / spread) if spread else np.nan

    return spearman


def value(of: Statistic, items: int) -> float | None:
    """Compute the statistic on the set as it is."""
    return None if np.isnan(found := of(np.ones(items))) else found


def interval(of: Statistic, items: int, resamples: int, seed: int, runtime: Runtime) -> Interval | None:
    """Return the range of the middle 95% of the draws."""
    if not resamples or items < 2:
        return None
    random, draws = np.random.default_rng(seed), np.empty(resamples)
    with runtime.report.progress("resampling", resamples, "draws") as advance:
        for k in range(resamples):
            draws[k] = of(np.bincount(random.integers(items, size=items), minlength=items))
            advance(1)
    if np.isnan(draws).all():
        return None
    low, high = np.nanquantile(draws, [0.025, 0.975])
    return float(low), float(high)


def interval_of_mean(items_by_value: Mapping[int, int], resamples: int, seed: int) -> Interval | None:
    """Do the same for the mean of any number of items that have only a few values."""
    values, sizes = np.array(list(items_by_value)), np.array(list(items_by_value.values()))
    if not resamples or sizes.sum() < 2:
        return None
    draws = np.random.default_rng(seed).multinomial(sizes.sum(), sizes / sizes.sum(), resamples)
    low, high = np.quantile(draws @ values / sizes.sum(), [0.025, 0.975])
    return float(low), float(high)
