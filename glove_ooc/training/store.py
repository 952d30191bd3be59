"""The resident partitions, and their way to and from the disk.

Memory is one private mapping, cut into slots that are reused. A checkpoint's files are never written
again: a changed partition goes to a file of the next generation, which counts only once a manifest
names it. So the disk holds at most two copies of the state.
"""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from glove_ooc.errors import DivergenceError
from glove_ooc.model import partitions
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.partitions import PartitionFile
from glove_ooc.model.reader import Model
from glove_ooc.model.start import start_rows
from glove_ooc.native import Array
from glove_ooc.storage import files
from glove_ooc.storage.direct import allocate
from glove_ooc.storage.files import remove_matching
from glove_ooc.units import MIB

_PIECE = 2 * MIB


def diverged(symptom: str, manifest: Manifest) -> DivergenceError:
    shape = manifest.plan.shape
    other = " or use --optimizer rowwise" * shape.classic + " or use --precision single" * shape.half
    return DivergenceError(
        f"training diverged in epoch {len(manifest.history) + 1} ({symptom}), and the last checkpoint is"
        f" untouched: lower --learning-rate{other}, with --overwrite"
    )


def remove_unnamed(folder: Path, manifest: Manifest) -> None:
    """Remove the partition files that are not the checkpoint's, once that is sure to be on disk."""
    with files.explained("write", folder):
        files.sync(folder)
    remove_matching(folder, partitions.FILE_NAMES, frozenset(file.name for file in manifest.files))


class Store:
    """The slots in memory. One thread at a time may swap or checkpoint, beside kernels on other slots."""

    def __init__(self, folder: Path, manifest: Manifest, pool: Executor) -> None:
        self._folder, self._manifest, self._pool, self.plan = folder, manifest, pool, manifest.plan
        self._files = {file.partition: file for file in manifest.files}
        self._memory = np.asarray(allocate(self.plan.resident * self.plan.data_bytes)).reshape(
            self.plan.resident, -1
        )
        self._occupants: dict[int, int] = {}  # by slot
        self.changed: set[int] = set()  # slots that differ from their files
        self.state = self._memory.reshape(-1).view(np.float32)
        self._transfers: deque[int] = deque()

    def take_bytes_moved(self) -> int:
        """The bytes read and written since the last call. It may be called beside a swap."""
        return sum(self._transfers.popleft() for _ in range(len(self._transfers)))

    def words(self, slot: int) -> Array:
        """A slot's state, in the shape (words, 2, width)."""
        size = self.plan.partition_words * self.plan.shape.word_bytes
        return self._memory[slot, :size].view(np.float32).reshape(-1, 2, self.plan.shape.width)

    @contextlib.contextmanager
    def as_model(self, manifest: Manifest) -> Iterator[Model]:
        """The state as it is now, to be read like a checkpoint. No kernel or swap may be running."""
        resident = {partition: self.words(slot) for slot, partition in self._occupants.items()}
        stored = tuple(file for partition, file in self._files.items() if partition not in resident)
        with contextlib.ExitStack() as closing:
            yield Model(self._folder, dataclasses.replace(manifest, files=stored), closing, resident)

    def swap(self, slot: int, partition: int) -> None:
        """Put a partition in a slot, and store the one that was there."""
        file = self._files.get(partition)
        self._exchange(
            slot, partitions.Loading(self._folder / file.name, file.digest, self.plan) if file else None
        )
        self._occupants[slot] = partition
        if not file:
            words, step = self.words(slot), self.plan.partitions
            size, settings = max(1, _PIECE // self.plan.shape.word_bytes), self._manifest.settings

            def start(first: int) -> None:
                start_rows(words[first : first + size], partition + first * step, step, settings)

            list(self._pool.map(start, range(0, len(words), size)))

    def _exchange(self, slot: int, loading: partitions.Loading | None) -> None:
        """Store a slot if it has changed, and load it. Piece by piece, so that the disk is never idle."""
        writing = None
        if slot in self.changed:
            file = PartitionFile(self._occupants[slot], self._manifest.generation + 1, 0)
            writing = partitions.Writing(self._folder / file.name, self.plan)
        transfers = [transfer for transfer in (writing, loading) if transfer]

        def move(start: int) -> None:
            piece = self._memory[slot, start : start + _PIECE]
            # The kernels see trouble in the cost, but only when they next read a row. Two finite float16
            # always read as a finite float32, and an infinite one shows in its row's norm.
            if writing and not np.isfinite(piece.view(np.float32)).all():
                raise diverged("a parameter is not finite", self._manifest)
            for transfer in transfers:
                transfer.move(start, piece)

        list(self._pool.map(move, range(0, self.plan.data_bytes, _PIECE) if transfers else ()))
        self._transfers.append(len(transfers) * self.plan.partition_bytes)
        if writing:
            self._files[file.partition] = dataclasses.replace(file, digest=writing.finish())
            self.changed.discard(slot)

    def checkpoint(self, manifest: Manifest) -> Manifest:
        """Make the state durable, as that of `manifest`. No kernel may be running."""
        for slot in sorted(self.changed):
            self._exchange(slot, None)
        generation = self._manifest.generation + 1
        named = tuple(file for _, file in sorted(self._files.items()))
        for path in (*(self._folder / f.name for f in named if f.generation == generation), self._folder):
            with files.explained("write", path):
                files.sync(path)
        self._manifest = dataclasses.replace(manifest, generation=generation, files=named)
        self._manifest.write(self._folder)
        remove_unnamed(self._folder, self._manifest)
        return self._manifest


@contextlib.contextmanager
def open_store(folder: Path, manifest: Manifest, threads: int) -> Iterator[Store]:
    try:
        # A few transfers at once keep a disk's queue full, however few the cores.
        with ThreadPoolExecutor(min(max(threads, 6), 16)) as pool:
            yield Store(folder, manifest, pool)
    except BaseException:
        with contextlib.suppress(Exception):  # on a full disk, this is what makes room to resume
            remove_unnamed(folder, Manifest.read(folder))
        raise
