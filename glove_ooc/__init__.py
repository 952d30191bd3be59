"""GloVe word vectors for corpora and vocabularies larger than RAM.

The names here are the whole public interface. Each loads on first use, so that `--help` needs no
Numba, and a command loads only its own stages.
"""

import importlib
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
    from glove_ooc.api.count import count, vocab
    from glove_ooc.api.counts import Counts
    from glove_ooc.api.embed import embed
    from glove_ooc.api.exchange import export_counts, import_counts, merge
    from glove_ooc.api.export import export
    from glove_ooc.api.fit import fit, train
    from glove_ooc.api.info import info
    from glove_ooc.api.neighbours import neighbours
    from glove_ooc.api.vectors import Vectors
    from glove_ooc.api.watching import checkpoint
    from glove_ooc.counts.contexts import Context, Contexts
    from glove_ooc.embedding.embedder import Embedded
    from glove_ooc.scoring.evaluation import Score, Section
    from glove_ooc.search.similar import Neighbour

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

_HOMES = {
    "api.count": ["count", "vocab"],
    "api.info": ["info"],
    "api.embed": ["embed"],
    "api.exchange": ["export_counts", "import_counts", "merge"],
    "api.export": ["export"],
    "api.counts": ["Counts"],
    "api.fit": ["fit", "train"],
    "api.vectors": ["Vectors"],
    "api.neighbours": ["neighbours"],
    "api.watching": ["checkpoint"],
    "counts.contexts": ["Context", "Contexts"],
    "embedding.embedder": ["Embedded"],
    "scoring.evaluation": ["Score", "Section"],
    "search.similar": ["Neighbour"],
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
