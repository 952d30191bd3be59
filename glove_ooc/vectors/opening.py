"""A table, a model folder or a vector file, opened as a source or as a table."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from glove_ooc.errors import ResourceError
from glove_ooc.model.reader import open_model
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Errors, ExportSettings
from glove_ooc.vectors.formats.file_source import FileSource
from glove_ooc.vectors.formats.naming import projector_tensor
from glove_ooc.vectors.keeping import file_table, model_table
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.table import Table, is_table
from glove_ooc.vectors.transforms import ModelSource

_PLAIN = ExportSettings()


def is_model(path: Path) -> bool:
    """Whether `path` is to be read as a model. Any folder is, but one of TensorBoard's files."""
    return path.is_dir() and not projector_tensor(path)


@contextlib.contextmanager
def open_source(
    path: Path, runtime: Runtime, settings: ExportSettings = _PLAIN, errors: Errors = "strict"
) -> Iterator[Source]:
    """Open a model, whose parameters become vectors by `settings`, or a file, which is taken as it is."""
    if is_table(path):
        yield Table.open(path, Share.TABLE.of(runtime.room))
    elif not path.is_dir():
        yield FileSource(path, runtime, errors)
    elif tensor := projector_tensor(path):
        yield FileSource(tensor, runtime, errors)
    else:
        with open_model(path) as model:
            yield ModelSource(model, settings, runtime)


@contextlib.contextmanager
def try_table(path: Path, runtime: Runtime, errors: Errors = "strict") -> Iterator[Table | None]:
    """Open any vectors as a table. A model or a vector file that is too large for that gives None."""
    if is_table(path):
        yield Table.open(path, Share.TABLE.of(runtime.room))
    elif is_model(path):
        with open_model(path) as model:
            yield model_table(model, ModelSource(model, _PLAIN, runtime), runtime)
    else:
        with open_source(path, runtime.beside(Share.TABLE), errors=errors) as source:
            yield file_table(source, runtime)


@contextlib.contextmanager
def open_table(path: Path, runtime: Runtime, errors: Errors = "strict") -> Iterator[Table]:
    """Open any vectors as a table, and refuse those that are too large for that."""
    with try_table(path, runtime, errors) as table:
        if table is None:
            raise ResourceError(f"{path} does not fit in --memory: raise that, or export it to a .gvt table")
        yield table
