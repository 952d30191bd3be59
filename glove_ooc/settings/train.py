"""The options that say what is trained."""

import math
from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, option
from glove_ooc.settings.run import seed_option

MAX_DIM = 10_000
CLASSIC_RATE = 0.05


class TrainSettings(Settings, stage="Training"):
    dim: int = option(100, "Numbers in a vector.", most=MAX_DIM)
    epochs: int = option(9, "Passes over the pairs, in total. Raise it to train on.", most=100_000)
    learning_rate: float | None = option(
        None, "The highest rate.", shown=f"5 / sqrt(dim), at most 0.5; {CLASSIC_RATE} for classic"
    )
    x_max: float = option(10.0, "Pairs counted less often than this weigh less.")
    alpha: float = option(0.75, "How fast their weight falls.", least=0, most=10)
    optimizer: Literal["rowwise", "classic"] = option(
        "rowwise", "`classic` is Stanford's rule, with twice the state."
    )
    precision: Literal["single", "half"] = option(
        "single", "`half` keeps vectors as float16: about half the state, and far less I/O."
    )
    no_bias: bool = option(False, "Train without bias terms.")
    unseen_weight: float | None = option(
        None, "Also hold down pairs that never occur, such as by 3: better, slower.", least=0, most=1000
    )
    relative: bool = option(
        False, "Divide the counts by their median, and hold unseen pairs under that.", negatable=True
    )
    seed: int = seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "unseen_weight", self.unseen_weight or None)
        if self.precision == "half" and self.optimizer == "classic":
            raise UsageError(
                "--precision half needs --optimizer rowwise: `classic` has an accumulator for each"
                " coordinate, which float16 cannot hold"
            )

    @property
    def rate(self) -> float:
        """The highest learning rate: the one given, or else the optimiser's default."""
        return self.learning_rate or (CLASSIC_RATE if self.optimizer == "classic" else self.rowwise_rate)

    @property
    def rowwise_rate(self) -> float:
        """The default rate. A row's first steps are about this long in each coordinate, so more want less."""
        return min(0.5, round(5 / math.sqrt(self.dim), 2))

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"--learning-rate": self.rate}
