"""GloVe word vectors for corpora and vocabularies larger than RAM.

The names here are the whole public interface. They load on first use, so that `--help` needs no Numba.
"""

from typing import TYPE_CHECKING

from glove_ooc.errors import (
    ConflictError,
    DamagedFileError,
    DivergenceError,
    GloveError,
    InputError,
    ResourceError,
    Stopped,
    UnknownWordError,
    UsageError,
)

if TYPE_CHECKING:
    from glove_ooc.api import (
        Context,
        Contexts,
        Counts,
        Embedded,
        Neighbour,
        Score,
        Section,
        Vectors,
        checkpoint,
        count,
        embed,
        export,
        export_counts,
        fit,
        import_counts,
        info,
        merge,
        neighbours,
        train,
        vocab,
    )

__all__ = [
    "ConflictError",
    "Context",
    "Contexts",
    "Counts",
    "DamagedFileError",
    "DivergenceError",
    "Embedded",
    "GloveError",
    "InputError",
    "Neighbour",
    "ResourceError",
    "Score",
    "Section",
    "Stopped",
    "UnknownWordError",
    "UsageError",
    "Vectors",
    "checkpoint",
    "count",
    "embed",
    "export",
    "export_counts",
    "fit",
    "import_counts",
    "info",
    "merge",
    "neighbours",
    "train",
    "vocab",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from glove_ooc import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
