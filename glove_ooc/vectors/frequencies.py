"""What a word weighs in a document: frequent words weigh less.

A word that makes up the share p of the corpus weighs a / (a + p) (Arora, Liang and Ma 2017). With a = 0.0003,
`the` (p = 0.06) weighs 0.005, and a word that comes once in 10,000 tokens weighs 0.75.
"""

import math
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.words import MISSING

HALF_WEIGHT_SHARE = 0.0003  # the a above
_EULER = 0.5772


@dataclass(frozen=True)
class Frequencies:
    """What is known of the corpus behind some vectors."""

    words: int
    tokens: int  # 0 if the vectors came without counts

    def shares(self, rows: Array, counts: Array) -> Array:
        """Return each word's share of the corpus, where a MISSING one counts as never seen.

        Without counts, the rows are taken to be in order of frequency, and to follow Zipf's law.
        """
        if self.tokens:
            shares = counts / self.tokens
        else:
            shares = 1 / (np.maximum(rows, 0) + 1) / (math.log(max(self.words, 1)) + _EULER)
        return np.where(rows == MISSING, 0, shares)

    def weights(self, rows: Array, counts: Array) -> Array:
        weights: Array = HALF_WEIGHT_SHARE / (HALF_WEIGHT_SHARE + self.shares(rows, counts))
        return weights
