"""A document's vector: the mean of its words' vectors, in which frequent words weigh less.

A word that makes up the share p of the corpus weighs a / (a + p) (Arora, Liang and Ma 2017). With a = 0.0003,
`the` (p = 0.06) weighs 0.005, and a word that comes once in 10,000 tokens weighs 0.75.
"""

import math
from dataclasses import dataclass

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.words import MISSING

HALF_WEIGHT_SHARE = 0.0003  # the a above
_EULER = 0.5772


@dataclass(frozen=True)
class Frequencies:
    """What is known of the corpus behind some vectors."""

    words: int
    tokens: int  # 0 if the vectors came without counts

    def weights(self, rows: Array, counts: Array) -> Array:
        """Return the weight of each word, where a MISSING one counts as never seen.

        Without counts, the rows are taken to be in order of frequency, and to follow Zipf's law.
        """
        if self.tokens:
            shares = counts / self.tokens
        else:
            shares = 1 / (np.maximum(rows, 0) + 1) / (math.log(max(self.words, 1)) + _EULER)
        weights: Array = HALF_WEIGHT_SHARE / (HALF_WEIGHT_SHARE + np.where(rows == MISSING, 0, shares))
        return weights


def line_means(ids: Array, vectors: Array, weights: Array, running: Array) -> Array:
    """Return the weighted mean for each line that ends in `ids`, or zeros if nothing in it has a weight.

    `running` is float64 [dim + 1]: the sums of the unfinished line, and then their weight. It starts the
    first line and is left with the rest, so that a line cut anywhere gives the same bytes.
    """
    means = np.empty((np.count_nonzero(ids == LINE_END), vectors.shape[1]), np.float32)
    _line_means(ids, vectors, weights, running, means)
    return means


@kernel
def _line_means(ids: Array, vectors: Array, weights: Array, running: Array, means: Array) -> None:
    line, dim = 0, vectors.shape[1]
    for word in ids:
        if word == LINE_END:
            scale, mean = 1 / running[dim] if running[dim] else 0.0, means[line]
            for k in range(dim):
                mean[k], running[k] = scale * running[k], 0.0
            line, running[dim] = line + 1, 0.0
        else:
            weight, vector = weights[word], vectors[word]
            for k in range(dim):
                running[k] += weight * vector[k]
            running[dim] += weight
