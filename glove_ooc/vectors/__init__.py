"""Vector files in and out, neighbours, evaluation and plots."""

from glove_ooc.vectors.evaluation import Score, Section, evaluate
from glove_ooc.vectors.formats import export_bytes, export_paths
from glove_ooc.vectors.neighbours import Neighbour, lookup, similar
from glove_ooc.vectors.opening import open_source
from glove_ooc.vectors.plots import plot_history, plot_map
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.vectors.writing import export

__all__ = [
    "Batch",
    "Neighbour",
    "Score",
    "Section",
    "Source",
    "evaluate",
    "export",
    "export_bytes",
    "export_paths",
    "lookup",
    "open_source",
    "plot_history",
    "plot_map",
    "similar",
]
