"""The task of `neighbours`, which writes the nearest words of many words."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, cast

import xxhash

from glove_ooc.exporting.tables import ResultFile
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.progress import clauses
from glove_ooc.search.all_words import COLUMNS, find_lists, named_lists
from glove_ooc.search.faiss import approximate_disk
from glove_ooc.search.lists import StoredLists
from glove_ooc.search.output import write_lists
from glove_ooc.search.targets import Targets, all_targets, listed_targets, words_in
from glove_ooc.search.tuned import TUNED_NAMES, TunedSearch, search_room
from glove_ooc.settings import NeighbourOptions, NeighbourSettings
from glove_ooc.units import show_size
from glove_ooc.vectors.indexing import copy_bytes, indexed
from glove_ooc.vectors.open import open_source, vector_files
from glove_ooc.vectors.store import VectorStore

_PAIR_BYTES = 48  # on disk: its key in scratch, and its line


class Searched(NamedTuple):
    words: int
    alone: int  # the words that have no neighbours
    recall: float
    remark: str  # on the recall


class Searching:
    """Find the neighbours of all words, or of those in a list, storing the lists so that it can resume."""

    def __init__(self, job: Job, path: Path) -> None:
        self._job, self._work = job, job.work_folder()
        self._options, self._settings = job.settings(NeighbourOptions), job.settings(NeighbourSettings)
        self._file = ResultFile(job.output, COLUMNS, self._options.escape_formulas)
        self._list_file = Path(self._options.of) if isinstance(self._options.of, str | os.PathLike) else None
        job.reads(*vector_files(path), self._list_file)
        job.writes(job.output)
        self._opened = job.hold(contextlib.ExitStack())
        self._source = source = self._opened.enter_context(open_source(path, self._options.errors))
        self._n = min(self._settings.n, source.likely_rows())
        library, self._least = search_room(source.dim, self._n, self._settings)
        libraries = library + self._file.nbytes
        job.runtime.require(libraries + self._least, f"finding {self._n:,} neighbours for each word")
        self._runtime, self._folder = job.runtime.less(libraries), self._work / "neighbours"

    def _listed(self) -> Iterable[str] | None:
        return words_in(self._list_file) if self._list_file else cast(list[str] | None, self._options.of)

    def _targets(self, store: VectorStore) -> Targets:
        if (listed := self._listed()) is None:
            return all_targets(store)
        name, folder = str(self._list_file or "--of"), self._work if self._work.is_dir() else None
        return listed_targets(store, listed, name, folder, self._runtime)

    def plan(self) -> Plan:
        source, settings, rows = self._source, self._settings, self._source.likely_rows()
        targets, identity = (rows, "all") if (listed := self._listed()) is None else _summed_up(listed)
        if self._job.dry_run and isinstance(source, VectorStore):
            self._targets(source)  # refuses a list without a known word
        disk = _PAIR_BYTES * targets * self._n + settings.approximate * approximate_disk(rows, source.dim)
        disk += copy_bytes(source, self._runtime.less(self._least))
        line = (
            f"{self._n:,} neighbours by {settings.metric} for {targets:,} words among"
            f" {'' if source.rows else 'about '}{rows:,}; disk needed about {show_size(disk)}"
        )
        recipe = settings.recipe() | {"vectors": source.identity(), "words for --of": identity}
        return Plan(
            [line], [{self._folder: disk}], Scratch(self._folder, [StoredLists.names(), *TUNED_NAMES], recipe)
        )

    def run(self) -> Searched:
        store = indexed(self._source, self._runtime, self._work, beside=self._least)
        self._opened.close()  # a model's files may be those of a checkpoint that is soon replaced
        targets, runtime = self._targets(store), self._runtime.less(store.nbytes)
        search = TunedSearch(store, self._settings, runtime)
        lists = find_lists(search, targets, len(store), self._folder, runtime)
        recall, remark = search.tuning.recall, search.remark()
        del search
        return_freed_memory()
        alone = write_lists(self._file, store, named_lists(targets, lists), len(targets), runtime)
        return Searched(len(targets), alone, recall, remark)

    def summary(self, result: Searched) -> str:
        return clauses(
            f"wrote the neighbours of {result.words:,} words to {self._job.destination}",
            result.alone and f"{result.alone:,} have none, as a vector of zeros has no direction",
            result.remark,
        )


def _summed_up(words: Iterable[str]) -> tuple[int, str]:
    """Return the length of a list, and its digest."""
    digest, length = xxhash.xxh3_64(), 0
    for word in words:
        digest.update(f"{word}\n".encode(errors="surrogatepass"))
        length += 1
    return length, digest.hexdigest()
