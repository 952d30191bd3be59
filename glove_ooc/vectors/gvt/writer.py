"""Writing a table file, in one pass over the vectors and at any size."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_WORDS, TextSettings
from glove_ooc.storage.mapped import Streamed, write_mapped
from glove_ooc.storage.spills import Spill
from glove_ooc.vectors.gvt.index import build_index, hashes_of, homes_for
from glove_ooc.vectors.gvt.reader import TABLE, WORD_ARRAYS, encoded
from glove_ooc.vectors.source import Batch, CountedBatch


def table_header(text: TextSettings | None, tokens: int = 0) -> dict[str, Any]:
    return {"text": text and text.recipe(), "tokens": tokens, "made": {}}


def write_table(
    path: Path,
    batches: Iterable[Batch],
    dim: int,
    dtype: DTypeLike,
    header: Mapping[str, Any],
    arrays: Mapping[str, Streamed],
    runtime: Runtime,
) -> int:
    """Write distinct words with their vectors, and further `arrays`. Returns the number of words.

    Vectors go straight to the file. What is known of the words waits on disk, and follows them.
    """
    with write_mapped(path, TABLE) as file:
        spills = {name: Spill(kind, path.parent) for name, kind in {**WORD_ARRAYS, "hashes": "<u4"}.items()}
        file.header = {**table_header(None), **header, "tokens": 0}
        spills["word_offsets"].append(np.zeros(1))

        def vectors() -> Iterator[Array]:
            for batch in batches:
                counts = batch.counts if isinstance(batch, CountedBatch) else np.zeros(len(batch.words))
                file.header["tokens"] += int(counts.sum())
                spills["word_counts"].append(counts)
                spills["word_offsets"].append(batch.words.offsets[1:] + spills["words"].length)
                spills["words"].append(batch.words.text)
                spills["hashes"].append(hashes_of(encoded(batch.words)))
                if spills["hashes"].length > MAX_WORDS:
                    raise InputError(f"a table holds at most {MAX_WORDS:,} words: give --top")
                yield _narrowed(batch.values, dtype)

        file.stream("vectors", vectors(), dim, dtype)
        hashes = spills.pop("hashes").array()
        words = len(hashes)
        return_freed_memory()
        with runtime.report.progress("indexing", homes_for(words), "slots") as advance:
            for slots in build_index(hashes, runtime.within(Share.INDEX_KEYS), path.parent):
                spills["index"].append(slots)
                advance(len(slots))
        for name in WORD_ARRAYS:
            file.add(name, Streamed.of(spills.pop(name).array()))
        for name, array in arrays.items():
            if array.dtype.kind == "f":
                array = Streamed(array.shape, np.dtype(dtype), (_narrowed(p, dtype) for p in array.parts))
            file.add(name, array)
    return words


def _narrowed(values: Array, dtype: DTypeLike) -> Array:
    try:
        with np.errstate(over="raise"):
            return values.astype(dtype, copy=False)
    except FloatingPointError:
        raise InputError(
            f"a value of size {np.abs(values).max():g} is too large for --dtype {np.dtype(dtype)}:"
            " leave that out, or add --unit-length"
        ) from None
