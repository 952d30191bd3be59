"""Lists of neighbours as TSV or Parquet, with a row for each word and neighbour."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glove_ooc.errors import UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.extras import require_extra
from glove_ooc.runtime.streams import Write
from glove_ooc.search.all_words import NeighbourLists
from glove_ooc.search.targets import Targets
from glove_ooc.storage.inputs import compression, plain_name
from glove_ooc.storage.outputs import COMPRESSOR_BYTES, writing
from glove_ooc.units import MIB, ceil_div
from glove_ooc.vectors.gvt.reader import Table, encoded
from glove_ooc.words import Words

_COLUMNS = ("word", "neighbour", "similarity")
_GROUP_BYTES = 2 * MIB  # of rows as text
_PYARROW_BYTES = 44 * MIB  # the library with its writer
_OTHER_SUFFIXES = {".csv", ".json", ".jsonl", ".arrow", ".feather", ".npy", ".xlsx", ".gvt"}
# Readers of TSV would take these for the end of a field or the start of a quotation.
_MISREAD = re.compile(rb'^(?:"|[^\n\t\r]*[\t\r]).*$', re.MULTILINE)
_FORMULA = re.compile(rb"^(?=[=+@-].)", re.MULTILINE)  # quotation marks would not stop a spreadsheet


class _Group(NamedTuple):
    words: Words
    neighbours: Words
    scores: Array


def _row_bytes(table: Table) -> int:
    return 2 * ceil_div(len(table.arrays["words"]), max(len(table), 1)) + 10


class NeighbourFile:
    """An output whose name says its format. Making the object refuses a name that will not do."""

    def __init__(self, path: Path | None, escapes: bool) -> None:
        self.path, suffix = path, Path(plain_name(path)).suffix.lower() if path else ""
        self._parquet, compressed = suffix in (".parquet", ".pq"), bool(path and compression(path))
        if suffix in _OTHER_SUFFIXES or (self._parquet and compressed):
            raise UsageError(f"neighbours are written as TSV or Parquet: end {path} in .tsv or .parquet")
        if self._parquet and escapes:
            raise UsageError("--escape-formulas is only for TSV, since Parquet marks its words as text")
        if self._parquet:
            _pyarrow("parquet")
        self._escapes = escapes
        self.nbytes = _PYARROW_BYTES * self._parquet + COMPRESSOR_BYTES * compressed

    def write(self, table: Table, targets: Targets, lists: NeighbourLists, runtime: Runtime) -> None:
        groups = _groups(table, targets, lists, runtime)
        with writing([self.path]) as (write,):
            if self._parquet:
                _write_parquet(groups, write)
            else:
                _write_tsv(map(_escaped, groups) if self._escapes else _warning(groups, runtime), write)


def _groups(table: Table, targets: Targets, lists: NeighbourLists, runtime: Runtime) -> Iterator[_Group]:
    done, step = 0, max(1, _GROUP_BYTES // (_row_bytes(table) + 32) // lists.n)
    with runtime.report.progress("writing", len(targets), "words") as advance:
        for rows, scores in lists.read(step):
            runtime.stop.check()
            listed, words = rows >= 0, targets.words(done, done + len(rows))
            yield _Group(
                words.take(listed.nonzero()[0]), table.words_at(rows[listed].astype(np.int64)), scores[listed]
            )
            done += len(rows)
            advance(len(rows))


def _escaped(group: _Group) -> _Group:
    """The group with an apostrophe before each word that a spreadsheet would take for a formula."""
    words, neighbours = (Words.from_bytes(_FORMULA.sub(b"'", each.text.tobytes())) for each in group[:2])
    return _Group(words, neighbours, group.scores)


def _warning(groups: Iterator[_Group], runtime: Runtime) -> Iterator[_Group]:
    """The groups as they are, with one warning if any word needs escaping."""
    for group in groups:
        yield group
        if word := _first_formula(group.words) or _first_formula(group.neighbours):
            runtime.report.warn(
                f"a spreadsheet would take words such as {word[:40]!r} for formulas:"
                " add --escape-formulas if the file is for one"
            )
            break
    yield from groups


def _first_formula(words: Words) -> str | None:
    signed = np.isin(words.text[words.offsets[:-1]], list(b"=+@-"))  # far quicker than the pattern
    return next((word for word in words.take(np.flatnonzero(signed)) if _FORMULA.match(word.encode())), None)


def _write_tsv(groups: Iterable[_Group], write: Write) -> None:
    write("\t".join(_COLUMNS).encode() + b"\n")
    for group in groups:
        rows = zip(_fields(group.words), _fields(group.neighbours), group.scores.tolist(), strict=True)
        write(b"".join([b"%b\t%b\t%.6g\n" % row for row in rows]))


def _fields(words: Words) -> list[bytes]:
    text = words.text.tobytes()
    if b'"' not in text and b"\t" not in text and b"\r" not in text:
        return encoded(words)
    return _MISREAD.sub(lambda word: b'"%b"' % word[0].replace(b'"', b'""'), text).split(b"\n")[:-1]


def _pyarrow(module: str = "") -> Any:
    return require_extra(f"pyarrow.{module}".rstrip("."), "tables", "writing Parquet")


class _Sink(io.RawIOBase):
    def __init__(self, write: Write) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._write(data)
        return len(data)


def _write_parquet(groups: Iterable[_Group], write: Write) -> None:
    arrow = _pyarrow()
    schema = arrow.schema(zip(_COLUMNS, [arrow.string(), arrow.string(), arrow.float32()], strict=True))

    def strings(words: Words) -> Any:
        """Arrow's own conversions would import pandas, which takes more memory than all else here."""
        offsets = (words.offsets - np.arange(len(words) + 1)).astype(np.int32)
        text = words.text.tobytes().replace(b"\n", b"")
        return arrow.StringArray.from_buffers(len(words), arrow.py_buffer(offsets), arrow.py_buffer(text))

    with _pyarrow("parquet").ParquetWriter(_Sink(write), schema) as writer:
        for words, neighbours, scores in groups:
            numbers = arrow.Array.from_buffers(arrow.float32(), len(scores), [None, arrow.py_buffer(scores)])
            writer.write_batch(
                arrow.RecordBatch.from_arrays([strings(words), strings(neighbours), numbers], schema=schema)
            )
