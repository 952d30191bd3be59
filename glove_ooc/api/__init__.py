"""The public functions and objects, which join the stages."""

from glove_ooc.api.counting import count, vocab
from glove_ooc.api.exchange import export_counts, import_counts, merge
from glove_ooc.api.inspecting import Counts, Vectors, info
from glove_ooc.api.training import export, fit, train

__all__ = [
    "Counts",
    "Vectors",
    "count",
    "export",
    "export_counts",
    "fit",
    "import_counts",
    "info",
    "merge",
    "train",
    "vocab",
]
