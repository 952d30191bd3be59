"""Vocabulary lists in text: a word a line, with or without its count."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES
from glove_ooc.storage.direct import Output
from glove_ooc.storage.inputs import reading
from glove_ooc.text.words import WordIndex, Words
from glove_ooc.vocabulary.selection import room_needed
from glove_ooc.vocabulary.vocabulary import Vocabulary

_BATCH = 1 << 15
_LONGEST_LINE = 2 * MAX_TOKEN_BYTES
# Only ASCII blanks divide a line: Stanford's lists hold words with no-break spaces in them.
_LINE = re.compile(r"[ \t]*([^ \t\n\0\udc80-\udcff]+)(?:[ \t]+([0-9]{1,18}))?[ \t]*\n?")


def write_list(vocabulary: Vocabulary, file: BinaryIO | Output) -> None:
    for start in range(0, len(vocabulary), _BATCH):
        words = vocabulary.words.slice(start, start + _BATCH)
        counts = vocabulary.counts[start : start + _BATCH].tolist()
        file.write("".join(f"{word} {count}\n" for word, count in zip(words, counts, strict=True)).encode())


def read_list(path: Path, runtime: Runtime, clean: Callable[[str], str] = str) -> Vocabulary:
    """The words in the file's order. `clean` makes a word look as the corpus's tokens will."""
    parts, entries, needed = [], _entries(path), 0
    while batch := list(itertools.islice(entries, _BATCH)):
        words = Words.of(clean(word) for _, word, _ in batch)
        needed += room_needed(len(words), len(words.text))
        if needed <= runtime.room:
            parts.append(Vocabulary(words, np.array([count for _, _, count in batch], np.int64)))
    runtime.require(needed, f"the word list {path}")
    if not parts:
        raise InputError(f"{path} holds no words")
    vocabulary = Vocabulary.join(parts)
    first = WordIndex(vocabulary.words, runtime).find(vocabulary.words)
    if len(repeats := np.flatnonzero(first != np.arange(len(first)))):
        earlier, again = (
            next(itertools.islice(_entries(path), k, None))[0] for k in (first[repeats[0]], repeats[0])
        )
        raise InputError(f"{path}, line {again}: {vocabulary.words[repeats[0]]!r} repeats line {earlier}")
    return vocabulary


def _entries(path: Path) -> Iterator[tuple[int, str, int]]:
    """Line number, word and count."""
    with reading(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            if not line.strip(" \t\n"):
                continue
            if not (match := _LINE.fullmatch(line)) or len(match[1].encode()) > MAX_TOKEN_BYTES:
                raise InputError(f"{path}, line {number}: {_complaint(line)}")
            yield number, match[1], int(match[2] or 0)


def _complaint(line: str) -> str:
    if re.search(r"[\0\udc80-\udcff]", line):
        return "this is not UTF-8 text; save the list as UTF-8"
    if len(line.encode()) > MAX_TOKEN_BYTES:
        return f"a word can have at most {MAX_TOKEN_BYTES:,} bytes"
    return f"expected a word, or a word and its count, not {line.strip()[:60]!r}"
