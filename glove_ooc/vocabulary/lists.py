"""Vocabulary lists in text: a word a line, with or without its count.

`vocab` ends its list with the phrases that were joined and then not kept, each with a count of 0. A count
that takes the list as both --vocab and --phrase-list thus joins and drops the very same tokens.
"""

import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import xxhash

from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES, TextSettings
from glove_ooc.storage.inputs import plain_name, reading
from glove_ooc.vocabulary.lookup import find_repeat
from glove_ooc.vocabulary.vocabulary import StoredVocabulary, Vocabulary, fits, store_words
from glove_ooc.words import WordIndex, Words, normalize_word

LIST_NAME = "listed.h5"  # in a scratch folder
_BATCH = 1 << 11  # words, which are a few megabytes even at their longest
_LONGEST_LINE = 2 * MAX_TOKEN_BYTES
# Only ASCII blanks divide a line: Stanford's lists hold words with no-break spaces in them.
_LINE = re.compile(r"([^ \t]+)(?:[ \t]+([0-9]{1,18}))?")
_LOOKED_AT = 1000  # lines
_BINARY = (b"\x89HDF", np.lib.format.MAGIC_PREFIX, b"PAR1\x15")
_COUNTED_ROW = re.compile(r'(?![\d,.]+$).+[,;]"?\d+"?')  # but not a number such as 1,000
TOO_LONG = f"a word or phrase can have at most {MAX_TOKEN_BYTES:,} bytes"


def write_list(vocabulary: Vocabulary, write: Callable[[bytes], object]) -> None:
    for start in range(0, len(vocabulary), _BATCH):
        words = vocabulary.words.slice(start, start + _BATCH)
        counts = vocabulary.counts[start : start + _BATCH].tolist()
        write("".join(f"{word} {count}\n" for word, count in zip(words, counts, strict=True)).encode())


class WordList:
    """The words of a list in the file's order. With `text`, they are made to look as a corpus's tokens will.

    Making it checks every line. A list that fits the room is then held, and a longer one is read again later.
    Where phrases are `joining`, those with a count of 0 are left out.
    """

    def __init__(
        self, path: Path, runtime: Runtime, text: TextSettings | None = None, *, joining: bool = False
    ) -> None:
        refuse_table(path, "a word on each line, and then perhaps a space or tab and its count")
        self._path, self._text, self._words = path, text, 0
        self._entries = functools.partial(_entries, path, joining)
        self.tokens = text_bytes = 0
        held, digests = list[Vocabulary](), (xxhash.xxh3_64(), xxhash.xxh3_64())
        for part in self._read(runtime):
            digests[0].update(part.words.text.data)
            digests[1].update(part.counts.data)
            self._words, text_bytes = self._words + len(part), text_bytes + len(part.words.text)
            self.tokens += int(part.counts.sum())
            held.append(part)
            if not fits(self._words, text_bytes, runtime.room):
                held.clear()
        if not self._words:
            raise InputError(f"{path} holds no words")
        self.digest, self.counts_digest = (each.hexdigest() for each in digests)
        self._held = Vocabulary.join(held)
        first = WordIndex(self._held.words, runtime).find(self._held.words)
        for again in np.flatnonzero(first != np.arange(len(first)))[:1]:
            raise InputError(self._repeat(int(first[again]), int(again)))

    def __len__(self) -> int:
        return self._words

    @property
    def nbytes(self) -> int:
        return self._held.nbytes

    def first(self) -> str:
        _, word, _ = next(self._entries())
        return as_token(word, self._text) if self._text else word

    def store(self, folder: Path, runtime: Runtime) -> StoredVocabulary:
        """Move the list to a scratch folder, or find it there."""
        held, self._held = self._held, Vocabulary.join([])
        stored = store_words(folder / LIST_NAME, [held] if len(held) else self._read_again(runtime))
        if not len(held) and (repeat := find_repeat(stored, folder, runtime)):
            raise InputError(self._repeat(*repeat))
        return stored

    def _read(self, runtime: Runtime) -> Iterator[Vocabulary]:
        entries, text = self._entries(), self._text
        with runtime.report.progress(f"reading {self._path.name}", self._words or None, "words") as advance:
            while batch := list(itertools.islice(entries, _BATCH)):
                runtime.stop.check()
                words = Words.of(as_token(word, text) if text else word for _, word, _ in batch)
                yield Vocabulary(words, np.array([count for _, _, count in batch], np.int64))
                advance(len(batch))

    def _read_again(self, runtime: Runtime) -> Iterator[Vocabulary]:
        digest = xxhash.xxh3_64()
        for part in self._read(runtime):
            digest.update(part.words.text.data)
            yield part
        if digest.hexdigest() != self.digest:
            raise InputError(f"{self._path} has changed since the command started")

    def _repeat(self, first: int, second: int) -> str:
        """Return the message for two entries that are one word."""
        (earlier, one, _), (later, other, _) = (
            next(itertools.islice(self._entries(), k, None)) for k in (first, second)
        )
        message = f"{self._path}, line {later}: {other!r} repeats line {earlier}"
        if one == other:
            return message
        cause = "under --lowercase" if one.lower() == other.lower() else "once its Unicode is normalised"
        return (
            f"{message}, {one!r}, {cause}: make the list with the same options as the count,"
            " or keep one of them"
        )


def as_token(word: str, text: TextSettings) -> str:
    return normalize_word(word.replace("\ufeff", "").strip() or word, text)


def lines_of(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines of a list that are not blank, with their numbers."""
    with reading(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            if re.search(r"[\0\udc80-\udcff]", line):
                raise InputError(f"{path}, line {number}: this is not UTF-8 text; save the list as UTF-8")
            if len(line) == _LONGEST_LINE:
                raise InputError(f"{path}, line {number}: {TOO_LONG}")
            if line := line.strip(" \t\n"):
                yield number, line


def refuse_table(path: Path, expected: str) -> None:
    """Refuse a binary file, and a spreadsheet's CSV, whose rows would pass for entries that never occur."""
    with reading(path) as stream:
        if stream.read(8).startswith(_BINARY):
            raise InputError(
                f"{path} holds counts, vectors or a Parquet table: a list is text with {expected}"
            )
    lines = [line for _, line in itertools.islice(lines_of(path), _LOOKED_AT)]
    rows = lines[1:] or lines  # the first may be a header
    tabular = plain_name(path).lower().endswith(".csv") or all(map(_COUNTED_ROW.fullmatch, rows))
    signs = {
        "commas between its columns": tabular and all("," in line for line in lines),
        "semicolons between its columns": tabular and all(";" in line for line in lines),
        "quotes round its entries": all(re.match(r'".+"', line) for line in lines),
    }
    for sign, seen in signs.items():
        if seen and rows:
            raise InputError(f"{path} has {sign}, as in {rows[0][:60]!r}: a list has {expected}")


def _entries(path: Path, joining: bool) -> Iterator[tuple[int, str, int]]:
    """Yield each entry's line number, word and count."""
    for number, line in lines_of(path):
        match = _LINE.fullmatch(line)
        if len((match[1] if match else line).encode()) > MAX_TOKEN_BYTES:
            raise InputError(f"{path}, line {number}: {TOO_LONG}")
        if not match:
            raise InputError(
                f"{path}, line {number}: expected a word, or a word and its count, not {line[:60]!r}"
            )
        if not (joining and "_" in match[1] and match[2] == "0"):
            yield number, match[1], int(match[2] or 0)
