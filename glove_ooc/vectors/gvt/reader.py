"""Opening a `.gvt` file, which is read in place."""

from pathlib import Path

from glove_ooc.errors import UsageError
from glove_ooc.settings import MAX_TOKEN_BYTES
from glove_ooc.storage.checked_json import Format, damaged
from glove_ooc.storage.mapped import MappedFile, kind_of
from glove_ooc.vectors.gvt.index import homes_for
from glove_ooc.vectors.store import WORD_ARRAYS, VectorStore

GVT = Format("table", 2)
SUFFIX = ".gvt"


def is_gvt(path: Path) -> bool:
    """Tell whether a file is a `.gvt`. One that is named so counts, so that damage is reported as such."""
    return path.is_file() and (path.suffix.lower() == SUFFIX or kind_of(path) == GVT.kind)


def read_gvt(path: Path, room: int = 0) -> VectorStore:
    """Open a `.gvt` file. It is mapped if it fits in `room`, and else read piecemeal."""
    file = MappedFile(path, GVT, room)
    try:
        store = VectorStore(path, file.header, file.arrays, file.nbytes)
        if not _is_consistent(store):
            raise ValueError("the arrays do not go together")
    except (LookupError, TypeError, ValueError, AttributeError, UsageError) as error:
        raise damaged(path, "it does not describe a vector store") from error
    return store


def _is_consistent(store: VectorStore) -> bool:
    arrays = store.arrays
    if store.ngrams:
        scheme = store.ngrams.scheme
        lengths_fit = 0 < scheme.shortest <= scheme.longest <= MAX_TOKEN_BYTES
        if not (lengths_fit and scheme.buckets and store.ngrams.rows.shape == (scheme.buckets, store.dim)):
            return False
    return (
        store.vectors.dtype in ("<f2", "<f4")
        and all(arrays[name].dtype == dtype for name, dtype in WORD_ARRAYS.items())
        and all(len(arrays[name].shape) == 1 for name in WORD_ARRAYS)
        and len(arrays["word_offsets"]) - 1 == len(store.counts) == len(store)
        and len(arrays["index"]) > homes_for(len(store))
        and isinstance(store.tokens, int)
        and isinstance(store.header["made"], dict)
    )
