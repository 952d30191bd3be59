"""Tables that a Python caller holds: DataFrames, Arrow tables, and iterables of dicts."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xxhash

from glove_ooc.errors import UsageError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.tabular.arrays import pyarrow
from glove_ooc.tabular.mappings import BadRecord, MappingTable
from glove_ooc.tabular.parquet import arrow_batches, chosen_names
from glove_ooc.tabular.rows import TableRows, positions_of

_NAME = "the corpus"
_SLICE_ROWS = 1 << 15


def is_frame(source: object) -> bool:
    """Whether this is a table with named columns, of pandas or of any library that speaks Arrow."""
    if hasattr(source, "iloc"):
        return hasattr(type(source), "columns")  # a Series is lines or lists
    return hasattr(source, "__arrow_c_stream__") and any(
        hasattr(type(source), a) for a in ("schema", "columns")
    )


class PythonTable:
    """A table whose rows come only once, and are hashed as they pass."""

    name = _NAME

    def __init__(self, batches: Iterable[TableRows], columns: int, needs_pyarrow: bool) -> None:
        self.needs_pyarrow = needs_pyarrow
        self._digests = [(xxhash.xxh3_128(), xxhash.xxh3_128()) for _ in range(columns)]
        self._batches = map(self._hashed, batches)
        self._started = False

    @staticmethod
    def of_mappings(
        records: Iterable[Any], first: Mapping[Any, Any], settings: TextSettings
    ) -> "PythonTable":
        wanted = _wanted(first, settings)
        checked = (BadRecord("is None, not a dict") if record is None else record for record in records)
        batches = MappingTable(_NAME, "item", wanted, settings).batches(enumerate(checked, 1))
        return PythonTable(batches, len(wanted), False)

    @staticmethod
    def of_frame(frame: Any, settings: TextSettings) -> "PythonTable":
        if hasattr(frame, "iloc"):
            return _of_pandas(frame, settings)
        reader = pyarrow().RecordBatchReader.from_stream(frame)
        names = chosen_names(reader.schema, _wanted(reader.schema.names, settings), _NAME)
        return PythonTable(arrow_batches(reader, names, _NAME, settings), len(names), True)

    def _hashed(self, rows: TableRows) -> TableRows:
        self._started = True
        for column, (text, lengths) in enumerate(self._digests):
            cells = rows.text_of(rows.columns[column])
            text.update(cells.text.data)
            lengths.update(np.diff(cells.offsets).data)
        return rows

    def batches(self) -> Iterator[TableRows]:
        if self._started:
            raise UsageError(f"{self.name} can be read only once")
        return self._batches

    def digest(self, whole: bool) -> bytes:
        """A digest of the wanted columns, for which this reads what is left."""
        for _ in self._batches:
            pass
        return b"".join(digest.digest() for digest in itertools.chain(*self._digests))


def _wanted(names: Iterable[Any], settings: TextSettings) -> Sequence[str]:
    if not settings.columns:
        listed = printable(", ".join(map(str, itertools.islice(names, 30))))
        raise UsageError(
            f"the corpus is a table (it has {listed}): give --column the one that holds the text"
        )
    return settings.columns


def _of_pandas(frame: Any, settings: TextSettings) -> PythonTable:
    """Columns of Python objects, which may mix any types, are read as dicts are, and others through Arrow."""
    positions = positions_of(_wanted(frame.columns, settings), list(map(str, frame.columns)), _NAME)
    names = [str(frame.columns[at]) for at in positions]
    slices = (
        {name: frame.iloc[start : start + _SLICE_ROWS, at] for name, at in zip(names, positions, strict=True)}
        for start in range(0, len(frame), _SLICE_ROWS)
    )
    if any(frame.dtypes.iloc[at] == np.dtype(object) for at in positions):
        rows = (zip(*map(_values, columns.values()), strict=True) for columns in slices)
        records = (
            dict(zip(dict.fromkeys(names), row, strict=True)) for row in itertools.chain.from_iterable(rows)
        )
        mapped = MappingTable(_NAME, "row", names, settings).batches(enumerate(records, 1))
        return PythonTable(mapped, len(names), False)
    tables = map(pyarrow().table, slices)
    batches = (
        batch
        for table in tables
        for batch in table.select(chosen_names(table.schema, None, _NAME)).to_batches()
    )
    return PythonTable(arrow_batches(batches, names, _NAME, settings), len(names), True)


def _values(column: Any) -> list[Any]:
    return [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
