"""Pairs as sorter records: the key is the row's id above the column's, and the value is X."""

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel, signed
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.records import Records


def pair_keys(rows: Array, columns: Array) -> Array:
    keys = rows.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= columns.astype(np.uint32, copy=False)
    return keys


def split_keys(keys: Array) -> tuple[Array, Array]:
    """Views of the rows and the columns."""
    halves = keys.view("<i4")
    return halves[1::2], halves[::2]


def scale_of(settings: WindowSettings) -> int:
    """The scale of stored counts: as whole multiples of 1/scale, no order of adding can change them.

    720720 is divisible by every distance up to 16, and 232792560 by every one up to 22.
    """
    if settings.weighting == "flat":
        return 1
    return 720720 if settings.window <= 16 else 232792560


def weights_of(settings: WindowSettings) -> Array:
    """What a pair adds to its count, by distance."""
    distances = np.arange(settings.window + 1).clip(1) if settings.weighting == "harmonic" else 1
    return np.asarray(np.rint(np.full(settings.window + 1, scale_of(settings)) / distances), np.uint64)


def add_whole(records: Records) -> Records:
    size = _add_equal(records.keys, records.values)
    if size < 0:
        raise InputError("a pair's count passed the 64-bit limit: use --subsample, or a window of 16 or less")
    return records.slice(0, size)


def add_real(records: Records) -> Records:
    """Sum the values of equal keys, where a value is the bits of a float64."""
    size = _add_equal(records.keys, records.values.view(np.float64))
    return records.slice(0, size)


@kernel
def _add_equal(keys: Array, values: Array) -> int:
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
