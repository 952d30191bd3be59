"""Arrays that wait in files without a name, so that a kill leaves nothing behind.

They suit work that is quicker to repeat than to resume. A `folder` of None is the system's temporary one.
"""

import contextlib
import functools
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.native import Array
from glove_ooc.storage.files import explained
from glove_ooc.storage.lazy import LazyArray
from glove_ooc.storage.positioned import gather_at, read_at
from glove_ooc.units import MIB

_KEYS_AT_ONCE = MIB // 16
_MERGED_KEY_BYTES = 32  # as read and as sorted, in this round and in the one before


class Spill:
    """An array that grows in memory, and on disk once it is beyond `room`, or else beyond a megabyte.

    When it is complete, any thread or forked process may read it.
    """

    def __init__(self, dtype: DTypeLike, folder: Path | None, room: int | None = None) -> None:
        self._dtype, self._folder, self._room = np.dtype(dtype), folder, MIB if room is None else room
        self._held, self.length = bytearray(), 0  # a bytearray grows without being copied
        self._file: IO[bytes] | None = None

    @property
    def in_memory(self) -> bool:
        return self._file is None

    @property
    def nbytes(self) -> int:
        return len(self._held)

    def append(self, items: Array) -> None:
        items = np.ascontiguousarray(items, self._dtype).reshape(-1)
        if self.in_memory and self.nbytes + items.nbytes <= self._room:
            self._held += items.data
        else:
            self._write(items.data)
        self.length += len(items)

    def move_to_disk(self) -> None:
        self._write(b"")

    def _write(self, data: bytes | memoryview) -> None:
        with explained("write a temporary file in", self._folder or "TMPDIR"):
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 - see the next line
                weakref.finalize(self, _discard, self._file)
                self._file.write(self._held)
                self._held = bytearray()
            self._file.write(data)
            self._file.flush()

    def read(self, start: int, stop: int) -> Array:
        if self._file is None:
            return np.frombuffer(self._held, self._dtype)[start:stop].copy()
        items = np.empty(stop - start, self._dtype)
        with explained("read a temporary file in", self._folder or "TMPDIR"):
            read_at(self._file, start * items.itemsize, items)
        return items

    def array(self, width: int | None = None) -> Array | LazyArray:
        """Return the complete array, as a matrix if a `width` is given."""
        each, rest = (width, (width,)) if width else (1, ())
        shape = (self.length // each, *rest)
        if self._file is None:
            return np.frombuffer(self._held, self._dtype).reshape(shape)

        def read(start: int, stop: int) -> Array:
            return self.read(start * each, stop * each).reshape(stop - start, *rest)

        return LazyArray(shape, self._dtype, read, functools.partial(gather_at, self._file, 0))


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing tries a failed write again
        file.close()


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
