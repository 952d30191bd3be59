"""A model folder or a vector file, opened as a source."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from glove_ooc.model.reader import open_model
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Errors, ExportSettings
from glove_ooc.vectors.formats.file_source import FileSource
from glove_ooc.vectors.formats.naming import projector_tensor
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.transforms import ModelSource

_PLAIN = ExportSettings()


@contextlib.contextmanager
def open_source(
    path: Path, runtime: Runtime, settings: ExportSettings = _PLAIN, errors: Errors = "strict"
) -> Iterator[Source]:
    """Open a model, whose parameters become vectors by `settings`, or a file, which is taken as it is."""
    if not path.is_dir():
        yield FileSource(path, runtime, errors)
    elif tensor := projector_tensor(path):
        yield FileSource(tensor, runtime, errors)
    else:
        with open_model(path) as model:
            yield ModelSource(model, settings, runtime)
