"""Each item's strongest links to others, from a counts file of any size.

With X the counts and s their row sums, the link from i to j has the strength

    X[i, j] / (s[i] ** 0.6 * s[j] ** 0.3)

so a best-seller neither drowns the rest of a history, nor is everyone's best link. Only an item's strongest
links are kept, which bounds the work for a history. The file holds half of a symmetric matrix, and its ids
are not the vectors' rows, so the links go through the external sort.
"""

from pathlib import Path

import numpy as np

from glove_ooc.counts.file import CountsFile
from glove_ooc.counts.row_starts import starts_of
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import Records, unreduced
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage.spills import Spill
from glove_ooc.units import MIB
from glove_ooc.vectors.store import VectorStore
from glove_ooc.words import MISSING

MOST_LINKS = 500  # of an item
LINK = np.dtype([("row", np.int32), ("strength", np.float32)])
RUN_NAME = "links"
_POWER = 0.3  # of s[j], and twice this of s[i]
_SORTING_ROOM = 24 * MIB


def room_to_link(counts: CountsFile, rows: int) -> int:
    """Return the least room in which `Links` can be made for a store of so many rows."""
    return _held_bytes(counts, rows) + Share.CHAINED_SORT.room_for(_SORTING_ROOM)


def _held_bytes(counts: CountsFile, rows: int) -> int:
    return 12 * counts.words + 2 * rows


class Links:
    """The links of each row of a store, the strongest first. They stay in memory if they fit their share."""

    def __init__(
        self, counts: CountsFile, store: VectorStore, folder: Path, runtime: Runtime, beside: int = 0
    ) -> None:
        """Sort the links in `folder`, carrying on with its runs. They leave `beside` bytes free."""
        runtime.require(room_to_link(counts, len(store)), f"reading {counts.path}")
        later, runtime = runtime.less(beside), runtime.less(_held_bytes(counts, len(store)))
        rows, scales = _rows_of_words(counts, store, runtime), _scales(counts, runtime)

        def read(start: int, stop: int) -> Records:
            """Items 2k and 2k + 1 of the sort's input are stored pair k and its mirror image."""
            pairs, records = counts.read(start // 2, (stop + 1) // 2), Records.empty(stop - start)
            ends, mirrored = (pairs.rows, pairs.columns), counts.header.symmetric
            size = _records(*ends, counts.values(pairs), rows, scales, start % 2, mirrored, *records)
            return records.slice(0, size)

        room, lengths = Share.CHAINED_SORT.of(min(runtime.room, later.room)), np.zeros(len(store), np.uint16)
        self._links, self._starts = Spill(LINK, folder, room * 7 // 8), Spill(np.int64, folder, room // 8)
        runs = RunFolder(folder, RUN_NAME)
        for records in runs.sort(2 * counts.stored, read, unreduced, runtime.less(room), "linking items"):
            links = np.empty(records.size, LINK)
            self._links.append(links[: _strongest(*records, lengths, links)])
        for starts in starts_of(lengths):
            self._starts.append(starts)
        self.nbytes = self._links.nbytes + self._starts.nbytes

    def of(self, rows: Array) -> tuple[Array, Array]:
        """Return the links of some rows, one row's after another's, and where each row's start and stop."""
        starts, stops = self._starts.array()[np.concatenate([rows, rows + 1])].reshape(2, -1)
        links = self._links.array()
        parts = [
            links[start:stop].view(np.int64)
            for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
        ]
        bounds = np.append(0, np.cumsum(stops - starts))
        return np.concatenate([np.empty(0, np.int64), *parts]).view(LINK), bounds


def _rows_of_words(counts: CountsFile, store: VectorStore, runtime: Runtime) -> Array:
    """Return the store's row for each id of the counts, or MISSING."""
    rows, done = np.empty(counts.words, np.int32), 0
    with runtime.report.progress("matching items", counts.words, "items") as advance:
        for part in counts.vocabulary.parts():
            runtime.stop.check()
            rows[done : done + len(part.words)] = store.find(part.words)
            done += len(part.words)
            advance(len(part.words))
    shared = int(np.count_nonzero(rows != MISSING))
    if shared < 2:
        raise InputError(
            f"{counts.path} has no pair of items of {store.path}: give --counts those that trained it"
        )
    if 2 * shared < len(store):
        runtime.report.warn(f"{counts.path} has only {shared:,} of the {len(store):,} items of {store.path}")
    return rows


def _scales(counts: CountsFile, runtime: Runtime) -> Array:
    """Return `s ** -0.3`. An item's pairs with itself do not count."""
    sums = np.zeros(counts.words)
    for pairs in counts.scan(lambda pairs: pairs, runtime, "adding up counts"):
        _add_to_sums(pairs.rows, pairs.columns, counts.values(pairs), sums)
    return np.asarray(np.power(sums, -_POWER, out=sums, where=sums > 0))


@kernel
def _add_to_sums(left: Array, right: Array, values: Array, sums: Array) -> None:
    for k in range(len(values)):
        if left[k] != right[k]:
            sums[left[k]] += values[k]
            sums[right[k]] += values[k]


@inline
def _key(row: int, strength: float) -> np.uint64:
    """Sort by the row, and then the strongest first. The bits of a positive float rise with it."""
    bits = np.float32(min(strength, 1e30)).view(np.uint32)
    return np.uint64(row) << np.uint64(32) | np.uint64(0x7FFFFFFF - bits)


@kernel
def _records(
    left: Array,
    right: Array,
    counts: Array,
    rows: Array,
    scales: Array,
    first: int,
    mirrored: bool,
    keys: Array,
    values: Array,
) -> int:
    filled = 0
    for item in range(first, first + len(keys)):
        k, mirror = item // 2, item % 2
        i, j = (right[k], left[k]) if mirror else (left[k], right[k])
        if i != j and rows[i] != MISSING and rows[j] != MISSING and (mirrored or not mirror):
            keys[filled], values[filled] = _key(rows[i], counts[k] * scales[i] ** 2 * scales[j]), rows[j]
            filled += 1
    return filled


@kernel
def _strongest(keys: Array, values: Array, lengths: Array, links: Array) -> int:
    """Copy those sorted records to `links` whose rows still have room, and return their number."""
    filled = 0
    for k in range(len(keys)):
        row = keys[k] >> np.uint64(32)
        if lengths[row] < MOST_LINKS:
            lengths[row] += 1
            links[filled]["row"] = values[k]
            links[filled]["strength"] = np.uint32(0x7FFFFFFF - np.uint32(keys[k])).view(np.float32)
            filled += 1
    return filled
