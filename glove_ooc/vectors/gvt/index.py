"""A vector store's index from word to row: a hash table that is built in order, so it need not fit in memory.

A word's key is the top 32 bits of the XXH3 digest of its UTF-8, above its 32-bit row. With n words there are
H = n + n // 2 + 1 home slots, and a word's home is hash * H >> 32. Keys stand in rising order, each in the
first free slot from its home on. For hashes whose homes are 0, 2, 2 and 3:

    slot   0  1  2  3  4  5  6  7
    key    a  -  b  c  d  -  -  -

A search starts at the home, and ends at the first greater hash or free slot. The last slot is always free.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.lazy import AnyArray
from glove_ooc.storage.spills import sorted_hashes

FREE = 2**64 - 1
ROW_BITS = 2**32 - 1
_HASHES_AT_ONCE = 1 << 16


def hashes_of(words: Sequence[bytes]) -> Array:
    return (np.fromiter(map(xxh3_64_intdigest, words), np.uint64, len(words)) >> 32).astype("<u4")


def homes_for(words: int) -> int:
    return words + words // 2 + 1


def build_index(hashes: AnyArray, runtime: Runtime, folder: Path | None = None) -> Iterator[Array]:
    """Yield the slots in order, from each row's hash. Keys that do not fit are sorted in `folder`."""
    homes, filled = homes_for(len(hashes)), 0
    for keys in sorted_hashes(_keys(hashes, runtime), runtime.room, folder):
        runtime.stop.check()
        wanted = np.maximum(((keys >> 32) * homes >> 32).astype(np.int64) - filled, 0)
        before = np.arange(len(keys))
        places = np.maximum.accumulate(wanted - before) + before
        slots = np.full(places[-1] + 1, FREE, "<u8")
        slots[places] = keys
        filled += len(slots)
        yield slots
    yield np.full(max(homes - filled, 0) + 1, FREE, "<u8")


def _keys(hashes: AnyArray, runtime: Runtime) -> Iterator[Array]:
    for start in range(0, len(hashes), _HASHES_AT_ONCE):
        runtime.stop.check()
        some = hashes[start : start + _HASHES_AT_ONCE].astype(np.uint64)
        yield some << 32 | np.arange(start, start + len(some), dtype=np.uint64)


def candidates(index: AnyArray, words: int, word: bytes) -> Iterator[int]:
    """Yield the rows whose words have the hash of `word`."""
    wanted, step = xxh3_64_intdigest(word) >> 32, 8
    for start in range(wanted * homes_for(words) >> 32, len(index), step):
        for key in index[start : start + step].tolist():
            if key >> 32 > wanted or key == FREE:
                return
            if key >> 32 == wanted:
                yield key & ROW_BITS


def first_candidates(index: AnyArray, words: int, hashes: Array) -> Array:
    """Return for each hash the first of its candidates, or -1."""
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
