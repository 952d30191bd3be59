"""The task of `recommend`, which writes a list for each history of a corpus."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from glove_ooc.corpus import CorpusSource, Cursor, tokenizer_versions
from glove_ooc.corpus.events.grouping import RUN_NAME as EVENT_RUN_NAME
from glove_ooc.corpus.events.grouping import EventLog
from glove_ooc.errors import InputError
from glove_ooc.exporting.tables import ResultFile
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.recommending import links
from glove_ooc.recommending.columns import with_own_columns
from glove_ooc.recommending.finished import FinishedLists, Row
from glove_ooc.recommending.history_file import HistoryFile, Named, Tally, write_histories
from glove_ooc.recommending.inputs import Inputs
from glove_ooc.recommending.lists import BLENDED, Lister
from glove_ooc.recommending.reading import read_histories, warn_of_unknown_items
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import clauses
from glove_ooc.search.lists import StoredLists
from glove_ooc.search.output import write_lists
from glove_ooc.search.tuned import TUNED_NAMES
from glove_ooc.settings import RankingSettings, RecommendOptions, flag
from glove_ooc.sort.runs import RunFolder, disk_to_sort
from glove_ooc.storage import files
from glove_ooc.units import show_size
from glove_ooc.vectors.open import open_source, vector_files
from glove_ooc.vectors.store import VectorStore

SHOWN = 5  # histories, where there is no output
_HISTORIES, _INCOMING = "histories.h5", "incoming.h5"
_LIST_NAMES = [StoredLists.names(), StoredLists.names(BLENDED), *TUNED_NAMES]
_NAMES = [_HISTORIES, _INCOMING, RunFolder.names(f"({EVENT_RUN_NAME}|{links.RUN_NAME})"), *_LIST_NAMES]
_ROW_BYTES = 48  # on disk: its keys in scratch, and its line


@dataclass(frozen=True)
class Recommended:
    """What `recommend` met in the histories."""

    histories: int = 0
    popular: int = 0  # those that got the most frequent items, since the vectors could tell nothing
    items: int = 0
    unknown_items: int = 0
    bad_lines: int = 0  # that errors="skip" left empty
    recall: float = 1.0  # of an approximate search, on a sample
    rows: tuple[Row, ...] = ()  # if there is no output


class Recommending:
    """Write the lists to the job's output. If it only `shows` some, they are returned instead."""

    def __init__(self, job: Job, vectors: Path, histories: CorpusSource, *, shows: bool) -> None:
        self._settings = job.settings(RankingSettings)
        self._job, self._shows, self._work = job, shows, job.work_folder()
        job.reads(*vector_files(vectors), self._settings.counts)
        job.writes(job.output)
        source = job.hold(open_source(vectors, job.choices.given.get("errors", "strict")))
        reading = with_own_columns(job.choices.given, source, histories, sessions=False)
        job.choices = replace(job.choices, given=reading)  # the columns may be what other options need
        options = job.settings(RecommendOptions)
        columns = {"group": str if reading.get("group_by") else np.int64, "item": str, "score": np.float32}
        self._file = ResultFile(job.output, columns, options.escape_formulas)
        runtime = job.runtime.less(self._file.nbytes)
        self._inputs = Inputs(source, histories, reading, self._settings, options.n, runtime, job.written)
        # The few histories that are shown must never be taken for all, nor displace the work on all.
        self._folder = self._work / ("showing" if shows else "recommending")

    def plan(self) -> Plan:
        inputs, corpus, counts = self._inputs, self._inputs.corpus, self._inputs.counts
        recipe = corpus.settings.recipe() | tokenizer_versions(corpus.settings) | self._settings.recipe()
        recipe |= {
            flag("n"): inputs.n,
            flag("preset"): inputs.weighting.preset,
            flag("counts"): counts and counts.identity(),
            "vectors": inputs.vectors.identity(),
            "corpus": corpus.identity() if corpus.rereadable else "a stream",
        }
        sorting = max(
            corpus.sorting_disk, disk_to_sort(counts.pairs, self._job.runtime.room) if counts else 0
        )
        line = (
            f"{inputs.n:,} items for each history, as for {inputs.weighting.preset}, by the vectors"
            f"{' and the counts' if counts else ''}; disk needed about"
            f" {show_size(1_000_000 * _ROW_BYTES * inputs.n)} a million histories"
            f"{f', and {show_size(sorting)} to sort' if sorting else ''}"
        )
        listed = corpus.input_files(self._rewind)
        self._scratch = Scratch(self._folder, _NAMES, recipe, listed, cheap=self._shows)
        return Plan([line], [{self._folder: sorting // 2 + inputs.copy_disk()}], self._scratch)

    def _rewind(self, sources: int) -> None:
        """Keep only the sorted events of the first files. Nothing else is stored before all are read."""
        self._scratch.remove([_HISTORIES, *_LIST_NAMES])
        EventLog(self._folder).rewind(sources)

    def run(self) -> Recommended:
        recommender, reading, runtime = self._inputs.recommender(self._work)
        file = self._histories(recommender.store, reading)
        warn_of_unknown_items(file.tally, recommender.store, runtime.report)
        return_freed_memory()
        lister = Lister(recommender, file, self._folder, runtime)
        lists, recall, self._remark = lister.search(self._settings)
        if self._inputs.counts:
            lists = lister.blend(lists, self._inputs.counts)
        return_freed_memory()
        finished, rows = FinishedLists(recommender, file, lists), list[Row]()
        if self._shows:
            rows = finished.rows()
        else:
            write_lists(self._file, recommender.store, finished, len(file), runtime.less(finished.nbytes))
        met = file.tally.items, file.tally.unknown_items, file.tally.bad_lines
        return Recommended(len(file), finished.popular, *met, recall, tuple(rows))

    def _histories(self, store: VectorStore, runtime: Runtime) -> HistoryFile:
        """Read the corpus into the scratch folder. Another stream than before loses the stored lists."""
        corpus, path, tally = self._inputs.corpus, self._folder / _HISTORIES, Tally()
        if corpus.rereadable and path.exists():
            return HistoryFile(path)
        with corpus.grouped(Cursor(), self._folder, runtime) as left:
            with closing(read_histories(corpus, store, self._folder, tally, left)) as batches:
                file = write_histories(
                    self._folder / _INCOMING, _first(batches) if self._shows else batches, tally
                )
            if not len(file):
                raise InputError("there are no histories: the input is empty")
            is_new = not path.exists() or HistoryFile(path).identity() != file.identity()
            if is_new:
                self._scratch.remove(_LIST_NAMES)
            files.move(self._folder / _INCOMING, path)
        runtime.stop.progressed = is_new
        return HistoryFile(path)

    def summary(self, result: Recommended) -> str:
        if self._shows:
            return f"showing the first {result.histories:,} histories: give -o to write the lists of all"
        return clauses(
            f"wrote the lists of {result.histories:,} histories to {self._job.destination}",
            result.popular and f"{result.popular:,} have no known item, and got the most frequent ones",
            f"{result.unknown_items:,} of {result.items:,} items are unknown",
            result.bad_lines and f"skipped {result.bad_lines:,} bad lines or records",
            self._remark,
        )


def _first(batches: Iterator[Named]) -> Iterator[Named]:
    left = SHOWN
    for histories, names in batches:
        yield Named(histories.slice(0, left), names.slice(0, left))
        if (left := left - len(histories)) <= 0:
            return
