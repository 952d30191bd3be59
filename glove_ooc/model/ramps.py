"""The course of the learning rate over a run, as a model's manifest records it."""

from collections.abc import Sequence
from dataclasses import dataclass

from glove_ooc.units import ceil_div


@dataclass(frozen=True)
class Ramp:
    """Over these epochs the learning rate falls in a line, from `height` times its setting to zero."""

    start: int
    stop: int
    height: float


def extended(ramps: Sequence[Ramp], epochs: int) -> tuple[Ramp, ...]:
    """With a further ramp up to `epochs`, as high as a single ramp over all of them would be there."""
    done = ramps[-1].stop if ramps else 0
    return (*ramps, Ramp(done, epochs, 1 - done / epochs)) if epochs > done else tuple(ramps)


def pace(ramps: Sequence[Ramp], time: float) -> float:
    """The share of the learning rate in force, `time` epochs into the run."""
    ramp = next(ramp for ramp in ramps if time < ramp.stop)
    return ramp.height * (ramp.stop - time) / (ramp.stop - ramp.start)


def span_of(ramps: Sequence[Ramp], epoch: int, longest: int) -> range:
    """The epochs around `epoch`, when its ramp is cut into even spans of at most `longest`."""
    ramp = next(ramp for ramp in ramps if epoch < ramp.stop)
    epochs = ramp.stop - ramp.start
    spans = ceil_div(epochs, longest)
    number = (epoch - ramp.start) * spans // epochs
    return range(*(ramp.start + ceil_div(k * epochs, spans) for k in (number, number + 1)))
