"""Results in named columns, such as lists of neighbours, as TSV or Parquet."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.errors import UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.streams import Write
from glove_ooc.storage.inputs import compression, plain_name
from glove_ooc.storage.outputs import COMPRESSOR_BYTES, writing
from glove_ooc.tabular.arrays import pa, pq
from glove_ooc.units import MIB
from glove_ooc.vectors.formats.encoding import tab_rows
from glove_ooc.words import FORMULA, Words

Column = Words | Array  # NaN stands for a missing number

PARQUET_BYTES = 44 * MIB  # the library with its writer
_OTHER_SUFFIXES = {".csv", ".json", ".jsonl", ".arrow", ".feather", ".npy", ".xlsx", ".gvt"}
# Readers of TSV would take these for the end of a field or the start of a quotation.
_MISREAD = re.compile(rb'^(?:"|[^\n\t\r]*[\t\r]).*$', re.MULTILINE)
_SUSPECT = np.isin(np.arange(256), list(b"'=+@-\""))  # first bytes that may call for a closer look


class ResultFile:
    """An output whose name says its format; None is standard output. A name that will not do is refused.

    `columns` gives each column's name and type, which is `str` for `Words`. If it `escapes`, TSV has an
    apostrophe before each word that a spreadsheet would compute.
    """

    def __init__(self, path: Path | None, columns: Mapping[str, DTypeLike], escapes: bool = True) -> None:
        self.path, self._columns, self._escapes = path, columns, escapes
        suffix = Path(plain_name(path)).suffix.lower() if path else ""
        self.is_parquet, compressed = suffix in (".parquet", ".pq"), bool(path and compression(path))
        if suffix in _OTHER_SUFFIXES or (self.is_parquet and compressed):
            raise UsageError(f"the results are written as TSV or Parquet: end {path} in .tsv or .parquet")
        self.nbytes = PARQUET_BYTES * self.is_parquet + COMPRESSOR_BYTES * compressed

    def encode(self, columns: Sequence[Column]) -> Any:
        """Turn some rows into a part for `write`, on any thread. In Parquet, a part is a row group."""
        if self.is_parquet:
            return pa.RecordBatch.from_arrays(list(map(arrow_array, columns)), schema=self._schema())
        cells = Words.join(
            [self._text(each) if isinstance(each, Words) else _numbers(each) for each in columns]
        )
        lines = cells.take(np.arange(len(cells)).reshape(len(columns), -1).T.ravel())
        lines.text[lines.offsets[1:].reshape(-1, len(columns))[:, :-1] - 1] = ord("\t")
        return lines.text

    def write(self, parts: Iterable[Any]) -> None:
        with writing([self.path]) as (write,):
            if self.is_parquet:
                with pq.ParquetWriter(Sink(write), self._schema()) as writer:
                    for part in parts:
                        writer.write_batch(part)
            else:
                write(self.encode([Words.of([name]) for name in self._columns]))
                for part in parts:
                    write(part)

    def _text(self, words: Words) -> Words:
        has_controls = np.count_nonzero(words.text <= ord("\r")) > len(words)
        odd = np.flatnonzero(_SUSPECT[words.text[words.offsets[:-1]]] | has_controls)
        if not len(odd):
            return words
        text = words.take(odd).text.tobytes()
        text = FORMULA.sub(b"'", text) if self._escapes else text
        text = _MISREAD.sub(lambda word: b'"%b"' % word[0].replace(b'"', b'""'), text)
        places = np.arange(len(words))
        places[odd] = len(words) + np.arange(len(odd))
        return Words.join([words, Words.from_bytes(text)]).take(places)

    def _schema(self) -> Any:
        return pa.schema((name, pa.from_numpy_dtype(kind)) for name, kind in self._columns.items())


def _numbers(values: Array) -> Words:
    """Print whole numbers in full, and others with six digits."""
    if values.dtype == np.float32 and np.isfinite(values).all():
        return Words.from_text(tab_rows(np.ascontiguousarray(values).reshape(-1, 1)))
    shape = "{:.6g}" if values.dtype.kind == "f" else "{:d}"
    return Words.of(shape.format(value) if value == value else "" for value in values.tolist())


def arrow_array(column: Column) -> Any:
    """Wrap a column's bytes. Arrow's own conversions would import pandas, which takes far more memory."""
    if isinstance(column, Words):
        offsets = (column.offsets - np.arange(len(column) + 1)).astype(np.int32)
        text = column.text.tobytes().replace(b"\n", b"")
        return pa.StringArray.from_buffers(len(column), pa.py_buffer(offsets), pa.py_buffer(text))
    present = np.packbits(~np.isnan(column), bitorder="little")
    buffers = [pa.py_buffer(present), pa.py_buffer(np.ascontiguousarray(column))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), buffers)


class Sink(io.RawIOBase):
    """A writer as the file that pyarrow wants."""

    def __init__(self, write: Write) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._write(data)
        return len(data)
