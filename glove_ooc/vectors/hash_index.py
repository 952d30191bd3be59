"""A table's index from word to row: a hash table that is built in order, so it need not fit in memory.

A word's key is the top 32 bits of the XXH3 digest of its UTF-8, above its 32-bit row. With n words there are
H = n + n // 2 + 1 home slots, and a word's home is hash * H >> 32. Keys stand in rising order, each in the
first free slot from its home on. For hashes whose homes are 0, 2, 2 and 3:

    slot   0  1  2  3  4  5  6  7
    key    a  -  b  c  d  -  -  -

A search starts at the home, and ends at the first greater hash or free slot. The last slot is always free.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.lazy import AnyArray, parts_of
from glove_ooc.units import MIB, ceil_div

FREE = 2**64 - 1
ROW_BITS = 2**32 - 1
_BUILDING_BYTES = 20  # for each key of a pass: itself, its copy, and slack since hashes fall unevenly
_KEYS_AT_ONCE = MIB // 16


def hashes_of(words: Sequence[bytes]) -> Array:
    return (np.fromiter(map(xxh3_64_intdigest, words), np.uint64, len(words)) >> 32).astype("<u4")


def homes_for(words: int) -> int:
    return words + words // 2 + 1


def build_index(hashes: AnyArray, runtime: Runtime) -> Iterator[Array]:
    """The slots in order, from each row's hash. Each pass over `hashes` sorts one range of them."""
    homes, filled = homes_for(len(hashes)), 0
    passes = max(1, ceil_div(_BUILDING_BYTES * len(hashes), max(runtime.room, 1)))
    for k in range(passes):
        runtime.stop.check()
        keys = np.concatenate([np.empty(0, np.uint64), *_keys(hashes, k, passes)])
        keys.sort()
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            wanted = np.maximum(((some >> 32) * homes >> 32).astype(np.int64) - filled, 0)
            before = np.arange(len(some))
            places = np.maximum.accumulate(wanted - before) + before
            slots = np.full(places[-1] + 1, FREE, "<u8")
            slots[places] = some
            filled += len(slots)
            yield slots
    yield np.full(max(homes - filled, 0) + 1, FREE, "<u8")


def _keys(hashes: AnyArray, number: int, passes: int) -> Iterator[Array]:
    first = 0
    for part in parts_of(hashes):
        wide = part.astype(np.uint64)
        rows = np.flatnonzero(wide * passes >> 32 == number)
        yield wide[rows] << 32 | (rows + first).astype(np.uint64)
        first += len(part)


def candidates(index: AnyArray, words: int, word: bytes) -> Iterator[int]:
    """The rows whose words have the hash of `word`."""
    wanted, step = xxh3_64_intdigest(word) >> 32, 8
    for start in range(wanted * homes_for(words) >> 32, len(index), step):
        for key in index[start : start + step].tolist():
            if key >> 32 > wanted or key == FREE:
                return
            if key >> 32 == wanted:
                yield key & ROW_BITS


def first_candidates(index: AnyArray, words: int, hashes: Array) -> Array:
    """For each hash, the first of its candidates; or -1."""
    wanted = hashes.astype(np.uint64)
    rows, slots = np.full(len(hashes), -1), (wanted * homes_for(words) >> 32).astype(np.int64)
    unsettled = np.arange(len(hashes))
    while len(unsettled):
        keys = index[slots]
        same = (keys >> 32 == wanted) & (keys != FREE)
        rows[unsettled[same]] = keys[same] & ROW_BITS
        further = keys >> 32 < wanted
        unsettled, wanted, slots = unsettled[further], wanted[further], slots[further] + 1
    return rows
