"""Counts in and out of other tools' formats: Stanford's `cooccurrence.bin` and SciPy's `.npz`."""

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from glove_ooc.counts.exchange.npz import Entries, npz_entries, npz_size, read_items
from glove_ooc.counts.file import BYTES_PER_ROW, CountsFile, Header, Pairs, add_row_lengths, write_counts
from glove_ooc.counts.pairs import add_real, pair_keys, split_keys
from glove_ooc.counts.row_starts import starts_of
from glove_ooc.errors import InputError
from glove_ooc.jobs.recipes import Recipe
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import CountsFormat
from glove_ooc.sort.records import Records
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.storage.checked_json import damaged
from glove_ooc.storage.direct import Output
from glove_ooc.vocabulary.lists import WordList, write_list
from glove_ooc.vocabulary.selection import SELECTION_NAMES, require_words
from glove_ooc.words import MISSING, Words

STANFORD = np.dtype([("row", "<i4"), ("column", "<i4"), ("x", "<f8")])  # ids from 1
FILE_NAMES: dict[CountsFormat, str] = {"stanford": "cooccurrence.bin", "npz": "cooccurrence.npz"}
LIST_NAME = "vocab.txt"
_UNKNOWN = "<unk>"
SCRATCH_NAMES = (r"npz-\w+\.npy", RunFolder.names("pairs"), *SELECTION_NAMES)


def export_counts(
    counts: CountsFile, format: CountsFormat, output: Path, folder: Path, runtime: Runtime
) -> None:
    """Write every directed pair, by row and then column."""
    if format == "stanford" and counts.vocabulary.find(Words.of([_UNKNOWN]), runtime)[0] != MISSING:
        runtime.report.warn(
            f"the counts have the word {_UNKNOWN}, and Stanford's glove fails on it after its last iteration:"
            f" give it another name in {output / LIST_NAME}"
        )
    require_words(counts.words, runtime)
    batches = _directed(counts, folder, runtime.less(BYTES_PER_ROW * counts.words))
    with files.publishing(output / LIST_NAME) as words:
        for part in counts.vocabulary.parts():
            write_list(part, words.write)
        words.sync()  # neither file takes its name before both are on disk
        with files.publishing(output / FILE_NAMES[format]) as file:
            if format == "npz":
                _write_npz(batches, counts, file, folder)
            else:
                _write_stanford(batches, file)


def _write_stanford(batches: Iterable[Records], file: Output) -> None:
    for batch in batches:
        records = np.empty(batch.size, STANFORD)
        records["row"], records["column"] = (ids + 1 for ids in split_keys(batch.keys))
        records["x"] = batch.values.view(np.float64)
        file.write(records.view(np.uint8))


def _directed(counts: CountsFile, folder: Path, runtime: Runtime) -> Iterator[Records]:
    ways = 1 + counts.header.symmetric

    def read(start: int, stop: int) -> Records:
        # Item 2k is stored pair k with its mirror image, and item 2k + 1 is the room for that image.
        pairs = counts.directed(counts.read(-(-start // ways), -(-stop // ways)))
        return Records(pair_keys(pairs.rows, pairs.columns), counts.values(pairs).view(np.uint64))

    return RunFolder(folder, "pairs").sort(ways * counts.stored, read, add_real, runtime, "sorting")


def _write_npz(batches: Iterable[Records], counts: CountsFile, file: Output, folder: Path) -> None:
    """CSR, as `scipy.sparse.save_npz` lays it out. An archive's members come one after another."""
    lengths = np.zeros(counts.words, np.uint32)
    with zipfile.ZipFile(file, "w") as archive, tempfile.TemporaryFile(dir=folder) as values:

        @contextlib.contextmanager
        def member(name: str, dtype: str, shape: tuple[int, ...]) -> Iterator[IO[bytes]]:
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as stream:
                npy.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
                yield stream

        with member("indices", "<i4", (counts.pairs,)) as stream:
            for batch in batches:
                add_row_lengths(batch.keys, lengths)
                stream.write(split_keys(batch.keys)[1].tobytes())
                values.write(batch.values.data)
        if lengths.sum(dtype=np.int64) != counts.pairs:
            raise damaged(counts.path, "it has another number of pairs than its header says")
        values.seek(0)
        with member("data", "<f8", (counts.pairs,)) as stream:
            shutil.copyfileobj(values, stream)
        with member("indptr", "<i8", (counts.words + 1,)) as stream:
            stream.writelines(starts.data for starts in starts_of(lengths))
        for name, array in {"shape": np.array([counts.words] * 2), "format": np.array(b"csr")}.items():
            with member(name, array.dtype.str, array.shape) as stream:
                stream.write(array.data)


def entry_count(path: Path) -> int:
    """Return the entries of a matrix that is to be imported."""
    return npz_size(path) if path.suffix.lower() == ".npz" else _stanford_entries(path).total


def import_counts(
    path: Path, listed: WordList, recipe: Recipe, folder: Path, output: Path, runtime: Runtime
) -> None:
    """Repeated entries are added up, and zeros dropped."""
    require_words(words := len(listed), runtime)
    vocabulary, runtime = listed.store(folder, runtime), runtime.less(BYTES_PER_ROW * words)
    is_npz = path.suffix.lower() == ".npz"
    entries = npz_entries(path, words, folder, runtime) if is_npz else _stanford_entries(path)

    def read(start: int, stop: int) -> Records:
        rows, columns, values = entries.read(start, stop)
        with np.errstate(all="ignore"):  # what does not fit is refused below
            values = values.astype(np.float64)
        outside = (np.minimum(rows, columns) < 0) | (np.maximum(rows, columns) >= words)
        for k in np.flatnonzero(outside | ~np.isfinite(values) | (values < 0))[:1]:
            fault = (
                f"outside the {words:,} words of --vocab" if outside[k] else f"{values[k]}, which is no count"
            )
            ids = f"({int(rows[k]) + (not is_npz)}, {int(columns[k]) + (not is_npz)})"
            raise InputError(f"{path}, entry {start + k + 1:,}: the pair {ids} is {fault}")
        kept = values > 0
        return Records(pair_keys(rows[kept], columns[kept]), values[kept].view(np.uint64))

    batches = RunFolder(folder, "pairs").sort(entries.total, read, add_real, runtime, "importing")
    write_counts(output, batches, vocabulary, Header(dict(recipe), False, None, listed.tokens))


def _stanford_entries(path: Path) -> Entries:
    total, rest = divmod(path.stat().st_size, STANFORD.itemsize)
    if rest or not total:
        raise InputError(
            f"{path} is not a whole number of Stanford's 16-byte records: it is empty, truncated or"
            " of another format (a SciPy matrix must be named .npz)"
        )

    def read(start: int, stop: int) -> Pairs:
        records = read_items(path, STANFORD, start, stop)
        return Pairs(records["row"] - np.int64(1), records["column"] - np.int64(1), records["x"])

    return Entries(total, read)
