"""Pairs as sorter records: the key is the row's id above the column's, and the value is X."""

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.records import Records, add_equal


def pair_keys(rows: Array, columns: Array) -> Array:
    keys = rows.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= columns.astype(np.uint32, copy=False)
    return keys


def split_keys(keys: Array) -> tuple[Array, Array]:
    """Return views of the rows and the columns."""
    halves = keys.view("<i4")
    return halves[1::2], halves[::2]


def scale_of(settings: WindowSettings) -> int:
    """Choose the scale of stored counts: as whole multiples of 1/scale, they add up alike in any order.

    720720 is divisible by every distance up to 16, and 232792560 by every one up to 22.
    """
    if settings.weighting == "flat":
        return 1
    return 720720 if settings.unordered or settings.window <= 16 else 232792560


def weights_of(settings: WindowSettings) -> Array:
    """Return what a pair adds to its count, by distance."""
    distances = np.arange(settings.window + 1).clip(1) if settings.weighting == "harmonic" else 1
    return np.asarray(np.rint(np.full(settings.window + 1, scale_of(settings)) / distances), np.uint64)


def add_whole(records: Records) -> Records:
    size = add_equal(records.keys, records.values)
    if size < 0:
        raise InputError("a pair's count passed the 64-bit limit: use --subsample, or a window of 16 or less")
    return records.slice(0, size)


def add_real(records: Records) -> Records:
    """Sum the values of equal keys, where a value is the bits of a float64.

    The sum is exact, so neither the order nor the budget can change it. A key may thus keep several records:
    1e20 and 1 stay apart, since no float64 holds their sum. `rounded` makes one of them.
    """
    size = _add_exactly(records.keys, records.values.view(np.float64))
    if size < 0:
        raise InputError("the entries of one pair add up to more than 1.8e308: scale the counts down")
    return records.slice(0, size)


def rounded(records: Records) -> Records:
    """Round the sums of `add_real` to one record for each key, which is the nearest float64."""
    return records.slice(0, _round_sums(records.keys, records.values.view(np.float64)))


@kernel
def _add_exactly(keys: Array, values: Array) -> int:
    """Sum in place, after Shewchuk: a key's values become rising terms that share no binary digit.

    Returns how many records are left, or -1 on overflow.
    """
    first = filled = 0  # the terms of the current key
    for k in range(len(keys)):
        key, total = keys[k], values[k]
        if key != keys[first]:
            first = filled
        end, filled = filled, first
        for term in range(first, end):
            before = total
            total += values[term]
            taken = total - before
            lost = (before - (total - taken)) + (values[term] - taken)  # exactly what rounding dropped
            if lost != 0:
                values[filled] = lost
                filled += 1
        if not np.isfinite(total):
            return -1
        keys[filled], values[filled] = key, total
        filled += 1
    return filled


@kernel
def _round_sums(keys: Array, values: Array) -> int:
    """Replace each key's terms by their sum, rounded once. Returns how many records are left."""
    first = filled = 0
    for last in range(len(keys)):
        if last + 1 < len(keys) and keys[last + 1] == keys[last]:
            continue
        total, lost, term = values[last], 0.0, last
        while term > first and lost == 0:
            term -= 1
            above = total
            total += values[term]
            lost = values[term] - (total - above)
        # What looks like a tie is none if the terms further down pull the same way.
        if term > first and (lost > 0) == (values[term - 1] > 0) and (total + 2 * lost) - total == 2 * lost:
            total += 2 * lost
        keys[filled], values[filled] = keys[last], total
        first, filled = last + 1, filled + 1
    return filled
