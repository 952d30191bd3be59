"""GloVe word vectors for corpora and vocabularies larger than RAM.

The names here are the whole public interface. Each loads on first use, so that `--help` needs no
NumPy, and a command loads only its own stages.
"""

import importlib
from typing import TYPE_CHECKING

from glove_ooc.errors import (
    ConflictError,
    DamagedFileError,
    DivergenceError,
    GloveError,
    GloveWarning,
    InputError,
    ResourceError,
    Stopped,
    UnknownWordError,
    UsageError,
)

if TYPE_CHECKING:
    from glove_ooc.api.checkpoint import checkpoint
    from glove_ooc.api.compare import compare
    from glove_ooc.api.count import count
    from glove_ooc.api.counts import Counts
    from glove_ooc.api.embed import embed
    from glove_ooc.api.export import export
    from glove_ooc.api.export_counts import export_counts
    from glove_ooc.api.fit import fit
    from glove_ooc.api.import_counts import import_counts
    from glove_ooc.api.info import info
    from glove_ooc.api.merge import merge
    from glove_ooc.api.neighbours import neighbours
    from glove_ooc.api.recommend import recommend
    from glove_ooc.api.train import train
    from glove_ooc.api.vectors import Vectors
    from glove_ooc.api.vocab import vocab
    from glove_ooc.comparing.rows import Comparison
    from glove_ooc.counts.contexts import Context, Contexts
    from glove_ooc.embedding.embedder import Embedded
    from glove_ooc.recommending.in_memory import Recommendation
    from glove_ooc.recommending.task import Recommended
    from glove_ooc.scoring.evaluation import Ranking, Score, Section
    from glove_ooc.search.similar import Neighbour

__all__ = [
    "Comparison",
    "ConflictError",
    "Context",
    "Contexts",
    "Counts",
    "DamagedFileError",
    "DivergenceError",
    "Embedded",
    "GloveError",
    "GloveWarning",
    "InputError",
    "Neighbour",
    "Ranking",
    "Recommendation",
    "Recommended",
    "ResourceError",
    "Score",
    "Section",
    "Stopped",
    "UnknownWordError",
    "UsageError",
    "Vectors",
    "checkpoint",
    "compare",
    "count",
    "embed",
    "export",
    "export_counts",
    "fit",
    "import_counts",
    "info",
    "merge",
    "neighbours",
    "recommend",
    "train",
    "vocab",
]

# Any other name is in the module of `api` that is named after it.
_HOMES = {
    "Comparison": "comparing.rows",
    "Context": "counts.contexts",
    "Contexts": "counts.contexts",
    "Embedded": "embedding.embedder",
    "Neighbour": "search.similar",
    "Ranking": "scoring.evaluation",
    "Recommendation": "recommending.in_memory",
    "Recommended": "recommending.task",
    "Score": "scoring.evaluation",
    "Section": "scoring.evaluation",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES.get(name, f"api.{name.lower()}")
    return getattr(importlib.import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
