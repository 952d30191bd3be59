"""The options that say which pairs of words are counted, and how much each adds."""

from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, option
from glove_ooc.settings.run import seed_option

MAX_WINDOW = 1000


class WindowSettings(Settings, stage="Counting"):
    unordered: bool = option(
        False, "A line is a set, such as a basket: each two different tokens are a pair.", negatable=True
    )
    window: int = option(10, "How far a context may be from its word.", most=MAX_WINDOW)
    context: Literal["both", "left", "right"] = option("both", "On which side of a word its contexts are.")
    weighting: Literal["harmonic", "flat"] = option(
        "harmonic", "`harmonic` adds 1/distance for a pair, or 1/sqrt(n - 1) in a set of n. `flat` adds 1."
    )
    subsample: float | None = option(
        None, "Thin out words more frequent than this share of tokens, such as 1e-4.", most=1
    )
    seed: int = seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unordered and self.context != "both":
            raise UsageError(f"--context {self.context} cannot go with --unordered, since a set has no sides")

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | ({"--window": None} if self.unordered else {})
