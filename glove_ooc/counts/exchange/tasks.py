"""The tasks of `merge`, `import-counts` and `export-counts`, each of which is one sort of pairs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from glove_ooc.corpus import file_identity
from glove_ooc.counts.exchange import matrices, merging, pair_import
from glove_ooc.counts.exchange.pair_list import PairTable
from glove_ooc.counts.file import BYTES_PER_PAIR, LISTED, CountsFile
from glove_ooc.counts.finished import describe_counts, finished_counts, stored_counts
from glove_ooc.errors import UsageError
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.jobs.recipes import Recipe
from glove_ooc.jobs.scratch import InputFiles, Scratch
from glove_ooc.settings import (
    ExportCountsOptions,
    ImportCountsOptions,
    MergeOptions,
    PairTableSettings,
    PresetSettings,
    TextSettings,
    flag,
)
from glove_ooc.sort.runs import disk_to_sort
from glove_ooc.storage import migrations
from glove_ooc.units import show_size
from glove_ooc.vocabulary.lists import WordList

# The commands share a scratch folder, so each can clear what another has left there.
_SCRATCH_NAMES = (*merging.SCRATCH_NAMES, *matrices.SCRATCH_NAMES, *pair_import.SCRATCH_NAMES)


def _scratch(job: Job, recipe: Recipe, inputs: InputFiles | None = None, *, cheap: bool = False) -> Scratch:
    return Scratch(job.work_folder() / "sorting", _SCRATCH_NAMES, recipe, inputs, cheap=cheap)


def _sorting_plan(job: Job, scratch: Scratch, pairs: int, output_bytes_per_pair: int) -> Plan:
    disk = {
        scratch.folder: disk_to_sort(pairs, job.runtime.room),
        job.stored_output(): output_bytes_per_pair * pairs,
    }
    return Plan(
        [f"sort about {pairs:,} pairs; disk needed about {show_size(sum(disk.values()))}"], [disk], scratch
    )


class _MakingCounts(ABC):
    """Make a counts file of about `pairs` pairs, unless it is there already."""

    def __init__(self, job: Job, recipe: Recipe, pairs: int, inputs: InputFiles | None = None) -> None:
        self._job, self._output, self._pairs = job, job.stored_output(), pairs
        job.writes(self._output)
        self._scratch = _scratch(job, recipe, inputs)
        self._finished: CountsFile | None = None

    @abstractmethod
    def _make(self, recipe: Recipe, folder: Path) -> None: ...

    def plan(self) -> Plan:
        job = self._job
        self._finished = finished_counts(
            self._output, self._scratch.recipe, job.overwrite, job.runtime.report
        )
        return Plan() if self._finished else _sorting_plan(job, self._scratch, self._pairs, BYTES_PER_PAIR)

    def run(self) -> CountsFile:
        if self._finished:
            self._finished.file.verify()
            self._scratch.clear_leftovers()
        else:
            self._make(self._scratch.recipe, self._scratch.folder)
        return CountsFile(self._output)

    def summary(self, result: CountsFile) -> str:
        return f"{'already made' if self._finished else 'wrote'} {describe_counts(result)}"


class Merging(_MakingCounts):
    def __init__(self, job: Job, paths: Sequence[Path]) -> None:
        job.reads(*paths)
        self._inputs, self._limits = [CountsFile(path) for path in paths], job.settings(MergeOptions)
        recipe = merging.merge_recipe(self._inputs, self._limits)
        super().__init__(job, recipe, sum(each.stored for each in self._inputs))

    def _make(self, recipe: Recipe, folder: Path) -> None:
        merging.merge_counts(self._inputs, self._limits, recipe, folder, self._output, self._job.runtime)


class ImportingMatrix(_MakingCounts):
    def __init__(self, job: Job, source: Path) -> None:
        if not (vocab := job.settings(ImportCountsOptions).vocab):
            raise UsageError("give --vocab, the list of the words of the matrix's rows")
        for option in job.choices.changed(PairTableSettings):
            raise UsageError(f"{flag(option.name)} is for a table of pairs, and {source} is read as a matrix")
        job.reads(source, vocab)
        self._source, self._listed = source, WordList(Path(vocab), job.runtime)
        recipe = {"inputs": file_identity(source), LISTED: self._listed.digest}
        old, counts_digest = stored_counts(job.stored_output()), self._listed.counts_digest
        if not (
            old
            and migrations.imported_with(
                old.file.header, (part.counts for part in old.vocabulary.parts()), counts_digest
            )
        ):
            recipe["counts in --vocab"] = counts_digest
        super().__init__(job, recipe | job.settings(PresetSettings).recipe(), matrices.entry_count(source))

    def _make(self, recipe: Recipe, folder: Path) -> None:
        matrices.import_counts(self._source, self._listed, recipe, folder, self._output, self._job.runtime)


class ImportingPairList(_MakingCounts):
    def __init__(self, job: Job, source: Path) -> None:
        settings, vocab, runtime = (
            job.settings(PairTableSettings),
            job.settings(ImportCountsOptions).vocab,
            job.runtime,
        )
        if vocab and job.choices.given.keys() & {"min_count", "max_vocab"}:
            raise UsageError("--vocab is taken whole: leave out --min-count and --max-vocab")
        job.reads(source, vocab)
        self._table = table = PairTable(source, settings, runtime)
        runtime.require(table.nbytes + pair_import.READING_BYTES, f"reading {source}")
        self._listed = WordList(Path(vocab), runtime.less(table.nbytes), TextSettings()) if vocab else None
        recipe = settings.recipe() | job.settings(PresetSettings).recipe()
        recipe |= {"inputs": table.identity, LISTED: self._listed.digest if self._listed else None}
        inputs = InputFiles(
            "inputs", table.digests, lambda files: pair_import.rewind(self._scratch.folder, files)
        )
        super().__init__(job, recipe, table.size // pair_import.LEAST_ROW_BYTES, inputs)

    def _make(self, recipe: Recipe, folder: Path) -> None:
        pair_import.import_pairs(self._table, self._listed, recipe, folder, self._output, self._job.runtime)


class ExportingCounts:
    def __init__(self, job: Job, source: Path) -> None:
        self._job, self._counts = job, CountsFile(source)
        self._output, self._format = (
            job.writes_folder(job.stored_output()),
            job.settings(ExportCountsOptions).format,
        )
        self._scratch = _scratch(job, {"counts": self._counts.identity()}, cheap=True)

    def plan(self) -> Plan:
        return _sorting_plan(self._job, self._scratch, self._counts.pairs, matrices.STANFORD.itemsize)

    def run(self) -> Path:
        matrices.export_counts(
            self._counts, self._format, self._output, self._scratch.folder, self._job.runtime
        )
        return self._output / matrices.FILE_NAMES[self._format]

    def summary(self, result: Path) -> str:
        return f"wrote {self._counts.pairs:,} pairs to {result}"
