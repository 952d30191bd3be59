"""The words whose neighbours are wanted: all those of a table, or those of a list."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.lazy import LazyArray
from glove_ooc.storage.spills import Spill
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.lookup import normalised, rows_of
from glove_ooc.vocabulary.lists import lines_of, refuse_table
from glove_ooc.words import MISSING, Words

_WITH_COUNT = re.compile(r"[ \t]+[0-9]+$")  # as `vocab` writes a word
_BATCH = 4096


@dataclass(frozen=True)
class Targets:
    """Words with their vectors and their rows in the table. One that is only spelled has the row MISSING."""

    words: Callable[[int, int], Words]  # those from one place to another
    rows: LazyArray
    vectors: LazyArray
    identity: str

    def __len__(self) -> int:
        return len(self.rows)


def all_targets(table: Table) -> Targets:
    vectors = LazyArray(table.vectors.shape, np.float32, lambda start, stop: table.take(slice(start, stop)))
    return Targets(table.words_between, LazyArray((len(table),), np.int64, np.arange), vectors, "all")


def listed_targets(
    table: Table, listed: Iterable[str], name: str, folder: Path | None, runtime: Runtime
) -> Targets:
    """The targets of a list, in its order. A long one waits on disk, in `folder`."""
    text, offsets, rows = (Spill(kind, folder) for kind in (np.uint8, np.int64, np.int64))
    digest = xxhash.xxh3_64()
    offsets.append(np.zeros(1))
    for some, their_rows in _usable(table, iter(listed), name, runtime):
        offsets.append(some.offsets[1:] + text.length)
        text.append(some.text)
        rows.append(their_rows)
        digest.update(some.text.data)

    def words(start: int, stop: int) -> Words:
        ends = offsets.read(start, stop + 1)
        return Words(text.read(int(ends[0]), int(ends[-1])), ends - ends[0])

    def vectors(start: int, stop: int) -> Array:
        wanted = rows.read(start, stop)
        values, absent = table.take(np.maximum(wanted, 0)), np.flatnonzero(wanted == MISSING)
        values[absent] = table.spelled(words(start, stop).take(absent))
        return values

    return Targets(
        words, rows.array(), LazyArray((rows.length, table.dim), np.float32, vectors), digest.hexdigest()
    )


def _usable(
    table: Table, listed: Iterator[str], name: str, runtime: Runtime
) -> Iterator[tuple[Words, Array]]:
    """A list's words with their rows, in batches. One that can get no vector is left out, with a warning."""
    read, skipped, examples = 0, 0, list[str]()
    with runtime.report.progress("finding words", None, "words") as advance:
        while batch := normalised(table, list(itertools.islice(listed, _BATCH))):
            runtime.stop.check()
            rows = rows_of(table, batch)
            absent = np.flatnonzero(rows == MISSING).tolist()
            for k in absent:
                batch[k] = _WITH_COUNT.sub("", batch[k])
            rows[absent] = rows_of(table, [batch[k] for k in absent])
            usable = (rows != MISSING) | [bool(table.subwords) and word.isprintable() for word in batch]
            unknown = list(itertools.compress(batch, ~usable))
            read, skipped, examples = read + len(batch), skipped + len(unknown), (examples + unknown)[:3]
            yield Words.of(itertools.compress(batch, usable)), rows[usable]
            advance(len(batch))
    shown = ", ".join(repr(word[:40]) for word in examples)
    if skipped == read:
        problem = f"has no word of {table.path}, only such as {shown}" if skipped else "holds no words"
        raise InputError(f"{name} {problem}: list a word on each line")
    if skipped:
        runtime.report.warn(
            f"leaving out {skipped:,} of the words of {name}, such as {shown}: they have no vector"
        )


def words_in(path: Path) -> Iterator[str]:
    """The words of a file that has one on each line."""
    refuse_table(path, "a word on each line")
    return (line for _, line in lines_of(path))
