"""Which partition is in which slot of memory, as visits come and go."""

from collections.abc import Iterator

import numpy as np

from glove_ooc.model.partitioning import Plan
from glove_ooc.native import Array
from glove_ooc.training.schedule import Visit


class Slots:
    """A partition that must come in takes a new slot, or else the one that has been unused for longest."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._slots: dict[int, int] = {}  # by partition, the longest unused first

    def fill(self, visit: Visit, following: Visit | None) -> Iterator[tuple[int, int]]:
        """List the swaps, as slot and partition, that bring in a visit's partitions and the next visitor."""
        wanted = sorted(visit.partitions)  # the head comes first, and so gets the slot of its size
        needed = visit.partitions | (following.partitions if following else set())
        for partition in [*wanted, following.visitor] if following else wanted:
            if partition in self._slots:
                self._slots[partition] = self._slots.pop(partition)
                continue
            slot = len(self._slots)
            if slot == self._plan.resident:
                slot = self._slots.pop(next(other for other in self._slots if other not in needed))
            self._slots[partition] = slot
            yield slot, partition

    def of(self, partitions: Array) -> Array:
        """Return the slots of some resident partitions."""
        slots = np.zeros(self._plan.partitions, np.int64)
        slots[list(self._slots)] = list(self._slots.values())
        return slots[partitions]
