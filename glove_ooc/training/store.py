"""The resident partitions, and their way to and from the disk.

A resident partition is in a slot. Slots are either parts of one private mapping, which direct I/O fills
again and again, or each a copy-on-write map of its partition's file. A checkpoint's files are never written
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
from glove_ooc.model.partitioning import PAGE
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

    def __init__(self, folder: Path, manifest: Manifest, pool: Executor, mapped: bool) -> None:
        self._folder, self._manifest, self._pool, self.plan = folder, manifest, pool, manifest.plan
        self._files = {file.partition: file for file in manifest.files}
        self._mapped = mapped
        ends = np.cumsum(
            [self.plan.partition(slot).data_bytes for slot in range(self.plan.resident)]
        ).tolist()
        memory = np.asarray(allocate(PAGE if mapped else ends[-1]))
        self.state = memory.view(np.float32)  # kernels reach each slot by its offset from here
        self._slots = list(map(self._new_slot, range(len(ends)))) if mapped else np.split(memory, ends[:-1])
        self._maps: dict[int, str] = {}  # by slot, the name of the file that it is a map of
        self._occupants: dict[int, int] = {}  # by slot
        self.changed: set[int] = set()  # slots that differ from their files
        self._transfers: deque[int] = deque()

    def _new_slot(self, slot: int) -> Array:
        return np.asarray(allocate(self.plan.partition(slot).data_bytes))

    def offsets(self) -> Array:
        """Return where each slot starts, in items of `state`. A map that lies before it wraps around."""
        distances = (slot.ctypes.data - self.state.ctypes.data for slot in self._slots)
        return np.array([distance // self.state.itemsize % 2**64 for distance in distances], np.uint64)

    def take_bytes_moved(self) -> int:
        """Return the bytes read and written since the last call. It may be called beside a swap."""
        return sum(self._transfers.popleft() for _ in range(len(self._transfers)))

    def words(self, slot: int) -> Array:
        """Return a slot's state, in the shape (words, 2, width)."""
        size = len(self.plan.partition(slot).ids) * self.plan.shape.word_bytes
        return self._slots[slot][:size].view(np.float32).reshape(-1, 2, self.plan.shape.width)

    @contextlib.contextmanager
    def as_model(self, manifest: Manifest) -> Iterator[Model]:
        """Open the present state, to be read like a checkpoint. No kernel or swap may be running."""
        resident = {partition: self.words(slot) for slot, partition in self._occupants.items()}
        stored = tuple(file for partition, file in self._files.items() if partition not in resident)
        with contextlib.ExitStack() as closing:
            closing.callback(resident.clear)  # a view that outlived this would keep a map's pages
            yield Model(self._folder, dataclasses.replace(manifest, files=stored), closing, resident)

    def swap(self, slot: int, partition: int) -> None:
        """Put a partition in a slot, and store the one that was there."""
        file, arriving = self._files.get(partition), self.plan.partition(partition)
        if self._mapped:
            self._exchange(slot, None)
            self._map(slot, file)
        elif file:
            self._exchange(slot, partitions.Loading(self._folder / file.name, file.digest, arriving))
        else:
            self._exchange(slot, None)
        self._occupants[slot] = partition
        if not file:
            words = self.words(slot)
            size, settings = max(1, _PIECE // self.plan.shape.word_bytes), self._manifest.settings

            def start(first: int) -> None:
                start_rows(words[first : first + size], arriving.ids[first : first + size], settings)

            list(self._pool.map(start, range(0, len(words), size)))

    def _map(self, slot: int, file: PartitionFile | None) -> None:
        """Make a stored slot a map of `file`, or new memory. Its old pages go before any new one comes."""
        self._maps.pop(slot, None)
        self._slots[slot] = self._new_slot(slot)
        if file:
            loading = partitions.CopyOnWrite(self._folder / file.name, file.digest, self.plan.partition(slot))
            self._slots[slot], self._maps[slot] = loading.rows, file.name
            self._exchange(slot, loading)

    def _exchange(self, slot: int, loading: partitions.Loading | partitions.CopyOnWrite | None) -> None:
        """Store a slot if it has changed, and load it. Piece by piece, so that the disk is never idle."""
        writing, sizes = None, self.plan.partition(slot)
        if slot in self.changed:
            file = PartitionFile(self._occupants[slot], self._manifest.generation + 1, 0)
            writing = partitions.Writing(self._folder / file.name, sizes)
        transfers = [transfer for transfer in (writing, loading) if transfer]

        def move(start: int) -> None:
            piece = self._slots[slot][start : start + _PIECE]
            # The kernels see trouble in the cost, but only when they next read a row. Two finite float16
            # always read as a finite float32, and an infinite one shows in its row's norm.
            if writing and not np.isfinite(piece.view(np.float32)).all():
                raise diverged("a parameter is not finite", self._manifest)
            for transfer in transfers:
                transfer.move(start, piece)

        list(self._pool.map(move, range(0, sizes.data_bytes, _PIECE) if transfers else ()))
        self._transfers.append(len(transfers) * sizes.file_bytes)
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
        for slot, name in list(self._maps.items()):  # a file that is mapped would keep its room on the disk
            if name != (file := self._files[self._occupants[slot]]).name:
                self._map(slot, file)
        remove_unnamed(self._folder, self._manifest)
        return self._manifest


@contextlib.contextmanager
def open_store(folder: Path, manifest: Manifest, threads: int, mapped: bool = False) -> Iterator[Store]:
    try:
        # A few transfers at once keep a disk's queue full, however few the cores.
        with ThreadPoolExecutor(min(max(threads, 6), 16)) as pool:
            yield Store(folder, manifest, pool, mapped)
    except BaseException:
        with contextlib.suppress(Exception):  # on a full disk, this is what makes room to resume
            remove_unnamed(folder, Manifest.read(folder))
        raise
