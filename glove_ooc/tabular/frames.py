"""Tables that a Python caller holds: frames of pandas, Polars, DuckDB, Dask or Arrow, and dicts."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xxhash

from glove_ooc.errors import UsageError
from glove_ooc.runtime.streams import printable
from glove_ooc.tabular import table as tables
from glove_ooc.tabular.arrays import Arrow, pa, words_of
from glove_ooc.tabular.batches import MOST_ROWS, chosen_fields, even_batches
from glove_ooc.tabular.cells import cells_of
from glove_ooc.tabular.records import chosen_keys, record_rows
from glove_ooc.tabular.rows import Rows
from glove_ooc.tabular.table import COPIES, Batch, Table, Wanted

_KEYS_WITHIN = 5000  # a wanted key must occur in this many dicts


def is_frame(source: object) -> bool:
    """Check for a table with named columns. A Series is none: it is lines or lists."""
    speaks = any(hasattr(type(source), name) for name in ("iloc", "__arrow_c_stream__", "collect_batches"))
    return speaks and any(hasattr(type(source), name) for name in ("schema", "columns"))


class PythonTable:
    """A frame, or an iterator of dicts. Its rows come only once, and are hashed as they pass."""

    name = "the corpus"

    def __init__(self, source: Any, wanted: Wanted) -> None:
        rows = (_of_frame if is_frame(source) else _of_dicts)(source, Table(self.name, wanted))
        self._digests = [(xxhash.xxh3_128(), xxhash.xxh3_128()) for _ in wanted.columns or ()]
        self._rows, self._started = map(self._hashed, rows), False
        self._first: list[Batch] = []

    def _hashed(self, rows: Rows) -> Batch:
        size = 0
        for column, (text, lengths) in zip(rows.columns, self._digests, strict=True):
            cells = words_of(cells_of(column).text)
            text.update(cells.text.data)
            lengths.update(np.diff(cells.offsets).data)
            size += cells.nbytes
        return Batch(COPIES * size, lambda: rows)

    def first_batches(self) -> list[Batch]:
        """Return the first batch, if there is one. `batches` will still give it."""
        self._first = self._first or list(itertools.islice(self._rows, 0 if self._started else 1))
        return self._first

    def batches(self) -> Iterator[Batch]:
        if self._started:
            raise UsageError(f"{self.name} can be read only once")
        self._started = True
        return itertools.chain(self._first, self._rows)

    def digest(self) -> bytes:
        """Return a digest of the wanted columns, for which this reads what is left."""
        self._started = True
        for _ in self._rows:
            pass
        return b"".join(digest.digest() for digest in itertools.chain(*self._digests))


def _require_columns(names: Iterable[Any], wanted: Wanted) -> None:
    if not wanted.columns:
        listed = printable(", ".join(map(str, itertools.islice(names, 30))))
        raise UsageError(
            f"the corpus is a table (it has {listed}): give --column the one that holds the text"
        )


def _of_dicts(records: Iterator[Any], table: Table) -> Iterator[Rows]:
    records, looked_at = itertools.tee(records)
    _require_columns(first := next(looked_at), table.wanted)
    keys = chosen_keys(itertools.chain([first], itertools.islice(looked_at, _KEYS_WITHIN)), table)
    return _of_records(records, keys, table, "item")


def _of_records(records: Iterable[Any], keys: list[Any], table: Table, unit: str) -> Iterator[Rows]:
    numbered = enumerate(records, 1)
    while len(rows := record_rows(numbered, keys, table, unit, tables.BATCH_BYTES)):
        yield rows


def _of_frame(frame: Any, table: Table) -> Iterator[Rows]:
    if hasattr(type(frame), "iloc"):
        return _of_pandas(frame, table)
    if hasattr(type(frame), "collect_batches"):  # a lazy frame of Polars
        schema = frame.limit(0).collect().to_arrow().schema
        batches = (batch for part in frame.collect_batches() for batch in part.to_arrow().to_batches())
    else:
        batches = pa.RecordBatchReader.from_stream(frame)
        schema = batches.schema
    _require_columns(schema.names, table.wanted)
    positions = chosen_fields(schema, table)
    return _of_arrow(([batch.column(at) for at in positions] for batch in batches), table)


def _of_arrow(batches: Iterable[list[Arrow]], table: Table) -> Iterator[Rows]:
    return (batch.parse() for batch in even_batches(batches, table))


def _of_pandas(frame: Any, table: Table) -> Iterator[Rows]:
    """Read columns of Python objects, which may mix any types, as dicts, and others through Arrow."""
    _require_columns(frame.columns, table.wanted)
    positions = table.choose(list(map(str, frame.columns)))
    of_dask = hasattr(type(frame), "partitions")
    parts = (part.compute() for part in frame.partitions) if of_dask else [frame]
    slices = (
        [part.iloc[start : start + MOST_ROWS, at] for at in positions]
        for part in parts
        for start in range(0, len(part), MOST_ROWS)
    )
    if any(frame.dtypes.iloc[at] == np.dtype(object) for at in positions):
        records = (dict(enumerate(row)) for columns in slices for row in zip(*columns, strict=True))
        return _of_records(records, list(range(len(positions))), table, "row")
    converted = (pa.table(columns, list(map(str, positions))) for columns in slices)
    return _of_arrow((batch.columns for each in converted for batch in each.to_batches()), table)
