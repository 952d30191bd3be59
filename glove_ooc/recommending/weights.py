"""What each item of a history weighs.

In a session, the item k steps before the last weighs `decay ** k`. The vectors do best with a short memory,
and the counts with a longer one. In a basket, each distinct item weighs 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.recommending.histories import Histories
from glove_ooc.words import MISSING


class Weighted(NamedTuple):
    """The items that weigh anything, and how many others of those follow each in its history."""

    histories: Histories
    ages: Array

    def weights(self, decay: float) -> Array:
        """A table of powers gives an item the same bits wherever it stands in a batch."""
        return np.cumprod(np.append(1, np.full(self.ages.max(initial=0), decay)))[self.ages]


@dataclass(frozen=True)
class Weighting:
    """How the histories of one preset are scored. The values were chosen on held-out training data."""

    preset: str
    reach: int  # only so many known items weigh, the last ones
    distinct: bool  # whether an item weighs once, however often it occurs
    vector_decay: float
    count_decay: float
    count_weight: float  # of the counts' best item, where the vectors' best has 1

    def weigh(self, histories: Histories) -> Weighted:
        known = histories.only(histories.rows != MISSING)
        if self.distinct:
            _, from_end = np.unique((known.owners << 32 | known.rows)[::-1], return_index=True)
            last = np.zeros(len(known.rows), np.bool_)
            last[::-1][from_end] = True
            known = known.only(last)
        ages = (known.starts[1:] - 1).repeat(known.lengths) - np.arange(len(known.rows))
        return Weighted(known.only(ages < self.reach), ages[ages < self.reach])


SESSIONS = Weighting(
    "sessions", reach=32, distinct=False, vector_decay=0.4, count_decay=0.85, count_weight=0.4
)
BASKETS = Weighting("baskets", reach=1000, distinct=True, vector_decay=1.0, count_decay=1.0, count_weight=1.5)
