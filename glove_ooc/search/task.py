"""The task of `neighbours`, which writes the nearest words of many words."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from glove_ooc.jobs.job import Job, Plan
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.model.reader import model_files
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.progress import clauses
from glove_ooc.search.all_words import SAMPLE, SCRATCH_NAMES, NeighbourLists, Tuning
from glove_ooc.search.exact import ExactSearch, job_bytes
from glove_ooc.search.faiss import FAISS_BYTES, approximate_disk, approximate_room, faiss
from glove_ooc.search.output import NeighbourFile
from glove_ooc.search.targets import all_targets, listed_targets, words_in
from glove_ooc.settings import NeighbourOptions, NeighbourSettings
from glove_ooc.units import show_size
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.open import copied_table, copy_bytes, is_model, open_source
from glove_ooc.vectors.source import likely_rows

_PAIR_BYTES = 48  # on disk: its key in scratch, and its line


class Searching:
    def __init__(self, job: Job, path: Path) -> None:
        self._job, self._options, self._settings = (
            job,
            job.settings(NeighbourOptions),
            job.settings(NeighbourSettings),
        )
        self._file, self._work = NeighbourFile(job.output, self._options.escape_formulas), job.work_folder()
        self._list_file = Path(self._options.of) if isinstance(self._options.of, str | os.PathLike) else None
        job.reads(path, self._list_file, *(model_files(path) if is_model(path) else []))
        job.writes(job.output)
        self._opened = job.hold(contextlib.ExitStack())
        opening = open_source(path, job.runtime.less(self._file.nbytes), errors=self._options.errors)
        self._source = source = self._opened.enter_context(opening)
        self._n, libraries = min(self._settings.n, likely_rows(source)), self._file.nbytes
        self._least = 2 * job_bytes(source.dim, 1, self._n)
        if self._settings.approximate:
            faiss()
            libraries += FAISS_BYTES
            self._least = max(self._least, approximate_room(source.dim, self._n))
        job.runtime.require(libraries + self._least, f"finding {self._n:,} neighbours for each word")
        self._runtime = job.runtime.less(libraries)

    def _listed(self) -> Iterable[str] | None:
        return words_in(self._list_file) if self._list_file else cast(list[str] | None, self._options.of)

    def plan(self) -> Plan:
        source, settings, rows = self._source, self._settings, likely_rows(self._source)
        targets = rows if (listed := self._listed()) is None else sum(1 for _ in listed)
        disk = _PAIR_BYTES * targets * self._n + settings.approximate * approximate_disk(rows, source.dim)
        if not isinstance(source, Table):
            disk += copy_bytes(source)
        line = (
            f"{self._n:,} neighbours by {settings.metric} for {targets:,} words among"
            f" {'' if source.rows else 'about '}{rows:,}; disk needed about {show_size(disk)}"
        )
        self._folder = self._work / "neighbours"
        if self._job.dry_run and not isinstance(source, Table):
            return Plan([line], [{self._folder: disk}])
        return Plan([line], [{self._folder: disk}], Scratch(self._folder, SCRATCH_NAMES, self._prepare()))

    def _prepare(self) -> dict[str, Any]:
        """Open the vectors as a table file and find the targets in it. Returns the recipe."""
        room = Share.TABLE.of(self._runtime.room - self._least)
        if isinstance(self._source, Table):
            self._table = Table.open(self._source.path, room)
        else:
            self._table = copied_table(self._source, self._work, room, self._runtime)
        self._opened.close()
        del self._source
        self._targets = all_targets(self._table)
        if (listed := self._listed()) is not None:
            name, folder = str(self._list_file or "--of"), self._work if self._work.is_dir() else None
            self._targets = listed_targets(self._table, listed, name, folder, self._runtime)
        inputs = {"vectors": self._table.header["digest"], "words for --of": self._targets.identity}
        return self._settings.recipe() | inputs

    def run(self) -> Tuning:
        search = ExactSearch(self._table, self._runtime)
        lists = NeighbourLists(search, self._targets, self._settings, self._folder)
        tuning, self._n = lists.complete(), lists.n
        return_freed_memory()
        self._file.write(self._table, self._targets, lists, search.runtime)
        return tuning

    def summary(self, result: Tuning) -> str:
        recall = "recall 100%: the search was exact, since an index would not have been faster"
        if result.effort is not None:
            recall = f"recall {result.recall:.1%} of the true {self._n:,}, on a sample of {SAMPLE:,} words"
        return clauses(
            f"wrote the neighbours of {len(self._targets):,} words to {self._file.path or 'standard output'}",
            self._settings.approximate and recall,
        )
