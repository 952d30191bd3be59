"""Writing a `.gvt` file, in one pass over the vectors and at any size."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.mapped import Streamed, write_mapped
from glove_ooc.vectors.gvt.reader import GVT
from glove_ooc.vectors.indexing import WordArrays
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.vectors.store import NGRAMS, PHRASES, store_header


def write_gvt(
    path: Path,
    batches: Iterable[Batch],
    source: Source,
    dtype: DTypeLike,
    record: Mapping[str, Any],
    runtime: Runtime,
) -> None:
    """Write `batches`, with all that is needed to read text as the corpus of their `source` was read.

    Vectors go straight to the file. What is known of the words waits on disk, and follows them.
    `record` is added to what the file says of its origin.
    """
    words = WordArrays(path.parent)

    def vectors() -> Iterator[Array]:
        for batch in batches:
            words.add(batch.words, batch.counts_or_zeros)
            yield _narrowed(batch.values, dtype)

    with write_mapped(path, GVT) as file:
        file.stream("vectors", vectors(), source.dim, dtype)
        file.header = store_header(source, words.tokens)
        file.header["made"] |= record
        for name, array in words.indexed(runtime).items():
            file.add(name, Streamed.of(array))
        if len(phrases := source.phrases()):
            file.add(PHRASES, Streamed.of(phrases.text))
        if ngrams := source.ngrams:
            file.header["subwords"] = dataclasses.asdict(ngrams.scheme)
            rows = (_narrowed(part, dtype) for part in ngrams.batches())
            file.add(NGRAMS, Streamed((ngrams.scheme.buckets, source.dim), np.dtype(dtype), rows))


def _narrowed(values: Array, dtype: DTypeLike) -> Array:
    try:
        with np.errstate(over="raise"):
            return values.astype(dtype, copy=False)
    except FloatingPointError:
        raise InputError(
            f"a value of size {np.abs(values).max():g} is too large for --dtype {np.dtype(dtype)}:"
            " leave that out, or add --unit-length"
        ) from None
