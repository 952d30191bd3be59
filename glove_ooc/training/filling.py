"""Giving a new model its first checkpoint from other vectors: a warm start, or new partitions."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from glove_ooc.cooccurrence.counts import CountsFile
from glove_ooc.system.arrays import Array
from glove_ooc.system.errors import InputError
from glove_ooc.system.limits import return_freed_memory
from glove_ooc.system.runtime import Runtime
from glove_ooc.system.units import MIB, ceil_div
from glove_ooc.system.words import MISSING, WordIndex, Words
from glove_ooc.training.manifest import Manifest, Position
from glove_ooc.training.model import Model, Rows, open_model
from glove_ooc.training.partitions import note_norms
from glove_ooc.training.plan import Plan
from glove_ooc.training.store import open_store


class Donor(Protocol):
    """Vectors to start from. Each of its passes gives the same distinct words in the same order."""

    path: Path
    dim: int

    def identity(self) -> str: ...

    def words(self) -> Iterable[Words]: ...

    def rows(self) -> Iterable[Rows]: ...


class _States(NamedTuple):
    ids: Array
    state: Array  # (words, 2, numbers): the first numbers of each row


def model_ranges(model: Model) -> Iterator[tuple[int, int]]:
    step = max(1, 8 * MIB // model.bytes_per_row)
    return ((start, min(start + step, model.words)) for start in range(0, model.words, step))


def repartition(folder: Path, manifest: Manifest, plan: Plan, runtime: Runtime) -> Manifest:
    """The same state under another plan. An unfinished epoch starts again, in the new plan's order."""
    with open_model(folder) as model:

        def states() -> Iterator[_States]:
            return (_States(np.arange(*span), model.state(*span)) for span in model_ranges(model))

        wanted = dataclasses.replace(manifest, plan=plan, position=Position(), files=())
        return _fill(folder, wanted, states, "re-partitioning", runtime)


def warm_start(
    folder: Path, manifest: Manifest, counts: CountsFile, donor: Donor, runtime: Runtime
) -> Manifest:
    """Words that the donor has start from its vectors and biases. All else starts as in a new model."""
    runtime.require(2 * counts.vocabulary.nbytes, f"matching {counts.words:,} words with --init-from")
    index = WordIndex(counts.vocabulary.read().words)
    ids = np.concatenate([index.find(words) for words in donor.words()])
    del index
    return_freed_memory()
    found = np.count_nonzero(ids != MISSING)
    if not found:
        raise InputError(f"--init-from {donor.path} shares no word with {counts.path}")
    new, dropped = counts.words - found, len(ids) - found
    runtime.report.say(f"--init-from: {found:,} words carried over, {new:,} new, {dropped:,} dropped")
    shape, keep_bias = manifest.plan.shape, not manifest.settings.no_bias

    def states() -> Iterator[_States]:
        done = 0
        for rows in donor.rows():
            state = np.zeros((len(rows.word), 2, shape.padded + 2), np.float32)
            state[:, 0, : shape.dim], state[:, 1, : shape.dim] = rows.word, rows.context
            if keep_bias:
                state[:, 0, shape.padded], state[:, 1, shape.padded] = rows.word_bias, rows.context_bias
            note_norms(state, shape)
            yield _States(ids[done : done + len(state)], state)
            done += len(state)

    return _fill(folder, manifest, states, "warm start", runtime)


def _fill(
    folder: Path, manifest: Manifest, states: Callable[[], Iterable[_States]], label: str, runtime: Runtime
) -> Manifest:
    """One pass over `states` for each roomful of partitions."""
    plan = manifest.plan
    total = plan.words * ceil_div(plan.partitions, plan.resident)
    with open_store(folder, manifest, runtime.threads) as store:
        with runtime.report.progress(label, total, "words") as advance:
            for first in range(0, plan.partitions, plan.resident):
                slots = range(min(plan.resident, plan.partitions - first))
                for slot in slots:
                    store.swap(slot, first + slot)
                store.changed.update(slots)
                for ids, state in states():
                    runtime.stop.check()
                    indices, partitions = np.divmod(ids, plan.partitions)
                    for slot in slots:
                        mine = np.flatnonzero((partitions == first + slot) & (ids != MISSING))
                        store.words(slot)[indices[mine], :, : state.shape[2]] = state[mine]
                    advance(int(np.count_nonzero(ids != MISSING)))
        manifest = store.checkpoint(manifest)
    runtime.stop.progressed = True
    return manifest
