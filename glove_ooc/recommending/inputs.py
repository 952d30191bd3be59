"""What `recommend` and `eval` both start from: vectors, counts and histories that go together."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from glove_ooc.corpus import Corpus, CorpusSource
from glove_ooc.counts.file import CountsFile
from glove_ooc.recommending.links import room_to_link
from glove_ooc.recommending.lists import round_bytes
from glove_ooc.recommending.origin import warn_of_model, weighting_for
from glove_ooc.recommending.recommender import Recommender
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.tuned import search_room
from glove_ooc.settings import RankingSettings
from glove_ooc.vectors.indexing import copy_bytes, indexed
from glove_ooc.vectors.source import Source


class Inputs:
    """Making this looks at each input and refuses what would not fit the budget, but reads none through."""

    def __init__(
        self,
        vectors: Source,
        histories: CorpusSource,
        reading: Mapping[str, Any],
        settings: RankingSettings,
        n: int,
        runtime: Runtime,
        exclude: Sequence[Path] = (),
    ) -> None:
        """`reading` has the options that were given for the histories' text."""
        self.vectors, self._settings, self.n = vectors, settings, max(1, min(n, vectors.likely_rows()))
        self.counts = CountsFile(Path(settings.counts)) if settings.counts else None
        self.corpus = Corpus(histories, vectors.text_settings(reading), exclude, one_line_each=True)
        self.weighting = weighting_for(settings.preset, vectors, self.counts, self.corpus.settings)
        warn_of_model(vectors, runtime.report)
        library, least = search_room(vectors.dim, self.n, settings.search(self.n))
        self._least = least + round_bytes()
        if self.counts:
            self._least = max(self._least, room_to_link(self.counts, vectors.likely_rows()))
        self._reading = self.corpus.prepare(runtime)
        self._working = runtime.less(self.corpus.nbytes + self.corpus.library_bytes + library)
        self._working.require(self._least, f"recommending {self.n:,} of {vectors.likely_rows():,} items")

    def copy_disk(self) -> int:
        """Return about how much disk a copy of the vectors takes, if they need one."""
        return copy_bytes(self.vectors, self._working.less(self._least))

    def recommender(self, folder: Path) -> tuple[Recommender, Runtime, Runtime]:
        """Index the vectors, in `folder` if need be. Also returns the runtimes for reading and the rest."""
        beside = max(self._least, self._working.room - self._reading.room)
        store = indexed(self.vectors, self._working, folder, beside=beside)
        recommender = Recommender(
            store, self.weighting, self._settings.repeats, max(1, min(self.n, len(store)))
        )
        return recommender, self._reading.less(store.nbytes), self._working.less(store.nbytes)
