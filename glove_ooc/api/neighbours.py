"""`neighbours`, which writes the nearest words of many words."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glove_ooc.api.call import Call, output_path
from glove_ooc.api.public import takes
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.model.reader import model_files
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.search.all_words import SAMPLE, SCRATCH_NAMES, NeighbourLists, Tuning
from glove_ooc.search.exact import ExactSearch, job_bytes
from glove_ooc.search.faiss import FAISS_BYTES, approximate_disk, approximate_room, faiss
from glove_ooc.search.output import NeighbourFile
from glove_ooc.search.targets import Targets, all_targets, listed_targets, words_in
from glove_ooc.settings import NeighbourOptions, NeighbourSettings, PathName
from glove_ooc.storage import files
from glove_ooc.units import show_size
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.open import copied_table, copy_bytes, is_model, open_source
from glove_ooc.vectors.source import Source, likely_rows

_PAIR_BYTES = 48  # on disk: its key in scratch, and its line


@takes(NeighbourOptions)
def neighbours(vectors: PathName, output: PathName, **options: Any) -> float:
    """Write the nearest words of every word, or of those in `of`, as TSV or Parquet.

    The same call carries on after an interruption. Returns the recall on a sample, which is 1 if exact.
    """
    call, path = Call(options, NeighbourOptions), Path(vectors)
    file = NeighbourFile(output_path(output), call.options.get("escape_formulas", False))
    outputs, work = [file.path] if file.path else [], call.work_folder(file.path)
    listed, errors = _list_file(call), call.options.get("errors", "strict")
    call.check_outputs(outputs, [path, listed, *(model_files(path) if is_model(path) else [])], devices=True)
    if work.exists():
        files.check_writable(work, folder=True)
    with call.reading() as runtime, contextlib.ExitStack() as stack:
        source = stack.enter_context(open_source(path, runtime.less(file.nbytes), errors=errors))
        job = _Job(call, source, file, work)
        if call.dry_run:
            if isinstance(source, Table):
                job.check(job.table(source))
            return 1.0
        with call.running(outputs, [work]):
            table = job.table(source)
            stack.close()
            return job.run(table).recall


def _list_file(call: Call) -> Path | None:
    return None if isinstance(call.options.get("of"), list) else call.path("of")


def _listed(call: Call) -> Iterable[str] | None:
    return words_in(path) if (path := _list_file(call)) else call.options.get("of")


class _Job:
    """A search that is ready to start. Making it refuses what would not fit, and says the plan."""

    def __init__(self, call: Call, source: Source, file: NeighbourFile, work: Path) -> None:
        self._call, self._file, self._work = call, file, work
        self._settings = settings = call.choices.settings(NeighbourSettings)
        self._scratch = Scratch(work / "neighbours", SCRATCH_NAMES)
        rows = likely_rows(source)
        n, libraries = min(settings.n, rows), file.nbytes
        self._least = 2 * job_bytes(source.dim, 1, n)
        if settings.approximate:
            faiss()
            libraries += FAISS_BYTES
            self._least = max(self._least, approximate_room(source.dim, n))
        call.runtime.require(libraries + self._least, f"finding {n:,} neighbours for each word")
        self._runtime = call.runtime.less(libraries)

        targets = rows if (listed := _listed(call)) is None else sum(1 for _ in listed)
        disk = _PAIR_BYTES * targets * n + settings.approximate * approximate_disk(rows, source.dim)
        if not isinstance(source, Table):
            disk += copy_bytes(source)
        if not self._scratch.folder.exists():  # otherwise much of it is spent already
            files.require_disk({work: disk})
        self._runtime.report.say(
            f"plan: {n:,} neighbours by {settings.metric} for {targets:,} words among"
            f" {'' if source.rows else 'about '}{rows:,}; disk needed about {show_size(disk)}"
        )

    def table(self, source: Source) -> Table:
        """The vectors as a table file. Others are copied to one in each run, which is little work."""
        room = Share.TABLE.of(self._runtime.room - self._least)
        if isinstance(source, Table):
            return Table.open(source.path, room)
        return copied_table(source, self._work, room, self._runtime)

    def _planned(self, table: Table) -> tuple[Targets, dict[str, Any]]:
        targets = all_targets(table)
        if (listed := _listed(self._call)) is not None:
            name, folder = str(_list_file(self._call) or "--of"), self._work if self._work.is_dir() else None
            targets = listed_targets(table, listed, name, folder, self._runtime)
        inputs = {"vectors": table.header["digest"], "words for --of": targets.identity}
        return targets, self._settings.recipe() | inputs

    def check(self, table: Table) -> None:
        """Refuse a list without a known word, and unfinished work on something else."""
        _, recipe = self._planned(table)
        self._scratch.refuse_other_work(recipe, self._call.overwrite)

    def run(self, table: Table) -> Tuning:
        (targets, recipe), report = self._planned(table), self._runtime.report
        search = ExactSearch(table, self._runtime)
        with self._scratch.making(recipe, self._call.overwrite, report) as folder:
            lists = NeighbourLists(search, targets, self._settings, folder)
            tuning = lists.complete()
            return_freed_memory()
            self._file.write(table, targets, lists, search.runtime)
        if tuning.effort is not None:
            report.say(f"recall {tuning.recall:.1%} of the true {lists.n:,}, on a sample of {SAMPLE:,} words")
        elif self._settings.approximate:
            report.say("recall 100%: the search was exact, since an index would not have been faster")
        report.say(
            f"wrote the neighbours of {len(targets):,} words to {self._file.path or 'standard output'}"
        )
        return tuning
