"""Writing a `.gvt` file, in one pass over the vectors and at any size."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings.export import NumberType
from glove_ooc.storage.mapped import Streamed, write_mapped
from glove_ooc.storage.spills import Spill
from glove_ooc.vectors.gvt.reader import GVT
from glove_ooc.vectors.indexing import WordArrays
from glove_ooc.vectors.narrowing import narrowed
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.vectors.store import NGRAMS, PHRASES, SCALES, store_header


def write_gvt(
    path: Path,
    batches: Iterable[Batch],
    source: Source,
    dtype: NumberType,
    record: Mapping[str, Any],
    runtime: Runtime,
) -> None:
    """Write `batches`, with all that is needed to read text as the corpus of their `source` was read.

    Vectors go straight to the file. What is known of the words waits on disk, and follows them.
    `record` is added to what the file says of its origin.
    """
    words, scales = WordArrays(path.parent), {name: Spill("<f4", path.parent) for name in SCALES}

    def narrow(name: str, values: Array) -> Array:
        rows = narrowed(values, dtype)
        scales[name].append(rows.scales)
        return rows.values

    def vectors() -> Iterator[Array]:
        for batch in batches:
            words.add(batch.words, batch.counts_or_zeros)
            yield narrow("vectors", batch.values)

    # Only int8 needs the later version, so earlier releases can read all other files.
    with write_mapped(path, GVT if dtype == "int8" else dataclasses.replace(GVT, version=1)) as file:
        file.stream("vectors", vectors(), source.dim, dtype)
        file.header = store_header(source, words.tokens)
        file.header["made"] |= record
        for name, array in words.indexed(runtime).items():
            file.add(name, Streamed.of(array))
        if len(phrases := source.phrases()):
            file.add(PHRASES, Streamed.of(phrases.text))
        if ngrams := source.ngrams:
            file.header["subwords"] = dataclasses.asdict(ngrams.scheme)
            rows = (narrow(NGRAMS, part.astype(np.float32, copy=False)) for part in ngrams.batches())
            file.add(NGRAMS, Streamed((ngrams.scheme.buckets, source.dim), np.dtype(dtype), rows))
        for name, spill in scales.items():
            if spill.length:
                file.add(SCALES[name], Streamed.of(spill.array()))
