"""Giving a new model its first checkpoint from other vectors: a warm start, or new partitions."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from glove_ooc.cooccurrence.counts import CountsFile
from glove_ooc.system.arrays import Array, ArrayFile, Format, write_arrays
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

_START = Format("warm start", 1)
_BATCH_BYTES = 8 * MIB
# Old vectors have fitted the old counts' noise. Shortened, they keep their directions, and regrow from
# the new counts. A low rate could not regrow them, so it shortens them less.
_SHRINK = 0.6
_WARM_ACCUMULATOR = 4  # halves their first steps


class Donor(Protocol):
    """Vectors to start from, for distinct words."""

    path: Path
    dim: int

    def identity(self) -> str: ...

    def batches(self) -> Iterable[tuple[Words, Rows]]: ...


class _States(NamedTuple):
    ids: Array
    state: Array  # (words, 2, numbers): the first numbers of each row


def model_ranges(model: Model) -> Iterator[tuple[int, int]]:
    step = max(1, _BATCH_BYTES // model.bytes_per_row)
    return ((start, min(start + step, model.words)) for start in range(0, model.words, step))


def repartition(folder: Path, manifest: Manifest, plan: Plan, runtime: Runtime) -> Manifest:
    """The same state under another plan. An unfinished epoch starts again, in the new plan's order."""
    with open_model(folder) as model:

        def states() -> Iterator[_States]:
            return (_States(np.arange(*span), model.state(*span)) for span in model_ranges(model))

        wanted = dataclasses.replace(manifest, plan=plan, position=Position(), files=())
        return _fill(folder, wanted, states, "re-partitioning", runtime)


def gather(donor: Donor, counts: CountsFile, manifest: Manifest, path: Path, runtime: Runtime) -> None:
    """Copy what the donor has for our words to `path`. A bad donor thus fails before any model is touched."""
    runtime.require(4 * counts.vocabulary.nbytes, f"matching {counts.words:,} words with --init-from")
    index, shape, offered = WordIndex(counts.vocabulary.read().words, runtime), manifest.plan.shape, 0
    shrink = 1 - _SHRINK * min(1, manifest.settings.rate / manifest.settings.rowwise_rate)
    with (
        write_arrays(path, _START, {"ids": "<i4", "states": "<f4"}) as writer,
        runtime.report.progress("reading --init-from", None, "words") as advance,
    ):
        for words, rows in donor.batches():
            runtime.stop.check()
            ids = index.find(words)
            state = np.zeros((len(ids), 2, shape.padded + 3), np.float32)
            state[:, 0, : shape.dim], state[:, 1, : shape.dim] = rows.word, rows.context
            state *= shrink
            state[:, :, shape.padded + 2] = _WARM_ACCUMULATOR
            if not manifest.settings.no_bias:
                state[:, 0, shape.padded], state[:, 1, shape.padded] = rows.word_bias, rows.context_bias
            note_norms(state, shape)
            writer.append(ids=ids[ids != MISSING])
            writer.append(states=state[ids != MISSING].ravel())
            offered += len(ids)
            advance(len(ids))
        if not (found := writer.length("ids")):
            raise InputError(f"--init-from {donor.path} shares no word with {counts.path}")
    new, dropped = counts.words - found, offered - found
    runtime.report.say(f"--init-from: {found:,} words carried over, {new:,} new, {dropped:,} dropped")


def warm_start(folder: Path, manifest: Manifest, gathered: Path, runtime: Runtime) -> Manifest:
    """The gathered words start from their vectors and biases. All else starts as in a new model."""
    return_freed_memory()
    file, numbers = ArrayFile(gathered, _START), 2 * (manifest.plan.shape.padded + 3)
    step = max(1, _BATCH_BYTES // (4 * numbers))

    def states() -> Iterator[_States]:
        for start in range(0, file.length("ids"), step):
            state = file.read("states", start * numbers, (start + step) * numbers)
            yield _States(file.read("ids", start, start + step), state.reshape(-1, 2, numbers // 2))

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
                        mine = np.flatnonzero(partitions == first + slot)
                        store.words(slot)[indices[mine], :, : state.shape[2]] = state[mine]
                    advance(len(ids))
        manifest = store.checkpoint(manifest)
    runtime.stop.progressed = True
    return manifest
