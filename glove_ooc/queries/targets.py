"""The words whose neighbours are wanted: all those of a table, or those of a list."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.queries.finding import normalised, rows_of
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.arrays import digest
from glove_ooc.storage.inputs import reading
from glove_ooc.storage.lazy import AnyArray, LazyArray
from glove_ooc.text.words import MISSING, Words
from glove_ooc.units import KIB
from glove_ooc.vectors.table import Table

_WITH_COUNT = re.compile(r"[ \t]+[0-9]+$")  # as `vocab` writes a word
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_LONGEST_LINE = 16 * KIB
_BATCH = 4096


class Targets:
    """Words with their vectors and their rows in the table. One that is only spelled has the row MISSING."""

    def __init__(self, table: Table, listed: Words | None = None) -> None:
        self._table, self._listed = table, listed
        self.rows: AnyArray = LazyArray((len(table),), np.int64, np.arange)
        if listed is not None:
            self.rows = table.find(listed)
        self.vectors = LazyArray((len(self), table.dim), np.float32, self._vectors)
        self.nbytes = 0 if listed is None else listed.nbytes + 8 * len(listed)
        self.identity = "all" if listed is None else f"{digest(listed.text):016x}"

    def __len__(self) -> int:
        return len(self.rows)

    def words(self, start: int, stop: int) -> Words:
        if self._listed is None:
            return self._table.words_between(start, stop)
        return self._listed.slice(start, stop)

    def _vectors(self, start: int, stop: int) -> Array:
        if self._listed is None:
            return self._table.take(slice(start, stop))
        rows = self.rows[start:stop]
        vectors, absent = self._table.take(np.maximum(rows, 0)), np.flatnonzero(rows == MISSING)
        vectors[absent] = self._table.spelled(self._listed.take(start + absent))
        return vectors


def listed_targets(table: Table, words: Iterable[str], name: str, runtime: Runtime) -> Targets:
    """The targets of a list, in its order. A word that can get no vector is left out, with a warning."""
    parts, held, skipped, examples, remaining = [], 0, 0, list[str](), iter(words)
    while batch := normalised(table, list(itertools.islice(remaining, _BATCH))):
        for k in np.flatnonzero(rows_of(table, batch) == MISSING).tolist():
            batch[k] = _WITH_COUNT.sub("", batch[k])
        usable = (rows_of(table, batch) != MISSING) | [
            bool(table.subwords) and w.isprintable() for w in batch
        ]
        unknown = list(itertools.compress(batch, ~usable))
        skipped, examples = skipped + len(unknown), (examples + unknown)[:3]
        parts.append(Words.of(itertools.compress(batch, usable)))
        held += 2 * parts[-1].nbytes + 8 * len(batch)
        runtime.require(Share.LISTED_WORDS.room_for(held), f"holding the words of {name}")
    listed, shown = Words.join(parts), ", ".join(repr(word[:40]) for word in examples)
    if not len(listed):
        problem = f"has no word of {table.path}, only such as {shown}" if skipped else "holds no words"
        raise InputError(f"{name} {problem}: list a word on each line")
    if skipped:
        runtime.report.warn(
            f"leaving out {skipped:,} of the words of {name}, such as {shown}: they have no vector"
        )
    return Targets(table, listed)


def lines_of(path: Path) -> Iterator[str]:
    """The words of a file that has one on each line."""
    with reading(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            if _NOT_TEXT.search(line):
                raise InputError(f"{path}, line {number}: this is not UTF-8 text; save the list as UTF-8")
            if len(line) == _LONGEST_LINE:
                raise InputError(f"{path}, line {number}: this is too long for a word; list one on each line")
            if word := line.strip(" \t\n"):
                yield word
