"""The order of an epoch's sweeps, which follows from the plan, the seed and the epoch alone.

An epoch holds a group of the tail's partitions in memory and streams all later ones past it. A *visit* is
what is trained after one more partition, the visitor, has come: its blocks with those being held. If five
partitions are drawn in the order A to E and two are held, the visits are:

    visitor   A   B   E   D   C   C   D   E   E
    held      A   AB  AB  AB  AB  C   CD  CD  E

The visitors from outside the group make most of the traffic, so the epochs of a *span* share them out.
Each comes in one epoch only, and its pairs then weigh as much as they would have in all of them together:

    epoch 1   A   B   E       C   C   D       E
    epoch 2   A   B       D       C   D   E   E

The head is always there. Its block with a partition is spread over the visits that find that partition in
memory, and its block with itself over all visits. So every epoch trains every pair with a frequent word.

A checkpoint is a place in this order. So any other order needs a name of its own in `Plan.schedule`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from glove_ooc.model.manifest import Manifest
from glove_ooc.model.partitioning import HEAD, Plan
from glove_ooc.model.ramps import span_of
from glove_ooc.training.tiling import Sweep, sweep_rounds


class Visit(NamedTuple):
    visitor: int
    held: list[int]  # ends in the visitor if that is one of them
    weight: int
    partitions: set[int]  # all that it needs in memory


class Schedule(NamedTuple):
    """The order of one epoch."""

    plan: Plan
    seed: int
    epoch: int
    span: range  # the epochs with which it shares the visitors

    @staticmethod
    def of(manifest: Manifest) -> "Schedule":
        """Return the schedule of the epoch that a model is in."""
        plan, epoch = manifest.plan, len(manifest.history)
        return Schedule(plan, manifest.settings.seed, epoch, span_of(manifest.ramps, epoch, plan.span))

    def visits(self) -> Iterator[Visit]:
        plan, epochs = self.plan, len(self.span)
        order = [plan.tail[k] for k in _shuffled(len(plan.tail), self.seed, self.span.start)]
        head = range(plan.tail.start)
        for number, start in enumerate(range(0, len(order), plan.held)):
            group = order[start : start + plan.held]
            for size, member in enumerate(group, 1):
                yield Visit(member, group[:size], 1, {*head, *group[:size]})
            later = order[start + plan.held :][::-1]  # ends in the next group's first
            for visitor in later[(self.epoch - self.span.start + number) % epochs :: epochs]:
                yield Visit(visitor, group, epochs, {*head, *group, visitor})

    def sweeps(self) -> Iterator[list[Sweep]]:
        """Yield the sweeps of each visit, in their order."""
        rounds, done = self._rounds(), Counter[int]()
        with_head = self._head_sweeps()
        for number, visit in enumerate(self.visits()):
            ordered = []
            for sweep in _interleaved([self._tail_sweeps(visit, number), *next(with_head, ())]):
                first, second = ((done[p] + len(sweep.rounds) / 2) / rounds[p] for p in sweep[:2])
                ordered.append(sweep._replace(progress=(first, second)))
                done.update(dict.fromkeys(sweep[:2], len(sweep.rounds)))
            yield ordered

    def _rounds(self) -> Counter[int]:
        """Return how many rounds each partition takes part in."""
        plan = self.plan
        rounds = Counter(dict.fromkeys(plan.tail, plan.head_strata))
        rounds[HEAD] += plan.partitions * plan.head_strata
        for visit in self.visits():
            for partition in visit.held:
                rounds[partition] += plan.strata
                rounds[visit.visitor] += plan.strata * (partition != visit.visitor)
        return rounds

    def _tail_sweeps(self, visit: Visit, number: int) -> list[Sweep]:
        rounds = sweep_rounds(self.plan, visit.visitor, visit.visitor)
        sweeps = [(max(visit.visitor, p), min(visit.visitor, p), some) for p in visit.held for some in rounds]
        picks = _shuffled(len(sweeps), self.seed, self.epoch, number + 1)
        return [Sweep(*sweeps[pick], visit.weight) for pick in picks]

    def _head_sweeps(self) -> Iterator[tuple[list[Sweep], list[Sweep]]]:
        """Deal each visit its share of the head's blocks: with the tail, and with itself."""
        if not self.plan.head:
            return
        shuffled = []
        for first in (HEAD, self.plan.tail[0]):
            rounds = sweep_rounds(self.plan, first, HEAD)
            shuffled.append([rounds[k] for k in _shuffled(len(rounds), self.seed, self.epoch, 0, first + 1)])
        stays, stayed = Counter(p for visit in self.visits() for p in visit.partitions), Counter[int]()

        def share(p: int) -> list[Sweep]:
            # Partitions start at different sweeps, and round their shares at different visits.
            rounds = shuffled[p != HEAD]
            start, stop = (((stayed[p] + k) * len(rounds) + p) // stays[p] for k in (0, 1))
            return [Sweep(p, HEAD, rounds[(k + p) % len(rounds)]) for k in range(start, stop)]

        for visit in self.visits():
            own, *others = map(share, sorted(visit.partitions))
            yield _interleaved(others), own
            stayed.update(visit.partitions)


def _interleaved(lists: Iterable[Sequence[Sweep]]) -> list[Sweep]:
    """Merge lists so that each keeps its order, and is spread evenly over the whole."""
    placed = [((k + 0.5) / len(sweeps), sweep) for sweeps in lists for k, sweep in enumerate(sweeps)]
    return [sweep for _, sweep in sorted(placed, key=lambda item: item[0])]


def _shuffled(count: int, *seed: int) -> list[int]:
    # From raw bits: unlike Generator's methods, they will be the same in every NumPy, and so will a resume.
    order: list[int] = np.random.PCG64(seed).random_raw(count).argsort(kind="stable").tolist()
    return order
