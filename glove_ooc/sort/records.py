"""Sorting and merging records in memory. A record is a 64-bit key and a 64-bit value."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel, signed

RECORD_BYTES = 16
_DIGIT_BITS = 11


class Records(NamedTuple):
    keys: Array  # uint64
    values: Array  # uint64, whatever the bits stand for

    @staticmethod
    def empty(size: int) -> "Records":
        return Records(*np.empty((2, size), np.uint64))

    @property
    def size(self) -> int:
        return len(self.keys)

    def held_bytes(self) -> int:
        """Return the most memory that the records keep in use: all of the arrays that they are cut from."""
        wholes = {id(whole): whole for whole in (part if part.base is None else part.base for part in self)}
        return sum(whole.nbytes for whole in wholes.values())

    def slice(self, start: int, stop: int) -> "Records":
        return Records(self.keys[start:stop], self.values[start:stop])

    def between(self, low: int, high: int | None) -> "Records":
        """Slice sorted records from the key `low` up to `high`, or to the end."""
        return self.slice(*key_range(self.keys, low, high))


def key_range(keys: Array, low: int, high: int | None) -> tuple[int, int]:
    """Find where sorted keys reach `low`, and where they reach `high`."""
    stop = len(keys) if high is None else keys.searchsorted(np.uint64(high))
    return int(keys.searchsorted(np.uint64(low))), int(stop)


# Takes sorted records and joins those with equal keys. It may work in place.
Reducer = Callable[[Records], Records]


def unreduced(records: Records) -> Records:
    """Keep all records, as a `Reducer`."""
    return records


def sort(records: Records, lowest_bit: int = 0) -> Records:
    """Sort stably by the keys' bits from `lowest_bit` up. This radix sort uses its input as scratch."""
    spare = Records.empty(records.size)
    varying = int(np.bitwise_or.reduce(records.keys) ^ np.bitwise_and.reduce(records.keys))
    while remaining := varying >> lowest_bit:
        lowest_bit += (remaining & -remaining).bit_length() - 1
        _scatter(*records, lowest_bit, np.zeros(1 << _DIGIT_BITS, np.int64), *spare)
        records, spare = spare, records
        lowest_bit += _DIGIT_BITS
    return records


def merge(parts: Sequence[Records]) -> Records:
    """Merge sorted parts, two at a time, into new arrays. Equal keys keep the order of the parts."""
    size = sum(part.size for part in parts)
    buffers = [Records.empty(size), Records.empty(size)]
    parts = [part for part in parts if part.size]
    while True:
        merged, filled = [], 0
        for left, right in zip(parts[::2], [*parts[1::2], Records.empty(0)], strict=False):
            merged.append(buffers[0].slice(filled, filled + left.size + right.size))
            _merge_two(*left, *right, *merged[-1])
            filled += merged[-1].size
        if len(merged) <= 1:
            return buffers[0]
        parts = merged
        buffers.reverse()


@kernel
def _scatter(keys: Array, values: Array, shift: int, starts: Array, to_keys: Array, to_values: Array) -> None:
    bits, mask = np.uint64(shift), np.uint64(len(starts) - 1)
    for k in range(len(keys)):
        starts[(keys[k] >> bits) & mask] += 1
    total = 0
    for digit in range(len(starts)):
        starts[digit], total = total, total + starts[digit]
    for k in range(len(keys)):
        digit = (keys[k] >> bits) & mask
        place = np.uint64(starts[digit])
        starts[digit] += 1
        to_keys[place], to_values[place] = keys[k], values[k]


@kernel
def _merge_two(
    keys_a: Array, values_a: Array, keys_b: Array, values_b: Array, keys: Array, values: Array
) -> None:
    a = b = np.uint64(0)
    while a < np.uint64(len(keys_a)) and b < np.uint64(len(keys_b)):
        key_a, key_b, value_a, value_b = keys_a[a], keys_b[b], values_a[a], values_b[b]
        from_b = np.uint64(key_b < key_a)  # as arithmetic: a branch on it could not be predicted
        keys[a + b] = min(key_a, key_b)
        values[a + b] = value_a + from_b * (value_b - value_a)
        a += np.uint64(1) - from_b
        b += from_b
    for rest in range(a, np.uint64(len(keys_a))):
        keys[rest + b], values[rest + b] = keys_a[rest], values_a[rest]
    for rest in range(b, np.uint64(len(keys_b))):
        keys[a + rest], values[a + rest] = keys_b[rest], values_b[rest]


@kernel
def add_equal(keys: Array, values: Array) -> int:
    """Sum the values of equal keys in place. Returns how many records are left, or -1 on overflow."""
    last = np.uint64(0)
    overflow = False
    for k in range(1, len(keys)):
        same = keys[k] == keys[last]
        total = values[k] + values[last] * same
        overflow |= total < values[k]
        last += np.uint64(not same)
        keys[last], values[last] = keys[k], total
    return -1 if overflow else min(len(keys), signed(last) + 1)
