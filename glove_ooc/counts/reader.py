"""What `count` and `vocab` share: the settings and the recipe of a corpus, and the reading of it."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import h5py

from glove_ooc.corpus import Corpus, CorpusSource, tokenizer_versions
from glove_ooc.corpus.prose import check_prose
from glove_ooc.counts.file import LISTED, CountsFile
from glove_ooc.counts.finished import stored_counts
from glove_ooc.counts.forecast import Forecast
from glove_ooc.counts.scratch import PHRASES_LISTED, CountingScratch
from glove_ooc.errors import DamagedFileError, InputError, UsageError
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.jobs.recipes import Recipe, changed_keys, comparable, resuming, reusable
from glove_ooc.jobs.scratch import Unfinished
from glove_ooc.runtime.budget import RESERVE
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import (
    Choices,
    CountOptions,
    HoldOutSettings,
    PhraseSettings,
    PresetSettings,
    TextSettings,
    VocabularySettings,
    WindowSettings,
    flag,
)
from glove_ooc.settings.choices import DEFAULTED
from glove_ooc.storage.checked_json import digest
from glove_ooc.storage.migrations import defaulted_flags
from glove_ooc.units import show_size
from glove_ooc.vocabulary.collocations import require_room
from glove_ooc.vocabulary.joining import Phrasing
from glove_ooc.vocabulary.lists import WordList
from glove_ooc.vocabulary.phrase_lists import read_phrases
from glove_ooc.vocabulary.phrases import Phrases
from glove_ooc.vocabulary.reading import Reading, corpus_read, read_corpus
from glove_ooc.words import Words

_SCRATCH_NAME = "counting"
_ABOUT_ORDER = {
    "order_by",
    "window",
    "context",
    "phrases",
    "phrase_list",
}  # options that baskets have no use for
_DISK_PER_BYTE = 0.25  # of text, at the least: its spooled ids


def _recipe(choices: Choices, pairs: bool) -> dict[str, Any]:
    """Return the settings that the vocabulary depends on, and those of the pairs if they are counted too."""
    options = choices.settings(CountOptions)
    recipe = choices.recipe(
        TextSettings,
        HoldOutSettings,
        VocabularySettings,
        PhraseSettings,
        *[WindowSettings, PresetSettings] * pairs,
    )
    if options.vocab:
        recipe |= dict.fromkeys(VocabularySettings().recipe())
    if pairs and options.unordered and options.phrases:
        raise UsageError("--phrases needs words in their order, so it cannot go with --unordered")
    if pairs and not options.subsample:  # the seed then changes nothing, so another must not cause a recount
        recipe[flag("seed")] = None
        recipe[DEFAULTED] = [key for key in recipe[DEFAULTED] if key != flag("seed")]
    return recipe


def choose_preset(job: Job, counts: Path | None) -> None:
    """Give new work on an event log a preset, unless one is given. Stored work that had none keeps none."""
    given = job.choices.given
    if "group_by" not in given or "preset" in given:
        return
    recipe_of = functools.partial(_recipe, pairs=counts is not None)
    if stored := _stored_recipe(job.work_folder() / _SCRATCH_NAME, counts):
        plain = recipe_of(resuming(job.choices, stored, recipe_of))
        if not changed_keys(comparable(stored, plain), plain):
            return
    ordered = given.keys() & _ABOUT_ORDER or given.get("unordered") is False
    job.follow({flag("preset"): "sessions" if ordered else "baskets"})


class CorpusReader:
    """A corpus, and the scratch folder in which it becomes pieces and a vocabulary.

    `counts` is the file that the pairs will go to, or None if only the vocabulary is wanted.
    """

    def __init__(self, job: Job, corpus: CorpusSource, counts: Path | None = None) -> None:
        choose_preset(job, counts)
        self._job, folder = job, job.work_folder() / _SCRATCH_NAME
        recipe_of = functools.partial(_recipe, pairs=counts is not None)
        stored = _stored_recipe(folder, counts)
        self.choices = resuming(job.choices, stored, recipe_of)
        options, self._text = self.choices.settings(CountOptions), self.choices.settings(TextSettings)
        job.reads(options.vocab, options.phrase_list)
        job.note_preset(self.choices.chosen(TextSettings, VocabularySettings))
        self.recipe = recipe_of(self.choices) | {LISTED: None, PHRASES_LISTED: None}
        self.corpus = Corpus(corpus, self._text, job.written)
        self.runtime = self.corpus.prepare(job.runtime)
        # Earlier releases recorded a tokeniser that never ran, and their counts are the same work.
        if not (stored and stored.get(flag("tokenizer")) == self._text.tokenizer):
            self.recipe = self.recorded_recipe()
        self.keep: VocabularySettings | WordList = self.choices.settings(VocabularySettings)
        if options.vocab:
            self.keep = WordList(
                Path(options.vocab), job.runtime, self._text, joining=bool(options.phrase_list)
            )
            self.recipe[LISTED] = self.keep.digest
            if self.choices.changed(VocabularySettings):
                job.runtime.report.warn("--vocab is taken whole: --min-count and --max-vocab are ignored")
        self._phrasing = Phrasing(self.choices.settings(PhraseSettings))
        if options.phrase_list:
            self._phrasing = Phrasing(
                self._phrasing.settings, self._listed_phrases(Path(options.phrase_list))
            )
            self.recipe[PHRASES_LISTED] = f"{digest(self._phrasing.listed.text):016x}"
        self.recipe |= tokenizer_versions(self.corpus.settings)
        if self.corpus.rereadable:  # a stream can only be compared once it has been read
            self.recipe["corpus"] = self.corpus.identity()
        self.scratch = CountingScratch(folder, self.recipe, self.corpus)
        # An unfinished stream starts again, so only files have work that a refusal would strand.
        begun = self.corpus.rereadable and stored is not None and not changed_keys(stored, self.recipe)
        self.corpus.show_samples(
            lambda samples: check_prose(samples, self.choices, begun, job.runtime.report)
        )

    def recorded_recipe(self) -> dict[str, Any]:
        """Return the recipe for new counts. It names the tokeniser that ran, by which later text is cut."""
        if self.corpus.is_tokenised or self._text.tokenizer == "whitespace":
            return self.recipe
        defaulted = [key for key in defaulted_flags(self.recipe) if key != flag("tokenizer")]
        return self.recipe | {flag("tokenizer"): "whitespace", DEFAULTED: defaulted}

    def _listed_phrases(self, path: Path) -> Words:
        if not (path.is_file() and h5py.is_hdf5(path)):
            return read_phrases(path, self._text, self.runtime)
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

    def plan(self, expected: Forecast | None = None) -> Plan:
        """Plan the reading. The disk must at least take the pieces."""
        runtime, size, sorting = self._job.runtime, self.corpus.size, self.corpus.sorting_disk
        lines = [
            f"read {'a stream' if size is None else show_size(size)} within"
            f" {show_size(RESERVE + runtime.room)} of memory on {runtime.threads} threads",
            *(expected.lines(runtime, self._phrasing.wanted) if expected else ()),
        ]
        if sorting:
            lines.append(f"grouping the events takes about {show_size(sorting)} of disk")
        disk = max(int(_DISK_PER_BYTE * (size or 0)), sorting // 2)
        return Plan(lines, [{self.scratch.folder: disk}], self.scratch)

    def read(self, runtime: Runtime) -> Reading:
        """Read what the scratch folder lacks, and settle the vocabulary."""
        folder = self.scratch.folder
        if self.scratch.holds_stream():
            reusable(folder, {"corpus": corpus_read(folder)}, self.stream_identity(), overwrite=False)
        # Lists are large, and the next stage has no room for them.
        keep, self.keep = self.keep, VocabularySettings()
        phrasing, self._phrasing = self._phrasing, Phrasing(self._phrasing.settings)
        held_out = self.choices.settings(HoldOutSettings).hold_out
        return read_corpus(self.corpus, self._text, held_out, keep, phrasing, folder.absolute(), runtime)


def _stored_recipe(scratch: Path, counts: Path | None) -> Recipe | None:
    with contextlib.suppress(DamagedFileError):  # the job deals with damaged scratch
        if unfinished := Unfinished.read(scratch):
            return unfinished.recipe
    finished = stored_counts(counts) if counts else None
    return finished.header.recipe if finished else None
