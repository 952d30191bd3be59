"""Writing a checkpoint from states that come word by word: for a warm start, or under a new plan."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.model.manifest import Manifest, Position
from glove_ooc.model.partitioning import HEAD, Plan
from glove_ooc.model.reader import model_ranges, open_model
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.training.store import open_store


class States(NamedTuple):
    ids: Array
    state: Array  # (words, 2, numbers): the first numbers of each row


def repartition(folder: Path, manifest: Manifest, plan: Plan, runtime: Runtime) -> Manifest:
    """Store the same state under another plan. An unfinished epoch starts again, in the new order."""
    with open_model(folder) as model:

        def states() -> Iterator[States]:
            return (States(np.arange(*span), model.state(*span)) for span in model_ranges(model))

        wanted = dataclasses.replace(
            manifest, plan=plan, schedule=plan.schedule, position=Position(), files=()
        )
        return fill(folder, wanted, states, "re-partitioning", runtime)


def fill(
    folder: Path, manifest: Manifest, states: Callable[[], Iterable[States]], label: str, runtime: Runtime
) -> Manifest:
    """Write `states` as the model's next checkpoint, in one pass for each roomful of partitions."""
    plan = manifest.plan
    slots = range(plan.tail.start, plan.resident)
    roomfuls = [dict(zip(slots, plan.tail[k:], strict=False)) for k in range(0, len(plan.tail), len(slots))]
    roomfuls[0].setdefault(HEAD, HEAD)
    with open_store(folder, manifest, runtime.threads) as store:
        with runtime.report.progress(label, plan.words * len(roomfuls), "words") as advance:
            for roomful in roomfuls:
                for slot, partition in roomful.items():
                    store.swap(slot, partition)
                store.changed.update(roomful)
                for ids, state in states():
                    runtime.stop.check()
                    partitions, indices = plan.locate(ids)
                    for slot, partition in roomful.items():
                        mine = np.flatnonzero(partitions == partition)
                        store.words(slot)[indices[mine], :, : state.shape[2]] = state[mine]
                    advance(len(ids))
        manifest = store.checkpoint(manifest)
    runtime.stop.progressed = True
    return manifest
