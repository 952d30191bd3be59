"""A model held in memory, and other helpers for the tests of `glove_ooc.vectors`."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.units import MIB
from glove_ooc.vectors.open import open_source
from glove_ooc.words import Words

RUNTIME = Runtime(64 * MIB, 2, Reporter(quiet=False))
TINY = Runtime(MIB // 8, 3, Reporter(quiet=False))  # cuts even small inputs into many batches
ODD_WORDS = ["the", "서울", "👩‍👩‍👧", "naïve", "$x_1$", '"', "7", "#", "a,b", "nan"]


class MemoryModel:
    path = Path("model")
    read_slack, partitions = 0, 1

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


def read_all(path, runtime=RUNTIME):
    with open_source(path, runtime) as source:
        batches = list(source.batches())
    values = np.vstack([np.empty((0, source.dim), np.float32), *(batch.values for batch in batches)])
    return [word for batch in batches for word in batch.words], values
