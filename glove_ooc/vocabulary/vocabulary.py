"""The kept words with their counts, and how they are stored inside other files."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.arrays import ArrayFile, ArrayWriter
from glove_ooc.text.words import PART_WORDS, Words

STORED_ARRAYS = {"words": "u1", "word_offsets": "<i8", "word_counts": "<i8"}


@dataclass(frozen=True)
class Vocabulary:
    """A word's id is its place here."""

    words: Words
    counts: Array  # int64; all 0 where they are not known

    def __len__(self) -> int:
        return len(self.words)

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self.counts.nbytes

    def take(self, indices: Array) -> "Vocabulary":
        return Vocabulary(self.words.take(indices), self.counts[indices])

    @staticmethod
    def join(parts: "list[Vocabulary]") -> "Vocabulary":
        counts = np.concatenate([np.empty(0, np.int64), *(part.counts for part in parts)])
        return Vocabulary(Words.join([part.words for part in parts]), counts)

    def store(self, writer: ArrayWriter) -> None:
        writer.append(words=self.words.text)
        writer.append(word_offsets=self.words.offsets)
        writer.append(word_counts=self.counts)


class StoredVocabulary:
    """A vocabulary that stays in its file until a range of it is read."""

    def __init__(self, file: ArrayFile) -> None:
        self.file = file

    def __len__(self) -> int:
        return self.file.length("word_counts")

    @property
    def nbytes(self) -> int:
        """The memory that all of it would take."""
        return self.file.length("words") + 16 * len(self)

    def read(self, start: int = 0, stop: int | None = None) -> Vocabulary:
        stop = len(self) if stop is None else min(stop, len(self))
        offsets = self.file.read("word_offsets", start, stop + 1)
        text = self.file.read("words", int(offsets[0]), int(offsets[-1]))
        offsets -= int(offsets[0])
        return Vocabulary(Words(text, offsets), self.file.read("word_counts", start, stop))

    def parts(self) -> Iterator[Vocabulary]:
        return (self.read(start, start + PART_WORDS) for start in range(0, len(self), PART_WORDS))

    def store(self, writer: ArrayWriter) -> None:
        step = 1 << 20
        for name in STORED_ARRAYS:
            for start in range(0, self.file.length(name), step):
                writer.append(**{name: self.file.read(name, start, start + step)})
