"""Sums over vectors, taken in one fixed order so that results do not depend on how rows are batched."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel


@functools.cache
def _libraries() -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small search."""
    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Left alone, BLAS starts a thread for each of the host's cores, whatever --threads says."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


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
def add_spread(values: Array, counts: Array, power: float, spread: Array) -> None:
    """Add each row's outer product with itself, times count^power."""
    for row in range(values.shape[0]):
        weight = np.float64(counts[row]) ** power
        for i in range(values.shape[1]):
            weighted = weight * values[row, i]
            for j in range(values.shape[1]):
                spread[i, j] += weighted * values[row, j]


def whitening(spread: Array, strength: float) -> Array:
    """The matrix that evens out the principal axes' variances: not at all at 0, and wholly at 1."""
    with one_blas_thread():
        variances, axes = np.linalg.eigh(spread)
        relative = variances / (variances.mean() or 1)
        # With fewer words than dimensions some axes hold only rounding, which must not be blown up.
        scales = np.where(relative > 1e-6, relative, 1) ** (-strength / 2)
        return np.ascontiguousarray((axes * scales) @ axes.T, np.float32)


@kernel
def add_product(values: Array, matrix: Array, out: Array) -> None:
    for row in range(values.shape[0]):
        for i in range(values.shape[1]):
            value = values[row, i]
            for j in range(values.shape[1]):
                out[row, j] += value * matrix[i, j]
