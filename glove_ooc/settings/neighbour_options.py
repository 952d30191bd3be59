"""The options that say which neighbours are listed."""

from typing import Literal

from glove_ooc.settings.declaration import Settings, option

Metric = Literal["cosine", "dot"]
Unknown = Literal["error", "zeros", "spelling"]


class NeighbourSettings(Settings, stage="Searching"):
    n: int = option(10, "How many to list for each word.")
    metric: Metric = option("cosine", "`dot` also favours long vectors.")
    approximate: bool = option(False, "Search much faster by faiss, and miss a few.")
    recall: float = option(0.93, "For --approximate, the share of the true neighbours to aim for.", most=1)
