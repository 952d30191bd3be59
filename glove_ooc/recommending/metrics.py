"""Hit rate, NDCG and MRR, for lists that each have one right answer."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.search.keys import Found
from glove_ooc.words import MISSING


def ranks_in(lists: Array, answers: Array) -> Array:
    """Return the place of each answer in its list, from 1, or 0 if it is not there."""
    right = (Found.of(lists).rows == answers[:, None]) & (answers[:, None] != MISSING)
    return np.asarray((right.argmax(axis=1) + 1) * right.any(axis=1))


def metrics(cases_by_rank: Array) -> tuple[float, float, float] | tuple[None, None, None]:
    """Return the means of 1, of 1 / log2(rank + 1) and of 1 / rank, in which a miss counts 0."""
    if not cases_by_rank.any():
        return None, None, None
    shares, ranks = cases_by_rank[1:] / cases_by_rank.sum(), np.arange(1, len(cases_by_rank))
    return float(shares.sum()), float((shares / np.log2(ranks + 1)).sum()), float((shares / ranks).sum())
