"""The words whose neighbours are wanted: all those of a store, or those of a list."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.inputs import reading
from glove_ooc.storage.lazy import AnyArray, LazyArray
from glove_ooc.storage.spills import Spill
from glove_ooc.vectors.store import VectorStore, as_words
from glove_ooc.vocabulary.lists import lines_of, refuse_table
from glove_ooc.words import MISSING, Words, unescaped

_WITH_COUNT = re.compile(r"[ \t]+[0-9]+$")  # as `vocab` writes a word
_BATCH = 4096


@dataclass(frozen=True)
class Targets:
    """Words with their vectors and their rows in the store. One that is only spelled has the row MISSING."""

    words: Callable[[int, int], Words]  # those from one place to another
    rows: AnyArray
    vectors: LazyArray

    def __len__(self) -> int:
        return len(self.rows)


def all_targets(store: VectorStore) -> Targets:
    vectors = LazyArray(store.vectors.shape, np.float32, lambda start, stop: store.take(slice(start, stop)))
    return Targets(store.words_between, LazyArray((len(store),), np.int64, np.arange), vectors)


def listed_targets(
    store: VectorStore, listed: Iterable[str], name: str, folder: Path | None, runtime: Runtime
) -> Targets:
    """Return the targets of a list, in its order. A long one waits on disk, in `folder`."""
    text, offsets, rows = (Spill(kind, folder) for kind in (np.uint8, np.int64, np.int64))
    offsets.append(np.zeros(1))
    for some, their_rows in _usable(store, iter(listed), name, runtime):
        offsets.append(some.offsets[1:] + text.length)
        text.append(some.text)
        rows.append(their_rows)

    def words(start: int, stop: int) -> Words:
        ends = offsets.read(start, stop + 1)
        return Words(text.read(int(ends[0]), int(ends[-1])), ends - ends[0])

    def vectors(start: int, stop: int) -> Array:
        wanted = rows.read(start, stop)
        values, absent = store.take(np.maximum(wanted, 0)), np.flatnonzero(wanted == MISSING)
        values[absent] = store.spelled(words(start, stop).take(absent))
        return values

    return Targets(words, rows.array(), LazyArray((rows.length, store.dim), np.float32, vectors))


def _usable(
    store: VectorStore, listed: Iterator[str], name: str, runtime: Runtime
) -> Iterator[tuple[Words, Array]]:
    """Yield a list's words with their rows, in batches. One that can get no vector is left out."""
    read, skipped, examples = 0, 0, list[str]()
    with runtime.report.progress("finding words", None, "words") as advance:
        while lines := list(itertools.islice(listed, _BATCH)):
            runtime.stop.check()
            batch, rows = _words_and_rows(store, lines)
            usable = (rows != MISSING) | [bool(store.ngrams) and word.isprintable() for word in batch]
            unknown = list(itertools.compress(batch, ~usable))
            read, skipped, examples = read + len(batch), skipped + len(unknown), (examples + unknown)[:3]
            yield as_words(store.spellings(batch, rows)).take(np.flatnonzero(usable)), rows[usable]
            advance(len(batch))
    shown = ", ".join(repr(word[:40]) for word in examples)
    if skipped == read:
        problem = f"has no word of {store.path}, only such as {shown}" if skipped else "holds no words"
        raise InputError(f"{name} {problem}: list a word on each line")
    if skipped:
        runtime.report.warn(
            f"leaving out {skipped:,} of the words of {name}, such as {shown}: they have no vector"
        )


def _words_and_rows(store: VectorStore, lines: list[str]) -> tuple[list[str], Array]:
    """Look up each line as it stands, or else without its count and its escape.

    In a list with counts, `apollo 11` is `apollo`, though it would also find the phrase `apollo_11`.
    """
    rows = store.rows_of(lines)
    if MISSING not in rows:
        return lines, rows
    bare = [_WITH_COUNT.sub("", unescaped(line)) for line in lines]
    bare_rows, stands = store.rows_of(bare), rows != MISSING
    if all(map(_WITH_COUNT.search, lines)) and np.count_nonzero(bare_rows != MISSING) > stands.sum():
        stands &= bare_rows == MISSING
    return [lines[k] if own else bare[k] for k, own in enumerate(stands)], np.where(stands, rows, bare_rows)


def words_in(path: Path) -> Iterator[str]:
    """Yield the words of a file that has one on each line."""
    with reading(path) as stream:
        if stream.read(8).startswith(np.lib.format.MAGIC_PREFIX):
            raise InputError(
                f"{path} holds a matrix of vectors, and --of takes a list of words:"
                " for the nearest words to any vectors, call Vectors.neighbours from Python"
            )
    refuse_table(path, "a word on each line")
    return (line for _, line in lines_of(path))
