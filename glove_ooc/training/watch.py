"""How a run is watched. None of this changes what is trained."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from glove_ooc.model.manifest import EpochScore
from glove_ooc.model.reader import Model
from glove_ooc.runtime.execution import Runtime


@dataclass(frozen=True)
class Watch:
    """What a caller wants of a run, beside the model."""

    checkpoint_every: float | None = None  # in seconds; None leaves it to the trainer
    score: Callable[[Model, Runtime], tuple[EpochScore, ...]] | None = None  # called after each epoch
    on_epoch: Callable[[dict[str, Any]], object] | None = None  # called after that
    state_io: str | None = None  # "mapped", or else direct I/O where there is any
