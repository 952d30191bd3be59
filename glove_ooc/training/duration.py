"""A guess at how long training takes, from typical speeds of a core and of a disk."""

from glove_ooc.model.partitioning import HEAD, LAYOUT_BYTES_PER_PAIR, Plan
from glove_ooc.runtime import limits
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TrainSettings
from glove_ooc.training.layout import stays_in_memory
from glove_ooc.units import MIB

DISK_SPEED = 500 * MIB  # a second
_PER_UPDATE, _PER_DIMENSION = 15e-9, 0.32e-9  # seconds of CPU time
_LAYOUT_PER_PAIR = 100e-9
_CLASSIC, _UNSEEN, _HALF = 2.5, 1.4, 1.4  # times as slow


def training_seconds(
    plan: Plan, stored: int, pairs: int, settings: TrainSettings, epochs: float, runtime: Runtime
) -> float:
    """Estimate the time to lay out `stored` pairs, which are `pairs` directed ones, and train `epochs`."""
    update = (_PER_UPDATE + _PER_DIMENSION * settings.dim) * (_CLASSIC if plan.shape.classic else 1)
    update *= (_UNSEEN if settings.unseen_weight else 1) * (_HALF if plan.shape.half else 1)
    threads = min(runtime.threads, limits.cores())
    computing = pairs * update / min(threads, plan.strata_of(HEAD))
    layout = 0 if stays_in_memory(stored, plan, runtime) else LAYOUT_BYTES_PER_PAIR * stored
    moving = (layout + 2 * plan.swapped_bytes(settings.epochs)) / DISK_SPEED
    once = _LAYOUT_PER_PAIR * stored / threads + plan.state_bytes / DISK_SPEED
    overlapping = min(computing, moving) / 2 if plan.streams else 0  # swaps take CPU time too
    return once + epochs * (max(computing, moving) + overlapping)
