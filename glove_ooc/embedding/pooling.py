"""A document's vector: the weighted mean of its words' vectors."""

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel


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
