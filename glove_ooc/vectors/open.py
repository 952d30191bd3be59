"""Opening a model, a `.gvt` file or anyone's vector file: for one pass, or as a vector store.

Opening a `.gvt` needs no kernel, and loading one takes longer than a question to it. So the modules for the
other kinds are imported only when one is met.
"""

import contextlib
import weakref
from collections.abc import Iterator
from pathlib import Path

from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Errors, ExportSettings
from glove_ooc.vectors.formats.names import metadata_path, projector_tensor, word_list_path
from glove_ooc.vectors.gvt.reader import is_gvt, read_gvt
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.store import VectorStore


def is_model(path: Path) -> bool:
    """Tell whether `path` is to be read as a model. Any folder is, but one of TensorBoard's files."""
    return path.is_dir() and not projector_tensor(path)


def changing_file(path: Path) -> Path:
    """Return the file that changes whenever the vectors at `path` do."""
    if not is_model(path):
        return projector_tensor(path) or path
    from glove_ooc.model.manifest import MANIFEST_NAME

    return path / MANIFEST_NAME


def vector_files(path: Path) -> list[Path]:
    """Return all that may be read of the vectors at `path`, so that no output replaces any of it."""
    from glove_ooc.model.reader import model_files

    if is_model(path):
        return [path, *model_files(path)]
    path = projector_tensor(path) or path
    return [path, *(beside for beside in (word_list_path(path), metadata_path(path)) if beside.exists())]


@contextlib.contextmanager
def open_source(path: Path, errors: Errors = "strict") -> Iterator[Source]:
    """Open any vectors for passes. This keeps nothing in memory. A model gives each word's mean vector."""
    if is_gvt(path):
        yield read_gvt(path)
        return
    from glove_ooc.model.reader import open_model
    from glove_ooc.vectors.formats.file_source import FileSource
    from glove_ooc.vectors.model_source import ModelSource

    if is_model(path):
        with open_model(path) as model:
            yield ModelSource(model, ExportSettings())
    else:
        yield FileSource(projector_tensor(path) or path, errors)


def open_store(path: Path, runtime: Runtime, errors: Errors = "strict") -> VectorStore:
    """Open any vectors for questions, in at most half the room. The files close when the store is dropped.

    A `.gvt` and a model are read only where a question leads. Long work takes `indexed` of a source instead.
    """
    if is_gvt(path):
        return read_gvt(path, Share.STORE.of(runtime.room))
    from glove_ooc.model.reader import open_model
    from glove_ooc.vectors.indexing import copied, model_store

    with contextlib.ExitStack() as stack:
        if not is_model(path):
            return copied(
                stack.enter_context(open_source(path, errors)), Share.STORE.of(runtime.room), None, runtime
            )
        store = model_store(stack.enter_context(open_model(path)), runtime)
        weakref.finalize(store, stack.pop_all().close)
        return store
