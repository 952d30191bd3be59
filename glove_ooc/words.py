"""Lists of words without a Python object for each, and a hash table over them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.hashing import hash_bytes
from glove_ooc.native.instructions import atomic_replace, prefetch
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.runtime.execution import Runtime

NEWLINE = 10
MISSING = -1
PART_WORDS = 1 << 16


@dataclass(frozen=True)
class Words:
    """Word k is the UTF-8 in `text[offsets[k] : offsets[k + 1] - 1]`: a newline follows each word."""

    text: Array  # uint8
    offsets: Array  # int64, from 0 to len(text)

    @staticmethod
    def from_text(text: Array) -> "Words":
        offsets = np.zeros(_find_ends(text, np.zeros(1, np.int64)) + 1, np.int64)
        _find_ends(text, offsets)
        return Words(text, offsets)

    @staticmethod
    def from_bytes(lines: bytes) -> "Words":
        return Words.from_text(np.frombuffer(bytearray(lines), np.uint8))

    @staticmethod
    def of(words: Iterable[str]) -> "Words":
        return Words.from_bytes("".join(f"{word}\n" for word in words).encode(errors="surrogatepass"))

    @staticmethod
    def join(parts: Sequence["Words"]) -> "Words":
        return Words.from_text(np.concatenate([np.empty(0, np.uint8), *(part.text for part in parts)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return str(self.text[self.offsets[index] : self.offsets[index + 1] - 1].data, "utf-8")

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), PART_WORDS):
            yield from str(self.slice(start, start + PART_WORDS).text.data, "utf-8").split("\n")[:-1]

    @property
    def nbytes(self) -> int:
        return self.text.nbytes + self.offsets.nbytes

    def slice(self, start: int, stop: int) -> "Words":
        offsets = self.offsets[start : stop + 1]
        return Words(self.text[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, indices: Array) -> "Words":
        indices = np.ascontiguousarray(indices, np.int64)
        offsets = np.zeros(len(indices) + 1, np.int64)
        np.cumsum(self.offsets[1:][indices] - self.offsets[indices], out=offsets[1:])
        text = np.empty(offsets[-1], np.uint8)
        _gather(self.text, self.offsets, indices, text)
        return Words(text, offsets)

    def hashes(self) -> Array:
        hashes = np.empty(len(self), np.uint64)
        _hash_all(self.text, self.offsets, hashes)
        return hashes


class WordIndex:
    """Finds a word's place in a list; of equal words, the first. It takes 6 bytes a word beside the list."""

    def __init__(self, words: Words, runtime: Runtime) -> None:
        self.words = words
        self._table = np.full(len(words) * 3 // 2 + 1, MISSING, np.int32)

        def insert(first: int) -> None:
            _insert(self._table, words.text, words.offsets, first, min(first + PART_WORDS, len(words)))

        runtime.each(insert, range(0, len(words), PART_WORDS))

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self._table.nbytes

    def find(self, words: Words) -> Array:
        """The place of each of `words` as int32, or MISSING."""
        found = np.empty(len(words), np.int32)
        _find(self._table, self.words.text, self.words.offsets, words.text, words.offsets, found)
        return found


@inline
def same_word(text: Array, start: int, other: Array, other_start: int) -> bool:
    while text[start] == other[other_start]:
        if text[start] == NEWLINE:
            return True
        start += 1
        other_start += 1
    return False


@kernel
def _find_ends(text: Array, offsets: Array) -> int:
    """Count the words, and fill as many offsets as there is space for."""
    words = 0
    for at in range(len(text)):
        if text[at] == NEWLINE:
            words += 1
            if words < len(offsets):
                offsets[words] = at + 1
    return words


@kernel
def _gather(text: Array, offsets: Array, indices: Array, out: Array) -> None:
    filled = 0
    for k in range(len(indices)):
        prefetch(text, offsets[indices[min(k + 8, len(indices) - 1)]])
        for at in range(offsets[indices[k]], offsets[indices[k] + 1]):
            out[filled] = text[at]
            filled += 1


@kernel
def _hash_all(text: Array, offsets: Array, hashes: Array) -> None:
    for k in range(len(hashes)):
        hashes[k] = hash_bytes(text, offsets[k], offsets[k + 1])


@inline
def _probe(
    table: Array, known: Array, known_offsets: Array, text: Array, start: int, stop: int
) -> tuple[int, int]:
    """The slot that holds a word, or the empty one where it belongs; and what was seen there."""
    slot = signed(((hash_bytes(text, start, stop) >> np.uint64(32)) * np.uint64(len(table))) >> np.uint64(32))
    while True:
        held = table[slot]
        if held == MISSING or same_word(text, start, known, known_offsets[held]):
            return slot, held
        slot = slot + 1 if slot + 1 < len(table) else 0


@kernel
def _insert(table: Array, text: Array, offsets: Array, start: int, stop: int) -> None:
    """Insert some words. Other threads' words change where one lands in the table, but no answer."""
    for k in range(start, stop):
        while True:
            slot, held = _probe(table, text, offsets, text, offsets[k], offsets[k + 1])
            if MISSING < held < k or atomic_replace(table, slot, held, k):
                break


@kernel
def _find(
    table: Array, known: Array, known_offsets: Array, text: Array, offsets: Array, found: Array
) -> None:
    for k in range(len(found)):
        found[k] = _probe(table, known, known_offsets, text, offsets[k], offsets[k + 1])[1]
