"""Finished lists of the best rows, which wait in a scratch folder so that a search can be resumed."""

import re
from bisect import bisect_left, bisect_right
from itertools import pairwise
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format

_PART = Format("neighbour lists", 1)


class StoredLists:
    """The keys of `n` rows for each target so far, in files that are named by their ranges of targets."""

    def __init__(self, folder: Path, n: int, name: str = "lists") -> None:
        self._folder, self.n, self._name, self._ends = folder, n, name, [0]
        matches = (re.fullmatch(self.names(name), path.name) for path in folder.iterdir())
        stops = {int(match[1]): int(match[2]) for match in matches if match}
        while stops.get(self.done, 0) > self.done:
            self._ends.append(stops[self.done])

    @staticmethod
    def names(name: str = "lists") -> str:
        """Return the pattern of the files' names, as `Scratch` takes it."""
        return rf"{name}-(\d+)-(\d+)\.h5"

    @property
    def done(self) -> int:
        return self._ends[-1]

    def _path(self, start: int, stop: int) -> Path:
        return self._folder / f"{self._name}-{start}-{stop}.h5"

    def append(self, keys: Array) -> None:
        with write_arrays(self._path(self.done, self.done + len(keys)), _PART, {"keys": "<i8"}) as writer:
            writer.append(keys=keys.reshape(-1))
        self._ends.append(self.done + len(keys))

    def between(self, start: int, stop: int) -> Array:
        """Return the keys of a range of targets, however they were cut into files. Any thread may ask."""
        ends = self._ends[bisect_right(self._ends, start) - 1 : bisect_left(self._ends, stop) + 1]
        parts = [
            ArrayFile(self._path(first, end), _PART).read(
                "keys", max(0, start - first) * self.n, (stop - first) * self.n
            )
            for first, end in pairwise(ends)
        ]
        return np.concatenate(parts).reshape(-1, self.n)
