"""Any number of histories in a scratch file, so that each step can read them again, in batches of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.recommending.histories import Histories, fitting
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format, parsed
from glove_ooc.words import Words

_FORMAT = Format("histories", 1)
_ARRAYS = {"rows": "<i4", "starts": "<i8", "names": "u1", "name_starts": "<i8"}


@dataclass
class Tally:
    """What has been met in a corpus so far."""

    items: int = 0
    unknown_items: int = 0
    unknown_example: str = ""
    bad_lines: int = 0


class Named(NamedTuple):
    histories: Histories
    names: Words  # of their groups; there are none unless the corpus is an event log


def write_histories(path: Path, batches: Iterable[Named], tally: Tally) -> "HistoryFile":
    """Store the batches, and then the tally that reading them has filled."""
    longest = 0
    with write_arrays(path, _FORMAT, _ARRAYS) as writer:
        writer.append(starts=np.zeros(1, np.int64), name_starts=np.zeros(1, np.int64))
        for histories, names in batches:
            writer.append(starts=histories.starts[1:] + writer.length("rows"))
            writer.append(rows=histories.rows)
            writer.append(name_starts=names.offsets[1:] + writer.length("names"))
            writer.append(names=names.text)
            longest = max(longest, int(histories.lengths.max(initial=0)))
        writer.header = {"longest": longest, "tally": asdict(tally)}
    return HistoryFile(path)


class HistoryFile:
    """Any thread may read it."""

    def __init__(self, path: Path) -> None:
        self._file = ArrayFile(path, _FORMAT)
        self.longest = parsed(int, self._file.header.get("longest"), path)
        self.tally = parsed(Tally, self._file.header.get("tally"), path)
        self.is_named = self._file.length("names") > 0

    def __len__(self) -> int:
        return self._file.length("starts") - 1

    def identity(self) -> str:
        return self._file.content_digest("rows", "starts")

    def _between(self, items: str, starts: str, start: int, stop: int) -> tuple[Array, Array]:
        bounds = self._file.read(starts, start, stop + 1)
        return self._file.read(items, int(bounds[0]), int(bounds[-1])), bounds - bounds[0]

    def read(self, start: int, stop: int) -> Histories:
        return Histories(*self._between("rows", "starts", start, stop))

    def names(self, start: int, stop: int) -> Words:
        return Words(*self._between("names", "name_starts", start, stop))

    def ranges(self, histories: int, items: int, start: int = 0) -> Iterator[tuple[int, int]]:
        """Cut the file into ranges of at most so many histories and items, or else of one long history."""
        while start < len(self):
            stop = start + fitting(self._file.read("starts", start, start + histories + 1), items)
            yield start, stop
            start = stop
