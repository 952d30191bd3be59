"""The kept words with their counts, and how they are stored inside other files."""

import codecs
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.arrays import ArrayFile, ArrayWriter
from glove_ooc.storage.checked_json import damaged
from glove_ooc.text.words import MISSING, NEWLINE, PART_WORDS, WordIndex, Words
from glove_ooc.units import MIB

STORED_ARRAYS = {"words": "u1", "word_offsets": "<i8", "word_counts": "<i8"}
NO_PHRASES = Words(np.empty(0, np.uint8), np.zeros(1, np.int64))
_PHRASES = "phrases"  # a further array of bytes, in files whose tokens were joined
_PART_BYTES = 4 * MIB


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
        file.require(self.dtypes)
        if file.length("word_offsets") != len(self) + 1:
            raise damaged(file.path, "its words and their counts differ in number")

    def __len__(self) -> int:
        return self.file.length("word_counts")

    @property
    def nbytes(self) -> int:
        """The memory that all of it would take."""
        return self.file.length("words") + 16 * len(self)

    def read(self, start: int = 0, stop: int | None = None) -> Vocabulary:
        stop = len(self) if stop is None else min(stop, len(self))
        offsets = self.file.read("word_offsets", start, stop + 1)
        first, last = int(offsets[0]), int(offsets[-1])
        if not 0 <= first <= last <= self.file.length("words"):
            raise damaged(self.file.path, "its words lie outside their text")
        offsets -= first
        words, counts = (
            Words(self.file.read("words", first, last), offsets),
            self.file.read("word_counts", start, stop),
        )
        if not _well_formed(words) or counts.min(initial=0) < 0:
            raise damaged(self.file.path, "its words are not lines of UTF-8 with their counts")
        return Vocabulary(words, counts)

    def parts(self) -> Iterator[Vocabulary]:
        """All the words in order, in parts that are small however long the words."""
        for first in range(0, len(self), PART_WORDS):
            offsets = self.file.read("word_offsets", first, first + PART_WORDS + 1)
            cuts = np.flatnonzero(np.diff(offsets[:-1] // _PART_BYTES)) + 1
            for start, stop in itertools.pairwise([0, *cuts.tolist(), len(offsets) - 1]):
                yield self.read(first + start, first + stop)

    def find(self, words: Words, runtime: Runtime) -> Array:
        """The id of each of a few words, or MISSING. It takes a pass over all."""
        ids, start = np.full(len(words), MISSING), 0
        for part in self.parts():
            places = WordIndex(part.words, runtime).find(words)
            ids = np.where(places == MISSING, ids, start + places)
            start += len(part)
        return ids

    def pick(self, ids: Array) -> Iterator[Words]:
        """The words that have these rising ids, some at a time."""
        start = 0
        for part in self.parts():
            first, last = ids.searchsorted([start, start + len(part)])
            yield part.words.take(ids[first:last] - start)
            start += len(part)

    @property
    def phrase_bytes(self) -> int:
        """The size of the phrases' text, which is 0 if there are none."""
        return self.file.length(_PHRASES) if _PHRASES in self.file else 0

    def phrases(self) -> Words:
        """The phrases that were joined in the corpus, each with spaces between its words."""
        phrases = Words.from_text(self.file.read(_PHRASES)) if self.phrase_bytes else NO_PHRASES
        if phrases.offsets[-1] != self.phrase_bytes or not _well_formed(phrases):
            raise damaged(self.file.path, "its phrases are not lines of UTF-8")
        return phrases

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


def _well_formed(words: Words) -> bool:
    """Whether the offsets are just the ends of the text's lines, as kernels assume, and the text is UTF-8."""
    decoder, found = codecs.getincrementaldecoder("utf-8")(), 1
    for start in range(0, len(words.text), MIB):
        text = words.text[start : start + MIB]
        ends = np.flatnonzero(text == NEWLINE) + (start + 1)
        if not np.array_equal(ends, words.offsets[found : found + len(ends)]):
            return False
        found += len(ends)
        try:
            decoder.decode(text.data)
        except UnicodeDecodeError:
            return False
    return found == len(words.offsets)
