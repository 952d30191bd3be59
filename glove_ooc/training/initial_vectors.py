"""What `--init-from` names, in the form that training takes."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from glove_ooc.corpus import file_identity
from glove_ooc.model.manifest import MANIFEST_NAME
from glove_ooc.model.reader import Model, Rows, model_ranges, open_model
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Errors, PathName
from glove_ooc.storage.checked_json import digest
from glove_ooc.training.warm_start import InitialVectors
from glove_ooc.vectors.formats.file_source import FileSource
from glove_ooc.vectors.open import open_source
from glove_ooc.vectors.source import Source
from glove_ooc.words import Words


class _FromModel:
    def __init__(self, model: Model) -> None:
        self._model, self.path, self.dim = model, model.path, model.dim

    def identity(self) -> str:
        digests = [file.digest for file in self._model.manifest.files]
        return f"{digest(json.dumps(digests).encode()):016x}+{self._model.manifest.vocabulary}"

    def batches(self) -> Iterator[tuple[Words, Rows]]:
        for bounds in model_ranges(model := self._model):
            rows = model.rows(*bounds)
            trained = np.flatnonzero(~model.untrained(range(*bounds), rows))
            yield model.vocabulary(*bounds).words.take(trained), Rows(*(part[trained] for part in rows))


class _FromFile:
    """A file has one vector a word. It starts both rows, so that their mean is that vector."""

    def __init__(self, source: Source, runtime: Runtime) -> None:
        self._source, self._runtime, self.path, self.dim = source, runtime, source.path, source.dim

    def identity(self) -> str:
        word_list = self._source.word_list if isinstance(self._source, FileSource) else None
        return "+".join(file_identity(path) for path in (self.path, word_list) if path)

    def batches(self) -> Iterator[tuple[Words, Rows]]:
        for whole in self._source.batches(self._runtime):
            batch = whole.with_vectors()
            no_bias = np.zeros(len(batch.words), np.float32)
            yield batch.words, Rows(batch.values, batch.values, no_bias, no_bias)


@contextlib.contextmanager
def open_initial(
    name: PathName | None, runtime: Runtime, errors: Errors = "strict"
) -> Iterator[InitialVectors | None]:
    if name is None:
        yield None
    elif ((path := Path(name)) / MANIFEST_NAME).exists():
        with open_model(path) as model:
            yield _FromModel(model)
    else:
        with open_source(path, errors) as source:
            yield _FromFile(source, runtime.within(Share.INITIAL_VECTORS))
