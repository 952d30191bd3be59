"""Finished lists of the best rows, which wait in a scratch folder so that a search can be resumed."""

import re
from collections.abc import Generator
from itertools import pairwise
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.search.keys import Found
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format

LIST_NAMES = r"lists-(\d+)-(\d+)\.h5"
_PART = Format("neighbour lists", 1)


class StoredLists:
    """The keys of `n` rows for each target so far, in files that are named by their ranges of targets."""

    def __init__(self, folder: Path, n: int) -> None:
        self._folder, self.n, self._ends = folder, n, [0]
        names = (re.fullmatch(LIST_NAMES, path.name) for path in folder.iterdir())
        stops = {int(name[1]): int(name[2]) for name in names if name}
        while stops.get(self.done, 0) > self.done:
            self._ends.append(stops[self.done])

    @property
    def done(self) -> int:
        return self._ends[-1]

    def _path(self, start: int, stop: int) -> Path:
        return self._folder / f"lists-{start}-{stop}.h5"

    def append(self, keys: Array) -> None:
        with write_arrays(self._path(self.done, self.done + len(keys)), _PART, {"keys": "<i8"}) as writer:
            writer.append(keys=keys.reshape(-1))
        self._ends.append(self.done + len(keys))

    def read(self, step: int) -> Generator[Found]:
        """Yield the lists in order, `step` at a time, however they were cut into files."""
        waiting = np.empty(0, np.int64)
        for bounds in pairwise(self._ends):
            file = ArrayFile(self._path(*bounds), _PART)
            for start in range(0, file.length("keys"), step * self.n):
                waiting = np.append(waiting, file.read("keys", start, start + step * self.n))
                if len(waiting) >= step * self.n:
                    keys, waiting = np.split(waiting, [step * self.n])
                    yield Found.of(keys.reshape(-1, self.n))
        if len(waiting):
            yield Found.of(waiting.reshape(-1, self.n))
