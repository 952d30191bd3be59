"""Counting as a whole: what is finished already, what the plan is, and the steps from a corpus to counts."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from glove_ooc.corpus import Corpus, CorpusSource
from glove_ooc.corpus.tokenizers import korean
from glove_ooc.counts.counting import PAIR_NAMES, SCRATCH_NAMES, count_pairs
from glove_ooc.counts.file import LISTED, CountsFile
from glove_ooc.counts.forecast import Forecast, forecast
from glove_ooc.errors import ConflictError, DamagedFileError, InputError, UsageError
from glove_ooc.jobs.recipes import Recipe, comparable, differences, resuming, reusable
from glove_ooc.jobs.request import Request
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.runtime import cluster
from glove_ooc.runtime.budget import RESERVE
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import (
    Choices,
    PhraseSettings,
    PresetSettings,
    TextSettings,
    VocabularySettings,
    WindowSettings,
    flag,
)
from glove_ooc.settings.choices import DEFAULTED
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.storage.checked_json import digest
from glove_ooc.units import MIB, show_size
from glove_ooc.vocabulary.collocations import require_room
from glove_ooc.vocabulary.joining import Phrasing
from glove_ooc.vocabulary.lists import WordList
from glove_ooc.vocabulary.phrase_lists import read_phrases
from glove_ooc.vocabulary.phrases import Phrases
from glove_ooc.vocabulary.reading import DERIVED_NAMES, Reading, corpus_read, holds_corpus, read_corpus
from glove_ooc.words import Words

_DISK_PER_BYTE = 0.25  # of text, at the least: its spooled ids
_WORTH_A_SAMPLE = 256 * MIB  # a smaller corpus is counted too soon for a forecast to matter
_PHRASES_LISTED = "list for --phrase-list"  # the recipe's key for its digest
# The recipe's keys that the pieces do not depend on.
_WORD_KEYS = {*VocabularySettings().recipe(), *PhraseSettings().recipe(), LISTED, _PHRASES_LISTED}
_PAIR_KEYS = {*WindowSettings().recipe(), *PresetSettings().recipe()}


def stored_counts(path: Path) -> CountsFile | None:
    """The counts at an output's path, if any. A file of another kind is never replaced."""
    try:
        return CountsFile(path) if path.exists() else None
    except (DamagedFileError, InputError) as error:
        raise ConflictError(f"{error}; remove it yourself, or choose another output") from error


def finished_counts(
    path: Path, recipe: Recipe, overwrite: bool, report: Reporter | None = None
) -> CountsFile | None:
    """The counts at `path`, if they were made by `recipe`. Keys that only they have are not compared."""
    counts = stored_counts(path)
    stored = comparable(counts.header.recipe, recipe) if counts else recipe
    return counts if reusable(path, stored, recipe, overwrite, report) else None


def report_counts(counts: CountsFile, report: Reporter, verb: str) -> None:
    report.say(f"{verb} {counts.path}: {counts.words:,} words, {counts.pairs:,} pairs")


def _recipe(choices: Choices, pairs: bool) -> dict[str, Any]:
    """The settings that the vocabulary depends on, and those of the pairs if they are counted too."""
    recipe = choices.recipe(
        TextSettings, VocabularySettings, PhraseSettings, *[WindowSettings, PresetSettings] * pairs
    )
    if "vocab" in choices.given:
        recipe |= dict.fromkeys(VocabularySettings().recipe())
    if not recipe["--phrases"]:
        for name in sorted(choices.given.keys() & PhraseSettings.options.keys()):
            raise UsageError(f"{flag(name)} needs --phrases")
    elif recipe.get("--unordered"):
        raise UsageError("--phrases needs words in their order, so it cannot go with --unordered")
    if pairs and not recipe["--subsample"]:
        recipe["--seed"] = None  # it changes nothing, so another must not cause a recount
    recipe[DEFAULTED] = [key for key in recipe[DEFAULTED] if key != "--seed" or recipe[key] is not None]
    return recipe


class CorpusReader:
    """A corpus, and the scratch folder in which it becomes pieces and a vocabulary.

    `counts` is the file that the pairs will go to, or None if only the vocabulary is wanted.
    """

    def __init__(self, request: Request, corpus: CorpusSource, counts: Path | None = None) -> None:
        self.request, runtime = request, request.runtime
        self.scratch = Scratch(request.work / "counting", SCRATCH_NAMES)
        recipe_of = functools.partial(_recipe, pairs=counts is not None)
        self.choices = resuming(request.choices, self._stored_recipe(counts), recipe_of)
        self.text = self.choices.settings(TextSettings)
        self.corpus = Corpus(corpus, self.text, [request.work, *request.outputs])
        self.runtime = self.corpus.prepare(runtime)
        self.keep: VocabularySettings | WordList = self.choices.settings(VocabularySettings)
        self.recipe = recipe_of(self.choices) | {LISTED: None, _PHRASES_LISTED: None}
        if listed := self.choices.given.get("vocab"):
            self.keep = WordList(Path(listed), runtime, self.text)
            if self.choices.given.keys() & {"min_count", "max_vocab"}:
                runtime.report.warn("--vocab is taken whole: --min-count and --max-vocab are ignored")
            self.recipe[LISTED] = self.keep.digest
        self.phrasing = Phrasing(self.choices.settings(PhraseSettings))
        if listed := self.choices.given.get("phrase_list"):
            self.phrasing = Phrasing(self.phrasing.settings, self._listed_phrases(Path(listed)))
            self.recipe[_PHRASES_LISTED] = f"{digest(self.phrasing.listed.text):016x}"
        if self.text.tokenizer == "korean":
            self.recipe["version of kiwipiepy"] = korean.version()
        if self.corpus.rereadable:  # a stream can only be compared once it has been read
            self.recipe["corpus"] = self.corpus.identity()

    def _stored_recipe(self, counts: Path | None) -> Recipe | None:
        with contextlib.suppress(DamagedFileError):  # `making` deals with damaged scratch
            if unfinished := self.scratch.stored_recipe():
                return unfinished
        finished = stored_counts(counts) if counts else None
        return finished.header.recipe if finished else None

    def _listed_phrases(self, path: Path) -> Words:
        if not (path.is_file() and h5py.is_hdf5(path)):
            return read_phrases(path, self.text, self.runtime)
        counts = CountsFile(path)
        if not counts.vocabulary.phrase_bytes:
            raise InputError(f"{path} was counted without phrases: leave --phrase-list out to match it")
        self.runtime.require(8 * counts.vocabulary.phrase_bytes, f"the phrases of {path}")
        require_room(Phrases.room_needed(phrases := counts.vocabulary.phrases()), self.runtime)
        return phrases

    def stream_identity(self) -> dict[str, str]:
        self.runtime.report.say("reading the stream, to check that it is the one that was counted")
        with self.runtime.stop.waiting():
            return {"corpus": self.corpus.identity()}

    def announce(self, expected: Forecast | None = None) -> None:
        """Say the plan, and refuse a disk that cannot even take the pieces."""
        runtime, size = self.request.runtime, self.corpus.size
        runtime.report.say(
            f"plan: read {'a stream' if size is None else show_size(size)} within"
            f" {show_size(RESERVE + runtime.room)} of memory on {runtime.threads} threads"
        )
        for line in expected.lines(runtime, self.phrasing.wanted) if expected else ():
            runtime.report.say(f"plan: {line}")
        if sorting := self.corpus.sorting_disk:
            runtime.report.say(f"plan: grouping the events takes about {show_size(sorting)} of disk")
        if size and not self.scratch.folder.exists():
            files.require_disk({self.scratch.folder: max(int(_DISK_PER_BYTE * size), sorting // 2)})

    @contextlib.contextmanager
    def making(self) -> Iterator[None]:
        """Start on the recipe in the scratch folder, or carry on with it."""
        overwrite, report = self.request.overwrite, self.runtime.report
        if overwrite and self._stream_read():  # comparing would use the stream up
            report.warn(f"--overwrite discards the stream that was read into {self.scratch.folder}")
            self.scratch.clear()
        self._keep_pieces()
        with self.scratch.making(self.recipe, overwrite, report) as folder:
            if self._stream_read():
                reusable(folder, {"corpus": corpus_read(folder)}, self.stream_identity(), False)
            yield

    def _stream_read(self) -> bool:
        return not self.corpus.rereadable and holds_corpus(self.scratch.folder)

    def _keep_pieces(self) -> None:
        """Let unfinished work take up the recipe, if that differs only in what comes after reading.

        Other words or phrases need no --overwrite until pairs have been counted, since little is lost.
        """
        folder, stored = self.scratch.folder, None
        with contextlib.suppress(DamagedFileError):
            stored = self.scratch.current_recipe()
        if stored is None or not (changes := differences(stored, self.recipe)):
            return

        def differ_beyond(keys: set[str]) -> bool:
            return bool(differences({**stored, **dict.fromkeys(keys)}, self.recipe | dict.fromkeys(keys)))

        if differ_beyond(_WORD_KEYS | _PAIR_KEYS):
            return
        if differ_beyond(_WORD_KEYS) or RunFolder(folder, "pairs").spans():
            work = f"the counting in {folder}"
            reusable(work, stored, self.recipe, self.request.overwrite, self.runtime.report)
        if pieces := len(RunFolder(folder, "piece").spans()):
            self.runtime.report.say(f"keeping the {pieces:,} pieces of text that were read with {changes}")
        files.remove(Reading.path(folder))  # first, since it vouches for the joined pieces
        self.scratch.revise(self.recipe, [*DERIVED_NAMES, *PAIR_NAMES])

    def read(self, runtime: Runtime) -> Reading:
        # Lists are large, and the next stage has no room for them.
        keep, self.keep = self.keep, VocabularySettings()
        phrasing, self.phrasing = self.phrasing, Phrasing(self.phrasing.settings)
        return read_corpus(self.corpus, self.text, keep, phrasing, self.scratch.folder.absolute(), runtime)


class Counting:
    """A count that is ready to start. Making it checks the settings, finds the corpus, and writes nothing."""

    def __init__(self, request: Request, corpus: CorpusSource, output: Path) -> None:
        self._request, self._output = request, output
        self.expected: Forecast | None = None  # once the plan is announced, if a sample was read for it
        self._reader = CorpusReader(request, corpus, output)
        self.library_bytes = self._reader.corpus.library_bytes
        self._window = self._reader.choices.settings(WindowSettings)
        if self._window.unordered and "window" in request.choices.given:
            request.runtime.report.warn("--unordered pairs the whole line: --window is ignored")
        self.chosen = self._reader.choices.chosen(TextSettings, VocabularySettings, WindowSettings)

    def announce(self, dry_run: bool = False) -> CountsFile | None:
        """Say the plan, or return the counts if they are finished. This reads no stream."""
        reader, overwrite, report = self._reader, self._request.overwrite, self._reader.runtime.report
        counts = finished_counts(self._output, reader.recipe, overwrite, report)
        if counts and (reader.corpus.rereadable or not overwrite):
            report_counts(counts, report, "already counted")
            return counts
        if counts:
            report.warn(f"--overwrite discards {self._output}, unless the stream is the one counted there")
        if not report.quiet and (dry_run or (reader.corpus.size or 0) >= _WORTH_A_SAMPLE):
            self.expected = forecast(reader.corpus, reader.keep, self._window, reader.runtime)
        reader.announce(self.expected)
        return None

    def run(self, verify: bool = False) -> CountsFile:
        reader, runtime = self._reader, self._reader.runtime
        if counts := self.announce():
            if not reader.corpus.rereadable:
                finished_counts(self._output, reader.stream_identity(), overwrite=False)
            if verify:
                counts.file.verify()
            reader.scratch.clear()
            return counts
        with contextlib.ExitStack() as stack:
            address = reader.choices.given.get("scheduler")
            dask = stack.enter_context(cluster.connect(address)) if address else None
            stack.enter_context(reader.making())
            if dask:
                runtime = dataclasses.replace(runtime, cluster=dask(reader.scratch.attempt()))
            reading = reader.read(runtime)
            # Under --overwrite, only now is it known whether a stream is the one that was counted.
            if not finished_counts(self._output, reader.recipe | {"corpus": reading.corpus}, overwrite=True):
                count_pairs(reading, self._window, reader.recipe, self._output, runtime)
        counts = CountsFile(self._output)
        report_counts(counts, runtime.report, "counted")
        return counts
