"""Sums over vectors, taken in one fixed order so that results do not depend on how rows are batched."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel


@kernel
def scale_to_unit(values: Array) -> None:
    """Give each row length 1. A row of zeros has no direction, and stays."""
    for row in range(values.shape[0]):
        squares = 0.0
        for k in range(values.shape[1]):
            squares += np.float64(values[row, k]) * values[row, k]
        scale = 1 / np.sqrt(squares) if squares else 0.0
        for k in range(values.shape[1]):
            values[row, k] *= scale


@kernel
def scale_by_counts(values: Array, counts: Array, power: float) -> None:
    """Multiply each row by count^power. A word without a count keeps its length."""
    for row in range(values.shape[0]):
        scale = np.float32(np.float64(max(counts[row], 1)) ** power)
        for k in range(values.shape[1]):
            values[row, k] *= scale


@kernel
def add_weighted(values: Array, counts: Array, power: float, total: Array) -> None:
    """Add each row times count^power to `total`, whose extra last item gathers the weights."""
    for row in range(values.shape[0]):
        weight = np.float64(counts[row]) ** power
        for k in range(values.shape[1]):
            total[k] += weight * values[row, k]
        total[values.shape[1]] += weight


@kernel
def add_spread(values: Array, counts: Array, power: float, first: int, spread: Array) -> None:
    """Add each row's outer product with itself, times count^power. `spread` has the rows from `first` on."""
    for row in range(values.shape[0]):
        weight = np.float64(counts[row]) ** power
        for i in range(len(spread)):
            weighted = weight * values[row, first + i]
            for j in range(values.shape[1]):
                spread[i, j] += weighted * values[row, j]


@kernel
def add_product(values: Array, matrix: Array, out: Array) -> None:
    for row in range(values.shape[0]):
        for i in range(values.shape[1]):
            value = values[row, i]
            for j in range(out.shape[1]):
                out[row, j] += value * matrix[i, j]
