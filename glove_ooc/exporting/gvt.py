"""What a table holds of a model, of a vector file or of another table."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.model.reader import Model
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings
from glove_ooc.storage.mapped import Streamed
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.cache import phrase_arrays
from glove_ooc.vectors.gvt.reader import NGRAMS, PHRASES, WORD_ARRAYS, Table
from glove_ooc.vectors.gvt.writer import table_header, write_table
from glove_ooc.vectors.source import Batch, Source, scan
from glove_ooc.vectors.transforms import ModelSource


def export_table(
    model: Model, source: ModelSource, output: Path, settings: ExportSettings, runtime: Runtime
) -> int:
    """Write a model's finished vectors, with all that is needed to read text as its corpus was read."""
    made = {
        "counting": model.manifest.counts_recipe,
        "training": model.manifest.recipe | {"--epochs": model.manifest.epochs},
        "epochs_done": model.manifest.epochs_done,
        "export": settings.recipe() | {"--format": "table"},
    }
    header = table_header(source.text) | {"made": made}
    arrays = {name: Streamed.of(array) for name, array in phrase_arrays(model).items()}
    if ngrams := source.ngrams:
        header["subwords"] = dataclasses.asdict(ngrams.scheme)
        arrays[NGRAMS] = Streamed((ngrams.scheme.buckets, source.dim), np.dtype("f4"), ngrams.batches())
    with closing(scan(source, "exporting", runtime)) as batches:
        return write_table(output, batches, source.dim, settings.dtype, header, arrays, runtime)


def convert_to_table(source: Source, output: Path, settings: ExportSettings, runtime: Runtime) -> int:
    """Write finished vectors as a table. Another table passes on all that it knows."""
    header: dict[str, Any] = table_header(source.text)
    arrays: dict[str, Streamed] = {}
    if isinstance(source, Table):
        header = {key: value for key, value in source.header.items() if key not in ("kind", "version")}
        arrays = {n: Streamed.of(a) for n, a in source.arrays.items() if n not in ("vectors", *WORD_ARRAYS)}
    elif len(phrases := source.phrases()):
        arrays = {PHRASES: Streamed.of(phrases.text)}
    steps = {"--top": settings.top, "--unit-length": settings.unit_length, "--dtype": settings.dtype}
    header["made"] = header["made"] | {"conversion": steps}
    return write_table(
        output, as_they_are(source, settings, runtime), source.dim, settings.dtype, header, arrays, runtime
    )


def as_they_are(source: Source, settings: ExportSettings, runtime: Runtime) -> Iterator[Batch]:
    """A pass over finished vectors, changed only by `--top` and `--unit-length`."""
    batch = None
    with closing(scan(source, "exporting", runtime, settings.top)) as batches:
        for batch in batches:
            if settings.unit_length:
                scale_to_unit(batch.values)
            yield batch
    if batch is None:
        raise InputError(f"{source.path} has no vectors")
