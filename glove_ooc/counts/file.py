"""The counts file: the co-occurrence matrix in CSR form, with its vocabulary and how it was made.

Row i has the columns `indices[indptr[i] : indptr[i + 1]]`, in rising order, and X is `data / scale`.
A symmetric file keeps only the columns up to the row's own id.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glove_ooc.counts.pairs import rounded, split_keys
from glove_ooc.counts.row_starts import RowStarts, starts_of
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_WORDS, TextSettings
from glove_ooc.sort.records import Records
from glove_ooc.storage.arrays import CHUNK_ITEMS, ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format, damaged, parsed
from glove_ooc.vocabulary.vocabulary import StoredVocabulary

COUNTS = Format("counts", 2)
BYTES_PER_PAIR = 12
BYTES_PER_ROW = 4  # of memory, while the file is written
LISTED = "list for --vocab"  # the recipe's key for the digest of a vocabulary that was given
_BATCH = 1 << 18
_FAULTS = (
    "it has pairs of words that it does not list",
    "its columns are out of order",
    "it has a value that is no count",
)
NEARLY_ALL = 0.99  # the share of equal counts at which the others teach too little


@dataclass(frozen=True)
class Header:
    recipe: dict[str, Any]  # settings by their flags, and the digests of the inputs
    symmetric: bool
    scale: int | None  # None: `data` is X itself, as float64
    tokens: int
    summary: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.tokens < 0 or not (self.scale is None or 0 < self.scale < 2**63):
            raise ValueError("its tokens or its scale are out of range")
        TextSettings.of_counts(self.recipe)  # refuses what no option could be

    @property
    def arrays(self) -> dict[str, str]:
        """The types of the matrix's arrays."""
        return {"indptr": "<i8", "indices": "<i4", "data": "<u8" if self.scale else "<f8"}


class Pairs(NamedTuple):
    rows: Array  # int32
    columns: Array  # int32
    data: Array  # as stored


def write_counts(
    path: Path, batches: Iterable[Records], vocabulary: StoredVocabulary, header: Header, room: int = 0
) -> None:
    """Write a counts file from `batches`, which are in key order and come from `add_whole` or `add_real`.

    A thread of its own writes them, and those that wait for it may take `room`.
    """
    dtype = header.arrays["data"]
    lengths, diagonal = np.zeros(len(vocabulary), np.uint32), 0

    def noted(batch: Records) -> Records:
        nonlocal diagonal
        diagonal += add_row_lengths(batch.keys, lengths)
        return batch

    def append(batch: Records) -> None:
        out.append(indices=split_keys(batch.keys)[1], data=batch.values.view(dtype))

    with write_arrays(path, COUNTS, {**vocabulary.dtypes, **header.arrays}) as out:
        vocabulary.store(out)
        final = batches if header.scale else map(rounded, batches)
        Runtime(room, 1).each(append, map(noted, final), Records.held_bytes)
        if not (stored := out.length("data")):
            raise InputError("there are no pairs: no two kept words occur together")
        for starts in starts_of(lengths):
            out.append(indptr=starts)
        pairs = 2 * stored - diagonal if header.symmetric else stored
        out.header = {**dataclasses.asdict(header), "words": len(vocabulary), "pairs": pairs}


@kernel
def add_row_lengths(keys: Array, lengths: Array) -> int:
    """Add each pair to the length of its row. Returns how many of the pairs are on the diagonal."""
    diagonal = first = 0  # the first pair of the current row
    for k in range(len(keys)):
        row = keys[k] >> np.uint64(32)
        diagonal += row == keys[k] & np.uint64(0xFFFFFFFF)
        if k + 1 == len(keys) or keys[k + 1] >> np.uint64(32) != row:
            lengths[row] += k + 1 - first
            first = k + 1
    return diagonal


@kernel
def _faults(rows: Array, columns: Array, data: Array, words: int, symmetric: bool) -> tuple[bool, bool, bool]:
    """Tell which of the _FAULTS some pairs have."""
    unlisted = disordered = no_count = False
    for k in range(len(rows)):
        unlisted |= (columns[k] < 0) | (columns[k] > (rows[k] if symmetric else words - 1))
        no_count |= (data[k] <= 0) | (data[k] - data[k] != 0)  # the difference is NaN for infinity too
    for k in range(len(rows) - 1):
        following = np.uint64(k + 1)
        disordered |= (columns[following] <= columns[k]) & (rows[following] == rows[k])
    return unlisted, disordered, no_count


class CountsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = ArrayFile(path, COUNTS)
        self.header = parsed(Header, self.file.header, path)
        self.file.require(self.header.arrays)
        self.vocabulary = StoredVocabulary(self.file)
        self.words, self.stored = len(self.vocabulary), self.file.length("data")
        self.pairs = parsed(int, self.file.header.get("pairs"), path)  # directed
        mirrored = self.stored * self.header.symmetric
        if (
            (self.file.length("indptr"), self.file.length("indices")) != (self.words + 1, self.stored)
            or not 0 < self.stored <= self.pairs <= self.stored + mirrored
            or not 0 < self.words <= MAX_WORDS
        ):
            raise damaged(path, "the sizes of its arrays do not agree")

    def identity(self) -> str:
        """Return a digest that is the same for files with the same words and values."""
        return f"{self.file.content_digest()}-{self.header.scale}-{self.header.symmetric:d}"

    @functools.cached_property
    def _starts(self) -> RowStarts:
        try:
            return RowStarts(functools.partial(self.file.read, "indptr"), self.words, self.stored)
        except ValueError as error:
            raise damaged(self.path, str(error)) from None

    def read(self, start: int, stop: int) -> Pairs:
        """Read the stored pairs from `start` to `stop`."""
        stored = (self.file.read(name, start, stop) for name in ("indices", "data"))
        pairs = Pairs(self._starts.rows(start, min(stop, self.stored)), *stored)
        for fault in itertools.compress(_FAULTS, _faults(*pairs, self.words, self.header.symmetric)):
            raise damaged(self.path, fault)
        return pairs

    def median(self) -> tuple[float, float]:
        """Estimate the median X and the share of pairs that have it, from a sample all over the file."""
        starts = np.unique(np.linspace(0, self.stored - 1, 16, dtype=np.int64) // CHUNK_ITEMS * CHUNK_ITEMS)
        sample = np.concatenate([self.file.read("data", k, k + CHUNK_ITEMS) for k in starts.tolist()])
        middle = np.partition(sample, len(sample) // 2)[len(sample) // 2]
        return float(middle / (self.header.scale or 1.0)), float(np.mean(sample == middle))

    def sole_value(self) -> float | None:
        """Return the X that nearly all pairs have, if there is one."""
        median, share = self.median()
        return median if share >= NEARLY_ALL else None

    def values(self, pairs: Pairs) -> Array:
        """Return X as float64."""
        return pairs.data / (self.header.scale or 1.0)

    def directed(self, pairs: Pairs) -> Pairs:
        """Return the pairs with the mirror images that a symmetric file leaves out."""
        if not self.header.symmetric:
            return pairs
        off = pairs.rows != pairs.columns
        mirror = Pairs(pairs.columns[off], pairs.rows[off], pairs.data[off])
        return Pairs(*(np.concatenate(both) for both in zip(pairs, mirror, strict=True)))

    def scan(self, function: Callable[[Pairs], Any], runtime: Runtime, label: str) -> Iterator[Any]:
        """Apply `function` to all the stored pairs, a batch at a time, on threads."""

        def apply(start: int) -> Any:
            return function(self.read(start, min(start + _BATCH, self.stored)))

        with runtime.report.progress(label, self.stored, "pairs") as advance:
            for result in runtime.map(apply, range(0, self.stored, _BATCH), 96 * _BATCH):
                advance(_BATCH)
                yield result
