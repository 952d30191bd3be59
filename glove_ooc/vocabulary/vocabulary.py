"""The kept words with their counts, and how they are stored inside other files."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.arrays import ArrayFile, ArrayWriter
from glove_ooc.text.words import PART_WORDS, Words

STORED_ARRAYS = {"words": "u1", "word_offsets": "<i8", "word_counts": "<i8"}
NO_PHRASES = Words(np.empty(0, np.uint8), np.zeros(1, np.int64))
_PHRASES = "phrases"  # a further array of bytes, in files whose tokens were joined


@dataclass(frozen=True)
class Vocabulary:
    """A word's id is its place here."""

    words: Words
    counts: Array  # int64; all 0 where they are not known
    phrases: Words = NO_PHRASES  # all that were joined in the corpus; a part of a vocabulary has none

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

    @property
    def dtypes(self) -> dict[str, str]:
        """The arrays that `store` writes."""
        return STORED_ARRAYS | ({_PHRASES: "u1"} if len(self.phrases) else {})

    def store(self, writer: ArrayWriter) -> None:
        writer.append(words=self.words.text)
        writer.append(word_offsets=self.words.offsets)
        writer.append(word_counts=self.counts)
        if len(self.phrases):
            writer.append(phrases=self.phrases.text)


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

    @property
    def phrase_bytes(self) -> int:
        """The size of the phrases' text, which is 0 if there are none."""
        return self.file.length(_PHRASES) if _PHRASES in self.file else 0

    def phrases(self) -> Words:
        """The phrases that were joined in the corpus, each with spaces between its words."""
        return Words.from_text(self.file.read(_PHRASES)) if self.phrase_bytes else NO_PHRASES

    def phrase_digest(self) -> str | None:
        return self.file.content_digest(_PHRASES) if self.phrase_bytes else None

    @property
    def dtypes(self) -> dict[str, str]:
        """The arrays that `store` writes."""
        return STORED_ARRAYS | ({_PHRASES: "u1"} if self.phrase_bytes else {})

    def store(self, writer: ArrayWriter) -> None:
        step = 1 << 20
        for name in self.dtypes:
            for start in range(0, self.file.length(name), step):
                writer.append(**{name: self.file.read(name, start, start + step)})
