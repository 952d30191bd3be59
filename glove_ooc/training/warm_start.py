"""Starting a new model from other vectors, matched by word."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np

from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import InputError
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.reader import RANGE_BYTES, Rows
from glove_ooc.model.shape import HALF_NORM_LIMIT
from glove_ooc.model.start import note_norms
from glove_ooc.native import Array
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format, digest
from glove_ooc.training.filling import States, fill
from glove_ooc.vocabulary.lookup import Lookup
from glove_ooc.words import MISSING, Words

_START = Format("warm start", 1)
# Old vectors have fitted the old counts' noise. Shortened, they keep their directions, and regrow from
# the new counts. A low rate could not regrow them, so it shortens them less.
_SHRINK = 0.6
_WARM_ACCUMULATOR = 4  # halves their first steps


class InitialVectors(Protocol):
    """Vectors to start from, for distinct words."""

    path: Path
    dim: int

    def identity(self) -> str:
        """Return a digest of the vectors, and after `+` one of their words if those are stored apart."""

    def batches(self) -> Iterable[tuple[Words, Rows]]: ...


def gather(
    initial: InitialVectors, counts: CountsFile, manifest: Manifest, path: Path, runtime: Runtime
) -> None:
    """Copy what `initial` has for our words to `path`. Bad vectors thus fail before any model is touched."""
    lookup = Lookup(counts.vocabulary, path.parent, f"{digest(initial.identity().encode()):x}")
    lookup.announce(
        lambda _: (words for words, _ in initial.batches()), runtime.beside(Share.INITIAL_VECTORS)
    )
    find, shape, offered = lookup.opened(runtime), manifest.plan.shape, 0
    shrink = 1 - _SHRINK * min(1, manifest.settings.rate / manifest.settings.rowwise_rate)
    with (
        write_arrays(path, _START, {"ids": "<i4", "states": "<f4"}) as writer,
        runtime.report.progress("reading --init-from", None, "words") as advance,
    ):
        for words, rows in initial.batches():
            runtime.stop.check()
            ids = find(words, offered)
            state = np.zeros((len(ids), 2, shape.row_sum + 1), np.float32)
            vectors = shape.vectors(state)[:, :, : shape.dim]
            with np.errstate(over="ignore"):
                vectors[:, 0], vectors[:, 1] = (
                    np.multiply(side, shrink, dtype=np.float32) for side in (rows.word, rows.context)
                )
            state[:, :, shape.row_sum] = _WARM_ACCUMULATOR
            if not manifest.settings.no_bias:
                state[:, 0, shape.bias], state[:, 1, shape.bias] = rows.word_bias, rows.context_bias
            note_norms(state, shape)
            state = state[ids != MISSING]
            if shape.half and not (state[:, :, shape.norm] < HALF_NORM_LIMIT).all():
                raise InputError(
                    f"--init-from {initial.path} has vectors too long for --precision half, which ends at a"
                    " length of 65,536: scale them down, or use --precision single"
                )
            writer.append(ids=ids[ids != MISSING])
            writer.append(states=state.ravel())
            offered += len(ids)
            advance(len(ids))
        if not (found := writer.length("ids")):
            raise InputError(f"--init-from {initial.path} shares no word with {counts.path}")
    lookup.clear()
    new, dropped = counts.words - found, offered - found
    runtime.report.say(f"--init-from: {found:,} words carried over, {new:,} new, {dropped:,} dropped")


def gathered_ids(gathered: Path) -> Iterator[Array]:
    file, step = ArrayFile(gathered, _START), RANGE_BYTES // 4
    return (file.read("ids", start, start + step) for start in range(0, file.length("ids"), step))


def warm_start(folder: Path, manifest: Manifest, gathered: Path, runtime: Runtime) -> Manifest:
    """Start the gathered words from their vectors and biases, and all else as in a new model."""
    return_freed_memory()
    file, numbers = ArrayFile(gathered, _START), 2 * (manifest.plan.shape.row_sum + 1)
    step = max(1, RANGE_BYTES // (4 * numbers))

    def states() -> Iterator[States]:
        for start in range(0, file.length("ids"), step):
            state = file.read("states", start * numbers, (start + step) * numbers)
            yield States(file.read("ids", start, start + step), state.reshape(-1, 2, numbers // 2))

    return fill(folder, manifest, states, "warm start", runtime)
