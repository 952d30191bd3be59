"""The counts file: the co-occurrence matrix in CSR form, with its vocabulary and how it was made.

Row i has the columns `indices[indptr[i] : indptr[i + 1]]`, in rising order, and X is `data / scale`.
A symmetric file keeps only the columns up to the row's own id.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glove_ooc.counts.pairs import split_keys
from glove_ooc.errors import DamagedFileError, InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import Records
from glove_ooc.storage.arrays import ArrayFile, Format, write_arrays
from glove_ooc.vocabulary.vocabulary import StoredVocabulary, Vocabulary

COUNTS = Format("counts", 1)
BYTES_PER_PAIR = 12
LISTED = "list for --vocab"  # the recipe's key for the digest of a vocabulary that was given
_BATCH = 1 << 18


@dataclass(frozen=True)
class Header:
    recipe: dict[str, Any]  # settings by their flags, and the digests of the inputs
    symmetric: bool
    scale: int | None  # None: `data` is X itself, as float64
    tokens: int
    summary: dict[str, int] | None = None


class Pairs(NamedTuple):
    rows: Array  # int32
    columns: Array  # int32
    data: Array  # as stored


def write_counts(
    path: Path, batches: Iterable[Records], vocabulary: Vocabulary | StoredVocabulary, header: Header
) -> None:
    """Write a counts file from `batches`, which are in key order, with no key twice."""
    dtype = "<u8" if header.scale else "<f8"
    indptr, diagonal = np.zeros(len(vocabulary) + 1, np.int64), 0
    with write_arrays(
        path, COUNTS, {**vocabulary.dtypes, "indptr": "<i8", "indices": "<i4", "data": dtype}
    ) as out:
        vocabulary.store(out)
        for batch in batches:
            diagonal += _note_row_ends(batch.keys, out.length("data"), indptr)
            out.append(indices=split_keys(batch.keys)[1], data=batch.values.view(dtype))
        if not (stored := out.length("data")):
            raise InputError("there are no pairs: no two kept words occur together")
        out.append(indptr=np.maximum.accumulate(indptr, out=indptr))
        pairs = 2 * stored - diagonal if header.symmetric else stored
        out.header = {**dataclasses.asdict(header), "words": len(vocabulary), "pairs": pairs}


@kernel
def _note_row_ends(keys: Array, before: int, indptr: Array) -> int:
    """Note in `indptr` where the keys' rows end. Returns how many of the pairs are on the diagonal."""
    diagonal = 0
    for k in range(len(keys)):
        row = keys[k] >> np.uint64(32)
        indptr[row + np.uint64(1)] = before + k + 1
        diagonal += row == keys[k] & np.uint64(0xFFFFFFFF)
    return diagonal


def rows_between(indptr: Array, start: int, stop: int) -> Array:
    """The row of each of a CSR matrix's entries from `start` to `stop`."""
    first, last = indptr.searchsorted([start, stop - 1], "right") - 1
    lengths = np.diff(indptr[first : last + 2].clip(start, stop))
    return np.repeat(np.arange(first, first + len(lengths), dtype=np.int32), lengths)


class CountsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = ArrayFile(path, COUNTS)
        self.header = Header(
            **{field.name: self.file.header[field.name] for field in dataclasses.fields(Header)}
        )
        self.vocabulary = StoredVocabulary(self.file)
        self.words = len(self.vocabulary)
        self.pairs: int = self.file.header["pairs"]  # directed
        self.stored = self.file.length("data")
        self._indptr: Array = np.empty(0, np.int64)

    def identity(self) -> str:
        """A digest that is the same for files with the same words and values, however they came about."""
        return f"{self.file.content_digest()}-{self.header.scale}-{self.header.symmetric:d}"

    def reading(self, runtime: Runtime) -> Runtime:
        """Get ready to `read` on many threads, which holds 8 bytes a word. Returns what is left."""
        runtime.require(12 * self.words, f"reading the {self.words:,} rows of {self.path}")
        if not len(self._indptr):
            self._indptr = self.file.read("indptr")
        return runtime.less(self._indptr.nbytes)

    def forget_rows(self) -> None:
        """Give back what `reading` holds."""
        self._indptr = np.empty(0, np.int64)

    def read(self, start: int, stop: int) -> Pairs:
        """The stored pairs from `start` to `stop`."""
        rows, columns = rows_between(self._indptr, start, stop), self.file.read("indices", start, stop)
        if columns.view(np.uint32).max(initial=0) >= self.words or len(rows) != len(columns):
            raise DamagedFileError(f"{self.path} is damaged: it has pairs of words that it does not list")
        return Pairs(rows, columns, self.file.read("data", start, stop))

    def values(self, pairs: Pairs) -> Array:
        """X, as float64."""
        return pairs.data / (self.header.scale or 1.0)

    def directed(self, pairs: Pairs) -> Pairs:
        """The pairs, with the mirror images that a symmetric file leaves out."""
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
            for result in self.reading(runtime).map(apply, range(0, self.stored, _BATCH), 96 * _BATCH):
                advance(_BATCH)
                yield result
