"""Sums over vectors, taken in one fixed order so that results do not depend on how rows are batched."""

import contextlib
from collections.abc import Iterator

import numpy as np

from glove_ooc.system.arrays import Array
from glove_ooc.system.jit import kernel


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Left alone, BLAS starts a thread for each of the host's cores, whatever --threads says."""
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

    with threadpool_limits(1, "blas"):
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
def add_weighted(values: Array, counts: Array, power: float, total: Array) -> None:
    """Add each row times count^power to `total`, whose extra last item gathers the weights."""
    for row in range(values.shape[0]):
        weight = np.float64(counts[row]) ** power
        for k in range(values.shape[1]):
            total[k] += weight * values[row, k]
        total[values.shape[1]] += weight
