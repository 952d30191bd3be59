"""A model held in memory, and other helpers for the tests of `glove_ooc.vectors`."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from glove_ooc.exporting.transforms import centring, scaling
from glove_ooc.exporting.writing import write_vectors
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.units import MIB
from glove_ooc.vectors.gvt.writer import write_gvt
from glove_ooc.vectors.model_source import ModelSource
from glove_ooc.vectors.open import open_source
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.words import Words

RUNTIME = Runtime(64 * MIB, 2, Reporter(quiet=False))
TINY = Runtime(MIB // 8, 3, Reporter(quiet=False))  # cuts even small inputs into many batches
ODD_WORDS = ["the", "서울", "👩‍👩‍👧", "naïve", "$x_1$", '"', "7", "#", "a,b", "nan"]


class MemoryModel:
    path = Path("model")
    read_slack, partitions = 0, 1
    manifest = SimpleNamespace(files=(), vocabulary="", counts_recipe={}, recipe={}, epochs=1, epochs_done=1)

    def __init__(self, names=ODD_WORDS, words=300, dim=7, text=None, history=()):
        self.names = [*names, *(f"w{k}" for k in range(len(names), words))]
        self.words, self.dim, self.text, self.history = len(self.names), dim, text, history
        self.bytes_per_row = 8 * dim + 8
        self.counts = 10**6 // np.arange(1, self.words + 1)
        state = np.random.default_rng(1).standard_normal((2, self.words, dim + 1), np.float32)
        self.word, self.context, self.biases = state[0, :, :dim], state[1, :, :dim], state[:, :, dim]

    @property
    def mean(self):
        return (self.word + self.context) / 2

    def vocabulary(self, start, stop):
        return SimpleNamespace(words=Words.of(self.names[start:stop]), counts=self.counts[start:stop])

    def phrases(self):
        return Words.of([])

    def untrained(self, ids, rows):
        return np.zeros(len(ids), bool)

    def dealt(self, start, stop):
        return [range(first, stop, self.partitions) for first in range(start, stop)[: self.partitions]]

    def dealt_rows(self, ids):
        start, stop = ids.start, min(ids.stop, self.words)
        return SimpleNamespace(
            word=self.word[start:stop],
            context=self.context[start:stop],
            word_bias=self.biases[0, start:stop],
            context_bias=self.biases[1, start:stop],
        )


class MemorySource(Source):
    path = Path("memory")

    def __init__(self, names, values, step=700, ngrams=None):
        self._names, self._values, self._step, self.ngrams = list(names), np.float32(values), step, ngrams
        self.rows, self.dim = self._values.shape

    def identity(self):
        return "memory"

    def batches(self, runtime):
        for some in (slice(k, k + self._step) for k in range(0, self.rows, self._step)):
            yield Batch(Words.of(self._names[some]), self._values[some].copy())


def write_store(path, names, values, dtype="float32", runtime=RUNTIME, **options):
    """Write a `.gvt` of any names and values."""
    source = MemorySource(names, values, **options)
    write_gvt(path, source.batches(runtime), source, dtype, {}, runtime)
    return path


def write_model(model, output, settings, runtime, biases=None):
    """Export a model that needs no borrowing, and return the number of rows."""
    transforms = centring(ModelSource.whole(model, settings), settings, runtime) + scaling(settings)
    return write_vectors(ModelSource(model, settings), transforms, output, settings, runtime, biases).rows


def read_all(path, runtime=RUNTIME):
    with open_source(path) as source:
        batches = list(source.batches(runtime))
    values = np.vstack([np.empty((0, source.dim), np.float32), *(batch.values for batch in batches)])
    return [word for batch in batches for word in batch.words], values
