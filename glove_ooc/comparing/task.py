"""The task of `compare`."""

import os
from collections.abc import Sequence
from pathlib import Path

from glove_ooc.comparing import rows, sums
from glove_ooc.comparing.bands import StoredText
from glove_ooc.comparing.groups import Grouping, TooManyGroups, as_numbers
from glove_ooc.comparing.pieces import Bookmark, StoredPieces
from glove_ooc.comparing.question import Answer, Question
from glove_ooc.comparing.reading import Reader
from glove_ooc.comparing.rows import Comparison
from glove_ooc.comparing.scratch import ComparingScratch
from glove_ooc.corpus import Corpus, CorpusSource, tokenizer_versions
from glove_ooc.errors import InputError, Stopped, UsageError
from glove_ooc.exporting.tables import ResultFile
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.plots.pictures import check_leans, plot_leans
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import clauses
from glove_ooc.settings import (
    CompareOptions,
    GroupSettings,
    LeanPlotSettings,
    QuestionSettings,
    TextSettings,
    WindowSettings,
)
from glove_ooc.units import show_size
from glove_ooc.vectors.indexing import copy_bytes, indexed
from glove_ooc.vectors.open import open_source, vector_files
from glove_ooc.vectors.store import VectorStore

_MANY_UNKNOWN = 0.2  # of the tokens: the text is then likely to be read otherwise than the vectors' was


class Comparing:
    """Compare corpora, or the groups of a table. The rows go to the job's output if it `writes`."""

    def __init__(self, job: Job, vectors: Path, corpora: Sequence[CorpusSource], writes: bool) -> None:
        self._job, self._work, self._writes = job, job.work_folder(), writes
        groups, self._asked = job.settings(GroupSettings), job.settings(QuestionSettings)
        self._picture = job.settings(LeanPlotSettings)
        self._escapes = job.settings(CompareOptions).escape_formulas
        if not corpora or not (groups.by or self._asked.words or len(corpora) == 2):
            raise UsageError("give two corpora, or a table with --by; with --words, any number of corpora")
        job.reads(*vector_files(vectors), self._picture.font)
        job.writes(job.output, Path(self._picture.plot) if self._picture.plot else None)
        if self._picture.plot:
            check_leans(Path(self._picture.plot), self._asked.words or (), self._picture.font)
        self._source = source = job.hold(open_source(vectors, job.settings(TextSettings).errors))
        text = source.text_settings(job.choices.given)
        paths = [Path(each) for each in corpora if isinstance(each, str | os.PathLike)]
        if groups.by and len(paths) == len(corpora):
            corpora = [paths]  # one table in many files
        self._grouping = Grouping(groups, text, len(corpora), only_two=not self._asked.words)
        self._names = [_name(corpus, k) for k, corpus in enumerate(corpora)]
        self._corpora = [
            Corpus(each, text, job.written, one_line_each=True, labels=self._grouping.columns)
            for each in corpora
        ]
        runtime = job.runtime.less(ResultFile(job.output, {}).nbytes)
        left = min((corpus.prepare(runtime) for corpus in self._corpora), key=lambda left: left.room)
        self._runtime = left.less(sum(corpus.nbytes for corpus in self._corpora[1:]))
        recipe = text.recipe() | tokenizer_versions(text) | groups.recipe() | {"vectors": source.identity()}
        self._scratch = ComparingScratch(self._work / "comparing", recipe, self._corpora, cheap=not writes)

    def plan(self) -> Plan:
        if isinstance(self._source, VectorStore):  # others are not read by a dry run
            Question(self._asked, self._source)
        # A token takes four bytes, as its text nearly does.
        disk = sum((corpus.size or 0) + corpus.sorting_disk for corpus in self._corpora)
        line = f"disk needed about {show_size(disk)}, or more for compressed text"
        if not self._scratch.rereadable:
            line = "disk needed about as much as the text takes"
        needed = [{self._scratch.folder: disk // 4 + copy_bytes(self._source, self._runtime)}]
        return Plan([line], needed, self._scratch)

    def run(self) -> Comparison:
        store = indexed(self._source, self._runtime, self._work)
        runtime, question = self._runtime.less(store.nbytes), Question(self._asked, store)
        unordered = WindowSettings.from_recipe(self._source.origin().get("counting", {})).unordered
        window, folder = sums.WHOLE_LINE if unordered else sums.WINDOW, self._scratch.folder
        self._end = end = self._read(
            Reader(self._corpora, self._grouping, store, len(window), folder), runtime
        )
        return_freed_memory()
        names = end.groups if self._grouping.by_column else self._names
        self._check_text(names, runtime)
        text = StoredText(StoredPieces(folder), end, store, window)
        answer = question.answer(
            text, self._grouping, names, folder, runtime.less(store.phrase_index(runtime).nbytes)
        )
        self._findings = answer.findings
        if self._picture.plot:
            self._draw(answer, Path(self._picture.plot))
        if self._writes:
            file = ResultFile(self._job.output, rows.column_types(answer.columns), self._escapes)
            file.write(map(file.encode, rows.batches(answer.columns)))
        return Comparison(answer.groups, answer.columns)

    def _read(self, reader: Reader, runtime: Runtime) -> Bookmark:
        if not self._scratch.rereadable:
            self._scratch.forget()
        elif pieces := StoredPieces(self._scratch.folder).count():
            runtime.report.say(f"carrying on after {pieces:,} pieces of text")
        try:
            return reader.complete(runtime)
        except TooManyGroups:
            self._scratch.clear()
            raise
        except Stopped:
            if not self._scratch.rereadable:
                runtime.report.warn("stopped within a stream, which the next run must read from its start")
            raise

    def _check_text(self, names: Sequence[str], runtime: Runtime) -> None:
        """Refuse text that has nothing to compare, and warn of text that seems misread."""
        end, advice = self._end, "check --tokenizer and --lowercase"
        known = sum(end.tokens) + end.ungrouped_tokens
        if not known + end.unknown_tokens:
            raise InputError("there is nothing to compare: the input is empty")
        if not known:
            raise InputError(f"none of the {end.unknown_tokens:,} tokens is in {self._source.path}: {advice}")
        if end.unknown_tokens > _MANY_UNKNOWN * (known + end.unknown_tokens):
            runtime.report.warn(f"many tokens are not in {self._source.path}: {advice}")
        for name, tokens in zip(names, end.tokens, strict=True):
            if not tokens and self._grouping.chosen:
                others = f"; other groups are {', '.join(map(repr, end.left_out))}" * bool(end.left_out)
                raise InputError(f"there is no text for {name!r} with a word that the vectors have{others}")
        if len(names) < (1 if self._asked.words else 2):
            found = f"only {names[0]!r}" if names else "no value"
            raise InputError(f"the column of --by has {found}, so there is nothing to compare")

    def _draw(self, answer: Answer, path: Path) -> None:
        from glove_ooc.plots.leans import Leans

        places = as_numbers(answer.groups) if self._grouping.by_column else None
        places = places if places and places == sorted(places) else None
        ends = self._asked.toward or (), self._asked.minus or ()
        values = (answer.scores[name] for name in ("lean", "low", "high"))
        return_freed_memory()
        leans = Leans(list(answer.words), answer.groups, places, *ends, *values)
        plot_leans(leans, path, self._picture.font, self._runtime.report)

    def summary(self, result: Comparison) -> str:
        end, rows = self._end, f"{len(result):,} rows"
        return clauses(
            f"wrote {rows} to {self._job.destination}" if self._writes else rows,
            *self._findings,
            f"{end.unknown_tokens:,} tokens are unknown",
            end.ungrouped_tokens
            and f"left out {end.ungrouped_tokens:,} tokens that are in none of the groups",
            end.bad_lines and f"skipped {end.bad_lines:,} bad lines or records",
        )


def _name(corpus: CorpusSource, number: int) -> str:
    return os.fspath(corpus) if isinstance(corpus, str | os.PathLike) else f"corpus {number + 1}"
