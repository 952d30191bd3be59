"""The unfinished work of a comparison."""

from collections.abc import Sequence
from pathlib import Path

from glove_ooc.comparing import pieces
from glove_ooc.comparing.bands import BAND_NAMES
from glove_ooc.corpus import Corpus
from glove_ooc.corpus.events import grouping
from glove_ooc.jobs.recipes import Recipe
from glove_ooc.jobs.scratch import InputFiles, Scratch
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files

_NAMES = (RunFolder.names(pieces.RUN_NAME), RunFolder.names(grouping.RUN_NAME), BAND_NAMES)


class ComparingScratch(Scratch):
    """Its recipe is that of the pieces, which serve any question. Bands have the question in their names."""

    def __init__(self, folder: Path, recipe: Recipe, corpora: Sequence[Corpus], cheap: bool) -> None:
        listed = [each for corpus in corpora if (each := corpus.input_files(self._rewind))]
        self._corpora, self._files = corpora, [len(each.digests) for each in listed]
        self.rereadable = len(listed) == len(corpora)
        # An entry after each corpus's files tells when a file has moved from one corpus to the next.
        digests = [digest for each in listed for digest in (*each.digests, b"")]
        inputs = InputFiles("corpus", digests, self._rewind) if self.rereadable else None
        identity = [corpus.identity() for corpus in corpora] if self.rereadable else "a stream"
        super().__init__(folder, _NAMES, {**recipe, "corpus": identity}, inputs, cheap=cheap)

    def forget(self) -> None:
        """Remove all work, but not the recipe."""
        self.remove(_NAMES)

    def _rewind(self, unchanged: int) -> None:
        corpus = 0
        while corpus < len(self._files) - 1 and unchanged > self._files[corpus]:
            corpus, unchanged = corpus + 1, unchanged - self._files[corpus] - 1
        self.remove([BAND_NAMES])
        stored, is_log = pieces.StoredPieces(self.folder), bool(self._corpora[corpus].settings.group_by)
        count = stored.count()
        # The sorted events are those of the corpus that was being read.
        grouping.EventLog(self.folder).rewind(unchanged if stored.bookmark(count).corpus == corpus else 0)
        while (at := stored.bookmark(count)).corpus > corpus or (
            at.corpus == corpus and not at.cursor.is_within(0 if is_log else unchanged)
        ):
            count -= 1
            files.remove(stored.path(count))
