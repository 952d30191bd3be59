"""The ids of any number of words, in a vocabulary of any size.

A vocabulary that fits in memory gets a hash table. A larger one is joined with all the words that will be
asked for, beforehand and on disk. The words are numbered, the vocabulary's first, so that those numbers are
the ids. A sort by hash brings equal words together, and a sort by number brings the answers back in order:

    numbered     the 0   of 1   cat 2   |   cat 3   dog 4   the 5
    by hash      cat 2   cat 3   |   of 1   |   dog 4   |   the 0   the 5
    answers      3 is 2   |   4 is missing   |   5 is 0
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import Records, sort, unreduced
from glove_ooc.sort.runs import RunFolder, Sorted
from glove_ooc.storage import files
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format
from glove_ooc.vocabulary import dictionary
from glove_ooc.vocabulary.vocabulary import StoredVocabulary, Vocabulary
from glove_ooc.words import MISSING, WordIndex, Words

LOOKUP_NAMES = (r"ids-\w+\.h5", RunFolder.names(r"asked-\w+"), RunFolder.names(r"answers-\w+"))
_IDS = Format("word ids", 1)
_ALL_HASHES = 2**64

# Takes some of the words that were announced, and how many came before them. Gives int32 ids, or MISSING.
Find = Callable[[Words, int], Array]


@dataclass(frozen=True)
class Lookup:
    """`name` tells the files of one lookup from another's, in a scratch folder."""

    vocabulary: StoredVocabulary
    folder: Path
    name: str

    @property
    def _path(self) -> Path:
        return self.folder / f"ids-{self.name}.h5"

    @property
    def on_disk(self) -> bool:
        return self._path.exists()

    @property
    def nbytes(self) -> int:
        """The memory that it takes once it is opened."""
        return 0 if self.on_disk else self.vocabulary.nbytes + 6 * len(self.vocabulary)

    def announce(self, asked: Callable[[Runtime], Iterable[Words]], runtime: Runtime) -> None:
        """Say which words will be asked for. They are only read if the vocabulary does not fit."""
        by_hash, answers = (RunFolder(self.folder, f"{kind}-{self.name}") for kind in ("asked", "answers"))
        if self.nbytes > Share.WORD_INDEX.of(runtime.room):
            half, done = runtime.within(Share.CHAINED_SORT), answers.reached()
            batches = self._answers(asked, by_hash, done, half) if done < _ALL_HASHES else ()
            with write_arrays(self._path, _IDS, {"ids": "<i4"}) as writer:
                for records in answers.collect(batches, unreduced, half, "ordering ids"):
                    writer.append(ids=records.values.astype(np.int32) + np.int32(MISSING))
            runtime.stop.progressed = True
        by_hash.clear()
        answers.clear()

    def _answers(
        self, asked: Callable[[Runtime], Iterable[Words]], runs: RunFolder, done: int, runtime: Runtime
    ) -> Iterator[Sorted]:
        """Yield each asked word's number, with its id less MISSING, for the hashes from `done` on."""
        known = len(self.vocabulary)

        def answer(records: Records) -> Sorted:
            own, first = dictionary.twins(records)
            own, first = own[own >= known], first[own >= known]
            ids = np.where(first < known, first, MISSING) - MISSING
            return int(records.keys[-1]) + 1, sort(Records(own.view(np.uint64), ids.view(np.uint64)))

        # The second sort has nothing to hold yet while the words are read, so they may take its room.
        lists = itertools.chain((part.words for part in self.vocabulary.parts()), asked(runtime))
        by_hash = (
            records.between(done, None) for records in _by_hash(lists, runs, runtime, "matching words")
        )
        working = runtime.within(Share.NEW_BATCHES)
        yield from working.map(answer, (r for r in by_hash if r.size), 2 * Share.KEY_RANGE.of(runtime.room))
        yield _ALL_HASHES, Records.empty(0)

    def opened(self, runtime: Runtime) -> Find:
        if self.on_disk:
            file = ArrayFile(self._path, _IDS)
            return lambda words, before: file.read("ids", before, before + len(words))
        index = WordIndex(self.vocabulary.read().words, runtime)
        return lambda words, _: index.find(words)

    def clear(self) -> None:
        files.remove(self._path)


def find_repeat(vocabulary: StoredVocabulary, folder: Path, runtime: Runtime) -> tuple[int, int] | None:
    """Find the places of two equal words, if there are any."""
    lists, runs = (part.words for part in vocabulary.parts()), RunFolder(folder, "asked-repeats")
    for records in _by_hash(lists, runs, runtime.within(Share.CHAINED_SORT), "checking the list"):
        own, first = dictionary.twins(records)
        for k in np.flatnonzero(own != first)[:1]:
            return int(min(own[k], first[k])), int(max(own[k], first[k]))
    return None


def _by_hash(lists: Iterable[Words], runs: RunFolder, runtime: Runtime, label: str) -> Iterator[Records]:
    def numbered() -> Iterator[Vocabulary]:
        start = 0
        for words in lists:
            yield Vocabulary(words, np.arange(start, start + len(words)))
            start += len(words)

    return dictionary.sort_words(numbered(), runs, runtime, label)
