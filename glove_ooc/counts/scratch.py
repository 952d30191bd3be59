"""The scratch folder of a count, whose pieces outlive any change that comes after reading."""

import re
from pathlib import Path

from glove_ooc.corpus import Corpus
from glove_ooc.corpus.events.grouping import EventLog
from glove_ooc.counts.counting import PAIR_NAMES, SCRATCH_NAMES
from glove_ooc.counts.file import LISTED
from glove_ooc.jobs.recipes import Recipe, changed_keys
from glove_ooc.jobs.scratch import Scratch, Unfinished
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import (
    HoldOutSettings,
    PhraseSettings,
    PresetSettings,
    TextSettings,
    VocabularySettings,
    WindowSettings,
    flag,
)
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.vocabulary.reading import DERIVED_NAMES, Reading, holds_corpus, keep_first_pieces
from glove_ooc.vocabulary.spool import Spool

PHRASES_LISTED = "list for --phrase-list"  # the recipe's key for its digest
# The recipe's keys that the pieces do not depend on.
_WORD_KEYS = {LISTED, PHRASES_LISTED} | {
    flag(name) for group in (HoldOutSettings, VocabularySettings, PhraseSettings) for name in group.options
}
_PAIR_KEYS = {*map(flag, {*WindowSettings.options, *PresetSettings.options})}


class CountingScratch(Scratch):
    def __init__(self, folder: Path, recipe: Recipe, corpus: Corpus) -> None:
        super().__init__(folder, SCRATCH_NAMES, recipe, corpus.input_files(self._rewind))
        self._corpus = corpus

    def holds_stream(self) -> bool:
        return not self._corpus.rereadable and holds_corpus(self.folder)

    def _is_costly(self, stored: Unfinished) -> bool:
        """Other words or phrases lose little until pairs have been counted."""
        changed = set(changed_keys(stored.recipe, self.recipe))
        return not (stored.current and changed <= _WORD_KEYS) or bool(RunFolder(self.folder, "pairs").spans())

    def _carries_on(self, stored: Unfinished, overwrite: bool, report: Reporter) -> bool:
        """A stream cannot be both compared and read, so stored pieces go where another one is likely."""
        for run in files.matching(self.folder, re.compile(RunFolder.names(".+"))):
            if run.suffix == ".h5" and self._holds(run):  # release 0.2 gave it that name
                files.move(run, run.with_suffix(".flat"))
        if self.holds_stream():
            if stored.failed_on is not None and not changed_keys(stored.recipe, self.recipe):
                return False  # the same stream would fail again
            if overwrite:
                report.warn(f"--overwrite discards the stream that was read into {self.folder}")
                return False
        return super()._carries_on(stored, overwrite, report)

    def _salvage(self, stored: Unfinished, changed: set[str], report: Reporter) -> bool:
        # A kill may come between these. The pairs' runs mean nothing without the vocabulary, which numbers
        # the pieces, and that in turn vouches for the joined pieces.
        self.remove(PAIR_NAMES)
        files.remove(Reading.path(self.folder))
        self.remove(DERIVED_NAMES)
        changed -= _WORD_KEYS | _PAIR_KEYS
        if flag("errors") in changed and TextSettings.from_recipe(stored.recipe).errors == "strict":
            changed.remove(flag("errors"))  # what was stored had no errors
            self._forget_last_line()
        if changed and not super()._salvage(stored, changed, report):
            return False
        if pieces := len(RunFolder(self.folder, "piece").spans()):
            report.say(f"keeping the {pieces:,} pieces of text that were read")
        return True

    def _forget_last_line(self) -> None:
        """Remove the pieces that end inside the line that was being read, since its rest may be bad."""
        ends = [(end.source, end.member, end.line) for end in Spool(self.folder).cursors()]
        if ends and not self._corpus.settings.group_by:
            keep_first_pieces(self.folder, ends.index(ends[-1]))

    def _rewind(self, sources: int) -> None:
        if self._corpus.settings.group_by:  # each piece draws on all the files
            keep_first_pieces(self.folder, 0)
            EventLog(self.folder).rewind(sources)
        else:
            keep_first_pieces(
                self.folder, sum(end.is_within(sources) for end in Spool(self.folder).cursors())
            )
