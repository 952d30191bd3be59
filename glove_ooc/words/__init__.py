"""Lists of words without a Python object for each, and a hash table over them."""

import functools
import importlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings

NEWLINE = 10
MISSING = -1
PART_WORDS = 1 << 16
# The start of a line that a spreadsheet would compute, or of one that reads as the escape of such a line.
FORMULA = re.compile(rb"^(?='*[=+@-].)", re.MULTILINE)


@functools.cache
def _kernels() -> ModuleType:
    """Load the kernels at their first use, since a question to a vector store needs none."""
    return importlib.import_module("glove_ooc.words.kernels")


def normalize_word(word: str, settings: TextSettings) -> str:
    """Lower-case and normalise a word, just as tokens are."""
    if settings.lowercase:
        word = word.lower().replace("i\u0307", "i")  # `lower` gives the i of İ a second dot
    return unicodedata.normalize("NFC", word) if settings.unicode == "nfc" else word


def underscored(name: str) -> str:
    """Make one token of a name, such as an item's, by joining its parts with `_`."""
    return "_".join(name.replace("\ufeff", "").split())


def unescaped(cell: str) -> str:
    """Remove the apostrophe that keeps a word of our TSV from being a formula, if the cell has one."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell.encode(errors="replace")) else cell


@dataclass(frozen=True)
class Words:
    """Word k is the UTF-8 in `text[offsets[k] : offsets[k + 1] - 1]`: a newline follows each word."""

    text: Array  # uint8
    offsets: Array  # int64, from 0 to len(text)

    @staticmethod
    def from_text(text: Array) -> "Words":
        offsets = np.zeros(_kernels().find_ends(text, np.zeros(1, np.int64)) + 1, np.int64)
        _kernels().find_ends(text, offsets)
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

    def encoded(self) -> list[bytes]:
        return self.text.tobytes().split(b"\n")[:-1]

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
        _kernels().gather(self.text, self.offsets, indices, text)
        return Words(text, offsets)

    def hashes(self) -> Array:
        hashes = np.empty(len(self), np.uint64)
        _kernels().hash_all(self.text, self.offsets, hashes)
        return hashes


class WordIndex:
    """Finds a word's place in a list; of equal words, the first. It takes 6 bytes a word beside the list."""

    def __init__(self, words: Words, runtime: Runtime) -> None:
        self.words = words
        self._table = np.full(len(words) * 3 // 2 + 1, MISSING, np.int32)

        def insert(first: int) -> None:
            _kernels().insert(
                self._table, words.text, words.offsets, first, min(first + PART_WORDS, len(words))
            )

        runtime.each(insert, range(0, len(words), PART_WORDS))

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self._table.nbytes

    def find(self, words: Words) -> Array:
        """Return the place of each of `words` as int32, or MISSING."""
        found = np.empty(len(words), np.int32)
        _kernels().find(self._table, self.words.text, self.words.offsets, words.text, words.offsets, found)
        return found

    def find_many(self, words: Words, runtime: Runtime) -> Array:
        """Do as `find` does, on threads."""
        found = np.empty(len(words), np.int32)

        def find_part(first: int) -> None:
            found[first : first + PART_WORDS] = self.find(words.slice(first, first + PART_WORDS))

        runtime.each(find_part, range(0, len(words), PART_WORDS))
        return found
