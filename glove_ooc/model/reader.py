"""Reading a model folder's latest checkpoint, also while training goes on."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glove_ooc.errors import DamagedFileError, GloveError, InputError
from glove_ooc.model.manifest import MANIFEST_NAME, Manifest
from glove_ooc.model.partitioning import CHECKED_BYTES
from glove_ooc.model.partitions import PartitionReader, partition_files
from glove_ooc.model.shape import Shape
from glove_ooc.model.start import start_rows
from glove_ooc.model.unpaired import UNPAIRED
from glove_ooc.native import Array
from glove_ooc.runtime.limits import open_file_limit
from glove_ooc.settings import TextSettings
from glove_ooc.storage.arrays import ArrayFile
from glove_ooc.storage.checked_json import Format
from glove_ooc.units import MIB
from glove_ooc.vocabulary.vocabulary import StoredVocabulary

VOCABULARY = Format("vocabulary", 2)
VOCABULARY_NAME = "vocabulary.h5"
RANGE_BYTES = 8 * MIB


class Rows(NamedTuple):
    word: Array
    context: Array
    word_bias: Array
    context_bias: Array

    @staticmethod
    def of(state: Array, shape: Shape) -> "Rows":
        """The vectors and biases in some words' state, as float32."""
        vectors = shape.vectors(state)[:, :, : shape.dim].astype(np.float32, copy=False)
        return Rows(vectors[:, 0], vectors[:, 1], state[:, 0, shape.bias], state[:, 1, shape.bias])


def model_files(folder: Path) -> list[Path]:
    return [folder / MANIFEST_NAME, folder / VOCABULARY_NAME, *partition_files(folder)]


def stored_vocabulary(folder: Path, manifest: Manifest) -> StoredVocabulary:
    file = ArrayFile(folder / VOCABULARY_NAME, VOCABULARY)
    vocabulary = StoredVocabulary(file)
    if file.content_digest() != manifest.vocabulary or len(vocabulary) != manifest.plan.words:
        raise DamagedFileError(f"{file.path} is altered, or belongs to another model", file.path)
    return vocabulary


class Model:
    """An open checkpoint, whose words come in frequency order. Any number of threads may read at once."""

    def __init__(
        self,
        path: Path,
        manifest: Manifest,
        closing: contextlib.ExitStack,
        resident: Mapping[int, Array] | None = None,
    ) -> None:
        """`resident` has the rows of partitions that a trainer holds, which are newer than their files."""
        plan, self._resident = manifest.plan, resident or {}
        self.path, self.manifest, self.history = path, manifest, manifest.history
        self.words, self.dim, self.partitions = plan.words, plan.shape.dim, plan.partitions
        self.text = TextSettings.of_counts(manifest.counts_recipe)
        self.stored_vocabulary = stored_vocabulary(path, manifest)
        self.vocabulary, self.phrases = self.stored_vocabulary.read, self.stored_vocabulary.phrases
        stored = self.stored_vocabulary.file
        self.unpaired_bits = stored.read(UNPAIRED) if UNPAIRED in stored else None
        self.bytes_per_row = 2 * plan.shape.word_bytes + 8 * plan.shape.padded * plan.shape.half
        self.read_slack = 2 * CHECKED_BYTES + 2 * plan.shape.word_bytes
        self._readers = {}
        hold = len(manifest.files) <= open_file_limit() // 2
        for file in manifest.files:
            reader = PartitionReader(path / file.name, file.digest, plan.partition(file.partition), hold)
            self._readers[file.partition] = reader
            closing.callback(reader.close)

    def state(self, start: int, stop: int) -> Array:
        """All that is kept of some words, in the shape (words, 2, width)."""
        plan, stop = self.manifest.plan, min(stop, self.words)
        if plan.partitions == 1:
            return self._dealt_state(range(start, stop))
        state = np.empty((stop - start, 2, plan.shape.width), np.float32)
        for ids in self.dealt(start, stop):
            state[ids.start - start : ids.stop - start : ids.step] = self._dealt_state(ids)
        return state

    def rows(self, start: int, stop: int) -> Rows:
        return Rows.of(self.state(start, stop), self.manifest.plan.shape)

    def dealt(self, start: int, stop: int) -> list[range]:
        """The ids from `start` to `stop`, as ranges that each lie together in one partition."""
        plan = self.manifest.plan
        middle, step = min(max(start, plan.head), stop), len(plan.tail)
        tail = (range(first, stop, step) for first in range(middle, stop)[:step])
        return [ids for ids in (range(start, middle), *tail) if ids]

    def dealt_rows(self, ids: range) -> Rows:
        """The rows of a range that `dealt` gave, or of a slice of one."""
        return Rows.of(self._dealt_state(ids), self.manifest.plan.shape)

    def unpaired(self, ids: range) -> Array:
        """Tell which of some words are known to be in no pair."""
        if self.unpaired_bits is None or not len(self.unpaired_bits):
            return np.zeros(len(ids), bool)
        places = np.arange(ids.start, ids.stop, ids.step)
        return np.asarray(self.unpaired_bits[places >> 3] >> (7 - (places & 7)) & 1, bool)

    def untrained(self, ids: range, rows: Rows) -> Array:
        """Tell which of some words' rows are noise.

        A model from before `unpaired` was stored shows it where an epoch has left a word as it started.
        """
        unmoved = (rows.word_bias == 0) & (rows.context_bias == 0) & (np.abs(rows.word[:, 0]) * self.dim <= 1)
        if not (self.history and unmoved.any()) or self.unpaired_bits is not None:
            return self.unpaired(ids)
        shape = self.manifest.plan.shape
        start_rows(state := np.empty((len(ids), 2, shape.width), np.float32), ids, self.manifest.settings)
        start = Rows.of(state, shape)
        return np.asarray(unmoved & (rows.word == start.word).all(1) & (rows.context == start.context).all(1))

    def _dealt_state(self, ids: range) -> Array:
        plan = self.manifest.plan
        partition, start = map(int, plan.locate(np.array(ids.start)))
        if partition in self._resident:
            return self._resident[partition][start : start + len(ids)].copy()
        if partition in self._readers:
            return self._readers[partition].words(start, start + len(ids))
        state = np.empty((len(ids), 2, plan.shape.width), np.float32)
        start_rows(state, ids, self.manifest.settings)
        return state


@contextlib.contextmanager
def open_model(path: Path) -> Iterator[Model]:
    while True:
        manifest = Manifest.read(path)
        if not manifest.files:
            raise InputError(
                f"{path} has no checkpoint yet: while it trains, `glove-ooc checkpoint {path}` makes one"
            )
        with contextlib.ExitStack() as closing:
            try:
                model = Model(path, manifest, closing)
            except GloveError:
                if Manifest.read(path) == manifest:
                    raise
                continue  # a newer checkpoint replaced these files while they were being opened
            yield model
            return


def model_ranges(model: Model) -> Iterator[tuple[int, int]]:
    """Ranges of ids that cover the model, each small enough to read at once."""
    step = max(1, RANGE_BYTES // model.bytes_per_row)
    return ((start, min(start + step, model.words)) for start in range(0, model.words, step))
