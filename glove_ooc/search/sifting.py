"""The kernels that keep many targets' best rows. Each list is a heap of keys, the worst at its root."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.settings import Metric

_SIFTED = 64  # products that are compared at once


def inverse_lengths(values: Array) -> Array:
    """Return one over each row's length, as float32; NaN for a row of zeros, which then passes no test."""
    scales = np.empty(len(values), np.float32)
    _inverse_lengths(read_only(values), scales)
    return scales


def read_only(values: Array) -> Array:
    """Return float32 that cannot be written. Mapped arrays are so, and others would compile kernels again."""
    view = np.ascontiguousarray(values, np.float32).view()
    view.flags.writeable = False
    return view


def scales_for(metric: Metric, inverse: Array) -> Array:
    """Return what turns each row's product into its score."""
    return inverse if metric == "cosine" else np.sign(inverse)


def offer(heaps: Array, targets: Array, owners: Array, rows: Array, values: Array, metric: Metric) -> None:
    """Score each of `rows`, whose vectors are `values`, for the list of its owner among the targets."""
    _offer_all(heaps, targets, owners, rows, read_only(values), scales_for(metric, inverse_lengths(values)))


@inline
def dot(left: Array, i: int, right: Array, j: int) -> float:
    """Multiply two rows in float64. Four sums run side by side, since each addition takes a while."""
    a = b = c = d = 0.0
    width = left.shape[1]
    for k in range(0, width - 3, 4):
        a += np.float64(left[i, k]) * right[j, k]
        b += np.float64(left[i, k + 1]) * right[j, k + 1]
        c += np.float64(left[i, k + 2]) * right[j, k + 2]
        d += np.float64(left[i, k + 3]) * right[j, k + 3]
    for k in range(width - width % 4, width):
        a += np.float64(left[i, k]) * right[j, k]
    return (a + b) + (c + d)


@kernel
def _inverse_lengths(values: Array, scales: Array) -> None:
    for row in range(len(values)):
        squares = dot(values, row, values, row)
        scales[row] = min(1 / np.sqrt(squares), 3e38) if squares else np.nan


@inline
def _ordered(bits: int) -> int:
    """Turn a float32's bits into an integer that sorts as the float does, or back."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


@inline
def offer_row(heaps: Array, target: int, score: float, row: int) -> None:
    """Put a row in a target's list in place of the worst, if it is better."""
    key = _ordered(signed(np.float32(score).view(np.int32))) << 32 | (0xFFFFFFFF - row)
    if key > heaps[target, 0]:
        at, size = 0, heaps.shape[1]
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and heaps[target, child + 1] < heaps[target, child]:
                child += 1
            if heaps[target, child] >= key:
                break
            heaps[target, at], at = heaps[target, child], child
        heaps[target, at] = key


@kernel
def _offer_all(
    heaps: Array, targets: Array, owners: Array, rows: Array, values: Array, scales: Array
) -> None:
    for k in range(len(rows)):
        if scales[k] > 0:
            offer_row(heaps, owners[k], dot(targets, owners[k], values, k) * scales[k], rows[k])


@inline
def floor_of(heaps: Array, target: int, error: float) -> np.float32:
    """Return the product below which a row cannot enter a target's list."""
    return np.float32(np.int32(_ordered(heaps[target, 0] >> 32)).view(np.float32) - error)


@inline
def holds(rising: Array, item: int) -> bool:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] < item else (low, middle)
    return low < len(rising) and rising[low] == item


@kernel
def sift(
    products: Array,
    errors: Array,
    targets: Array,
    first_target: int,
    values: Array,
    scales: Array,
    first_row: int,
    excluded: Array,
    heaps: Array,
) -> None:
    """Offer the rows of a tile whose `products` with some targets come within `errors` of their lists."""
    for target in range(first_target, first_target + len(products)):
        floor, line = floor_of(heaps, target, errors[target]), products[target - first_target]
        for start in range(0, len(line), _SIFTED):
            if start + _SIFTED <= len(line):
                above = False
                for k in range(_SIFTED):  # without a branch, so that it takes whole registers
                    above |= line[np.uint64(start + k)] * scales[np.uint64(start + k)] > floor
                if not above:
                    continue
            for k in range(start, min(start + _SIFTED, len(line))):
                if line[k] * scales[k] > floor and not holds(excluded, target << 32 | first_row + k):
                    offer_row(heaps, target, dot(targets, target, values, k) * scales[k], first_row + k)
                    floor = floor_of(heaps, target, errors[target])
