"""Arrays that wait in files without a name, so that a kill leaves nothing behind.

They suit work that is quicker to repeat than to resume. A `folder` of None is the system's temporary one.
"""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.native import Array
from glove_ooc.storage.files import explained
from glove_ooc.storage.lazy import LazyArray
from glove_ooc.units import MIB

_KEYS_AT_ONCE = MIB // 16
_MERGED_KEY_BYTES = 32  # as read and as sorted, in this round and in the one before


class Spill:
    """An array that grows, beyond its first megabyte on disk. Once it is complete, any thread may read it."""

    def __init__(self, dtype: DTypeLike, folder: Path | None) -> None:
        self._place = str(folder) if folder else None
        self._file = tempfile.SpooledTemporaryFile(MIB, dir=self._place)  # noqa: SIM115 - see the next line
        weakref.finalize(self, self._file.close)
        self._dtype, self._lock, self.length = np.dtype(dtype), threading.Lock(), 0

    def append(self, items: Array) -> None:
        with explained("write a temporary file in", self._place or "TMPDIR"):
            for start in range(0, len(items), MIB):  # a larger write would first be copied in memory
                self._file.write(np.ascontiguousarray(items[start : start + MIB], self._dtype).data)
            self._file.flush()
        self.length += len(items)

    def read(self, start: int, stop: int) -> Array:
        items = np.empty(stop - start, self._dtype)
        with self._lock, explained("read a temporary file in", self._place or "TMPDIR"):
            self._file.seek(start * items.itemsize)
            self._file.readinto(items.data)
        return items

    def array(self) -> LazyArray:
        return LazyArray((self.length,), self._dtype, self.read)


def sorted_hashes(parts: Iterable[Array], room: int, folder: Path | None) -> Iterator[Array]:
    """All the uint64 of `parts` in rising order, some at a time. They stay in memory if they fit `room`."""
    spill, ends, waiting = Spill(np.uint64, folder), [0], bytearray()

    def run() -> Array:
        hashes = np.frombuffer(waiting, np.uint64)
        hashes.sort()
        return hashes

    for part in parts:
        if waiting and len(waiting) + part.nbytes > room:
            spill.append(run())
            ends.append(spill.length)
            waiting = bytearray()
        waiting += part.data  # it grows without being copied
    batches: Iterable[Array] = [run()]
    if spill.length:
        spill.append(run())
        batches, waiting = _merged(spill, [*ends, spill.length], room), bytearray()
    for batch in batches:
        yield from (batch[start : start + _KEYS_AT_ONCE] for start in range(0, len(batch), _KEYS_AT_ONCE))


def _merged(spill: Spill, ends: list[int], room: int) -> Iterator[Array]:
    """Merge the sorted runs between `ends`.

    A round reads a block of each run, and takes all that is not above the lowest of the blocks' last hashes.
    Hashes are spread evenly, so that is nearly all that it has read.
    """
    step, places = max(1, room // (_MERGED_KEY_BYTES * len(ends))), ends[:-1]
    while runs := [k for k, place in enumerate(places) if place < ends[k + 1]]:
        blocks = {k: spill.read(places[k], min(places[k] + step, ends[k + 1])) for k in runs}
        highest = min(block[-1] for block in blocks.values())
        for k in runs:
            blocks[k] = blocks[k][: blocks[k].searchsorted(highest, "right")]
            places[k] += len(blocks[k])
        batch = np.concatenate(list(blocks.values()))
        del blocks
        batch.sort()
        yield batch
