"""Reading bytes that are checked in blocks: the chunks of an array, or the rows of a partition."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.checked_json import damaged, digest
from glove_ooc.units import round_up

Fill = Callable[[int, Array], object]  # reads the file, from an offset, into an array of bytes


def block_digests(data: Array, step: int) -> list[int]:
    """A digest for each `step` items of an array, or rows of a matrix."""
    return [digest(data[start : start + step]) for start in range(0, len(data), step)]


@dataclass(frozen=True)
class CheckedBytes:
    """`size` bytes of a file, with a digest for each block of `step` of them."""

    path: Path
    name: str  # what they are, in the plural
    size: int
    step: int
    digests: Array
    offsets: Array | None = None  # of each block in the file; None if they run on from its start

    def check(self, start: int, data: Array) -> None:
        """Refuse whole blocks, from byte `start` on, that are not what was written."""
        found = block_digests(data, self.step)
        if found != self.digests[start // self.step :][: len(found)].tolist():
            raise damaged(self.path, f"its {self.name} fail their checksum")

    def read(self, fill: Fill, start: int, stop: int, out: Array | None = None) -> Array:
        """The bytes from `start` to `stop`, in `out` if that is given. All blocks touched are checked."""
        first, last = start // self.step * self.step, min(round_up(stop, self.step), self.size)
        if self.offsets is None and out is None:
            fill(first, whole := np.empty(last - first, np.uint8))
            self.check(first, whole)
            return whole[start - first : stop - first]
        out = np.empty(stop - start, np.uint8) if out is None else out
        for low in range(first, last, self.step):
            high = min(low + self.step, last)
            wanted = out[max(low - start, 0) : high - start]
            whole = wanted if len(wanted) == high - low else np.empty(high - low, np.uint8)
            fill(low if self.offsets is None else int(self.offsets[low // self.step]), whole)
            self.check(low, whole)
            if whole is not wanted:
                wanted[:] = whole[max(start - low, 0) : stop - low]
        return out
