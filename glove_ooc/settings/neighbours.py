"""The options that say which neighbours are listed."""

import os
from collections.abc import Iterable
from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import PathName, Settings, option

Metric = Literal["cosine", "dot"]
Unknown = Literal["error", "zeros", "spelling"]


def file_or_words(value: object, flag: str) -> PathName | list[str]:
    """Parse an option that names a list of words, or from Python may be that list."""
    if isinstance(value, str | os.PathLike):
        return value
    words: list[Any] = list(value) if isinstance(value, Iterable) else [value]
    if all(isinstance(word, str) for word in words):
        return words
    raise UsageError(f"{flag} must be the name of a file, or words as strings, not {value!r:.60}")


class ApproximationSettings(Settings, stage="Searching"):
    approximate: bool = option(False, "Search much faster by faiss, and miss a few.")
    recall: float = option(
        0.93,
        "For --approximate, the share of the true neighbours to aim for.",
        most=1,
        needs=("approximate",),
    )


class NeighbourSettings(ApproximationSettings, stage="Searching"):
    n: int = option(10, "How many to list for each word.")
    metric: Metric = option("cosine", "`dot` also favours long vectors.")
