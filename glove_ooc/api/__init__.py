"""The public functions and objects, which join the stages."""

from glove_ooc.api.corpora import count, vocab
from glove_ooc.api.describing import info
from glove_ooc.api.embedding import embed
from glove_ooc.api.exchange import export_counts, import_counts, merge
from glove_ooc.api.exporting import export
from glove_ooc.api.inspecting import Counts
from glove_ooc.api.pipeline import fit, train
from glove_ooc.api.querying import Vectors
from glove_ooc.api.searching import neighbours
from glove_ooc.api.watching import checkpoint
from glove_ooc.counts.contexts import Context, Contexts
from glove_ooc.queries.embedder import Embedded
from glove_ooc.queries.evaluation import Score, Section
from glove_ooc.queries.neighbours import Neighbour

__all__ = [
    "Context",
    "Contexts",
    "Counts",
    "Embedded",
    "Neighbour",
    "Score",
    "Section",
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
