"""Vectors as Parquet: the columns `word`, `count` and `vector`, and with int8 also `scale`."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from glove_ooc.exporting.groups import in_groups
from glove_ooc.exporting.tables import Sink, arrow_array
from glove_ooc.runtime.streams import Write
from glove_ooc.settings.export import NumberType
from glove_ooc.tabular.arrays import from_numpy, pa, pq
from glove_ooc.vectors.formats.parquet import DESCRIPTION
from glove_ooc.vectors.narrowing import narrowed
from glove_ooc.vectors.source import Batch, Source


def write_parquet(
    write: Write, batches: Iterable[Batch], source: Source, dtype: NumberType, record: Mapping[str, Any]
) -> None:
    """Write `batches`. The footer says how their corpus was read, and `record` is added to their origin."""
    vector, scaled = pa.list_(pa.from_numpy_dtype(np.dtype(dtype)), source.dim), dtype == "int8"
    fields = [("word", pa.string()), ("count", pa.int64()), ("vector", vector)]
    schema = pa.schema(fields + [("scale", pa.float32())] * scaled)
    # Parquet has no type narrower than four bytes, so only a dictionary makes int8 small.
    coded = ["vector.list.element"] * scaled
    with pq.ParquetWriter(Sink(write), schema, use_dictionary=coded, write_page_checksum=True) as writer:
        for group in in_groups(batches, source.dim):
            values, scales = narrowed(group.values, dtype)
            vectors = pa.FixedSizeListArray.from_arrays(from_numpy(values.reshape(-1)), source.dim)
            columns = [arrow_array(group.words), from_numpy(group.counts_or_zeros), vectors]
            writer.write_batch(
                pa.RecordBatch.from_arrays(columns + [from_numpy(scales)] * scaled, schema=schema)
            )
        described = {
            "text": source.text and source.text.recipe(),
            "phrases": source.phrases().text.tobytes().decode(),
            "made": source.origin() | dict(record),
        }
        writer.add_key_value_metadata({DESCRIPTION: json.dumps(described)})
