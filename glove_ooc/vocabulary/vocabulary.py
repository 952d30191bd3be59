"""The kept words with their counts, and how they are stored inside other files."""

import codecs
import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.arrays import ArrayFile, ArrayWriter, write_arrays
from glove_ooc.storage.checked_json import Format, damaged
from glove_ooc.units import MIB
from glove_ooc.words import MISSING, NEWLINE, PART_WORDS, WordIndex, Words

STORED_ARRAYS = {"words": "u1", "word_offsets": "<i8", "word_counts": "<i8"}
NO_PHRASES = Words(np.empty(0, np.uint8), np.zeros(1, np.int64))
_PHRASES = "phrases"  # a further array of bytes, in files whose tokens were joined
PART_BYTES = 4 * MIB
_PEAK_BYTES_PER_WORD = 56  # beside two copies of its letters
_SCRATCH = Format("word list", 1)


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

    def split(self, size: int) -> Iterator["Vocabulary"]:
        """Yield the words in order, in parts of about `size` bytes."""
        for start, stop in _cut(self.words.offsets + 16 * np.arange(len(self) + 1), size):
            yield Vocabulary(self.words.slice(start, stop), self.counts[start:stop])


def fits(words: int, text_bytes: int, room: int) -> bool:
    """Tell whether so many words can be ranked or indexed in memory, with a third of the room to spare."""
    return 3 * (_PEAK_BYTES_PER_WORD * words + 2 * text_bytes) <= 2 * room


def _cut(offsets: Array, size: int) -> Iterator[tuple[int, int]]:
    """Return ranges of the items that lie between `offsets`, each of about `size`. None is empty."""
    starts = np.flatnonzero(np.diff(offsets[:-1] // max(size, 1), prepend=-1))
    return itertools.pairwise([*starts.tolist(), len(offsets) - 1])


@contextlib.contextmanager
def writing_words(
    path: Path, parts: Iterable[Vocabulary], phrases: Words = NO_PHRASES, **dtypes: DTypeLike
) -> Iterator[ArrayWriter]:
    """Write a vocabulary to a scratch file, to which the caller adds a header and the arrays of `dtypes`."""
    with write_arrays(path, _SCRATCH, STORED_ARRAYS | {_PHRASES: "u1"} | dtypes) as writer:
        writer.append(word_offsets=np.zeros(1, np.int64))
        for part in parts:
            writer.append(word_offsets=writer.length("words") + part.words.offsets[1:])
            writer.append(words=part.words.text)
            writer.append(word_counts=part.counts)
        writer.append(phrases=phrases.text)
        yield writer


def store_words(path: Path, parts: Iterable[Vocabulary], phrases: Words = NO_PHRASES) -> "StoredVocabulary":
    """Store a vocabulary in a scratch file. If the file is there already, `parts` is not read."""
    if not path.exists():
        with writing_words(path, parts, phrases):
            pass
    return StoredVocabulary.at(path)


class StoredVocabulary:
    """A vocabulary that stays in its file until a range of it is read."""

    def __init__(self, file: ArrayFile) -> None:
        self.file = file
        file.require(self.dtypes)
        if file.length("word_offsets") != len(self) + 1:
            raise damaged(file.path, "its words and their counts differ in number")

    @staticmethod
    def at(path: Path) -> "StoredVocabulary":
        """Open the vocabulary that `writing_words` left in a scratch file."""
        return StoredVocabulary(ArrayFile(path, _SCRATCH))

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
        words = Words(self.file.read("words", first, last), offsets)
        counts = self.file.read("word_counts", start, stop)
        if not _well_formed(words) or counts.min(initial=0) < 0:
            raise damaged(self.file.path, "its words are not lines of UTF-8 with their counts")
        return Vocabulary(words, counts)

    def parts(self) -> Iterator[Vocabulary]:
        """Yield all the words in order, in parts that are small however long the words."""
        return (part for _, part in self.placed_parts())

    def placed_parts(self) -> Iterator[tuple[int, Vocabulary]]:
        """Yield each of the `parts`, after the id of its first word."""
        for first in range(0, len(self), PART_WORDS):
            offsets = self.file.read("word_offsets", first, first + PART_WORDS + 1)
            for start, stop in _cut(offsets, PART_BYTES):
                yield first + start, self.read(first + start, first + stop)

    def find(self, words: Words, runtime: Runtime) -> Array:
        """Find the id of each of `words`, or MISSING. It takes a pass over the vocabulary."""
        index, ids = WordIndex(words, runtime), np.full(len(words), MISSING)
        for start, part in self.placed_parts():
            runtime.stop.check()
            places = index.find(part.words)
            found = np.flatnonzero(places != MISSING)
            ids[places[found]] = start + found
        return ids[index.find(words)]

    def pick(self, ids: Array) -> Iterator[Words]:
        """Yield the words that have these rising ids, some at a time."""
        for start, part in self.placed_parts():
            first, last = ids.searchsorted([start, start + len(part)])
            yield part.words.take(ids[first:last] - start)

    @property
    def phrase_bytes(self) -> int:
        """The size of the phrases' text, which is 0 if there are none."""
        return self.file.length(_PHRASES) if _PHRASES in self.file else 0

    def phrases(self) -> Words:
        """Return the phrases that were joined in the corpus, each with spaces between its words."""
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
    """Check that the offsets are just the ends of the text's lines, as kernels assume, and it is UTF-8."""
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
