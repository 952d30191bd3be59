"""A table, a model folder or a vector file, opened as a source or as a table."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from glove_ooc.exporting.gvt import convert_to_table
from glove_ooc.model.reader import open_model
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Errors
from glove_ooc.storage import files
from glove_ooc.vectors.cache import file_table, model_table
from glove_ooc.vectors.combining import PLAIN
from glove_ooc.vectors.formats.file_source import FileSource
from glove_ooc.vectors.formats.names import export_bytes, projector_tensor
from glove_ooc.vectors.gvt.reader import Table, is_table
from glove_ooc.vectors.source import Source, likely_rows
from glove_ooc.vectors.transforms import ModelSource

_COPY_NAME = ".glove-copy.gvt"


def is_model(path: Path) -> bool:
    """Whether `path` is to be read as a model. Any folder is, but one of TensorBoard's files."""
    return path.is_dir() and not projector_tensor(path)


@contextlib.contextmanager
def open_source(path: Path, runtime: Runtime, errors: Errors = "strict") -> Iterator[Source]:
    """Open any vectors for passes. A model gives the mean of each word's two vectors."""
    if is_table(path):
        yield Table.open(path, Share.TABLE.of(runtime.room))
    elif is_model(path):
        with open_model(path) as model:
            yield ModelSource(model, PLAIN, runtime)
    else:
        yield FileSource(projector_tensor(path) or path, runtime, errors)


@contextlib.contextmanager
def try_table(
    path: Path, runtime: Runtime, errors: Errors = "strict", *, whole: bool = False
) -> Iterator[Table | None]:
    """Open any vectors as a table. A model or a vector file that is too large for that gives None.

    Unless it is wanted `whole`, a model's index is enough, and its rows are then read slowly.
    """
    if is_table(path):
        yield Table.open(path, Share.TABLE.of(runtime.room))
    elif is_model(path):
        with open_model(path) as model:
            yield model_table(model, runtime, whole=whole)
    else:
        with open_source(path, runtime.beside(Share.TABLE), errors) as source:
            yield file_table(source, runtime)


@contextlib.contextmanager
def open_table(path: Path, folder: Path, runtime: Runtime, errors: Errors = "strict") -> Iterator[Table]:
    """Open any vectors as a table: in memory if they fit, and otherwise as a copy in `folder`."""
    files.remove_partials(folder / _COPY_NAME)  # a run with less memory may have been killed
    with try_table(path, runtime, errors, whole=True) as table:
        if table is not None:
            yield table
            return
    with open_source(path, runtime, errors) as source:
        table = copied_table(source, folder, Share.TABLE.of(runtime.room), runtime)
    yield table


def copy_bytes(source: Source) -> int:
    """About how much disk `copied_table` takes."""
    return export_bytes(likely_rows(source), source.dim, Path(_COPY_NAME), PLAIN)


def copied_table(source: Source, folder: Path, room: int, runtime: Runtime) -> Table:
    """A table file of the vectors, mapped if it fits in `room`. Its disk is freed when it is dropped."""
    copy = folder / _COPY_NAME
    files.remove_partials(copy)
    files.require_disk({folder: copy_bytes(source)})
    try:
        convert_to_table(source, copy, PLAIN, runtime)
        return_freed_memory()
        table = Table.open(copy, room)
    finally:
        with contextlib.suppress(OSError):  # Windows cannot remove a file that is open
            copy.unlink()
    table.path = source.path  # for messages
    return table
