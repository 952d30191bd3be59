"""Borrowing as a whole: its steps in order, what they need, and the vectors that they leave.

Each step turns matrices in a scratch folder into another, and then removes those that are spent:

    vectors0 -> contexts1 -> vectors1 -> contexts2 -> vectors2 ...
            `-> spelled

The n-grams are fitted to the vectors before smoothing, so that the two borrowings err independently.
"""

import contextlib
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import UsageError
from glove_ooc.exporting.borrowing.borrowed import Borrowed
from glove_ooc.exporting.borrowing.ngram_index import INDEX_NAME
from glove_ooc.exporting.borrowing.product import PRODUCT_ROOM, ProductPlan, multiply
from glove_ooc.exporting.borrowing.smoothing import faded_weight, smoothed, smoothing_room
from glove_ooc.exporting.borrowing.strips import LANES, WRITER_BYTES, Strips
from glove_ooc.exporting.borrowing.subwords import FITTED_WORDS, Spelling, SpellingPlan, spelling_room
from glove_ooc.exporting.borrowing.trust import Trust
from glove_ooc.exporting.transforms import centring, require_transforms, scaling, transformed, whitening_bytes
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings, flag
from glove_ooc.storage import files
from glove_ooc.units import round_up
from glove_ooc.vectors.model_source import ModelSource
from glove_ooc.vectors.ngrams import ngram_buckets, scheme_for

_SCRATCH_NAMES = (r"(vectors\d+|contexts\d+|spelled)-\d+-\d+\.(flat|h5)", INDEX_NAME)
_WRITING_ONLY = ("format", "dtype", "unit_length", "popularity", "top", "reduce", "unk", "subword_weight")
_INDEX_WORD_BYTES = 160  # on disk, for a long word's n-grams


@dataclass(frozen=True)
class Borrowing:
    """The borrowing that an export asks for."""

    settings: ExportSettings
    keeps_ngrams: bool  # whether the output serves unknown words

    def __post_init__(self) -> None:
        if not self.spells and (self.settings.ngrams or self.settings.buckets):
            idle = flag("ngrams" if self.settings.ngrams else "buckets")
            raise UsageError(f"{idle} does nothing without --subwords: add that, or leave it out")

    @property
    def steps(self) -> int:
        return self.settings.smooth_steps if self.settings.smooth else 0

    @property
    def spells(self) -> bool:
        return self.settings.subwords or self.keeps_ngrams

    def __bool__(self) -> bool:
        return self.settings.smooth or self.spells

    def require(self, words: int, dim: int, runtime: Runtime) -> None:
        """Refuse a budget that is too small for a model of this size."""
        width = round_up(self.settings.vector_dim(dim), LANES)
        if self:
            require_transforms(dim, self.settings, WRITER_BYTES, runtime)
        if self.steps:
            runtime.require(PRODUCT_ROOM, "--smooth")
            runtime.require(smoothing_room(width, self.settings), f"--smooth at {width:,} dimensions")
        if self.spells:
            buckets = ngram_buckets(words, self.settings)
            runtime.require(spelling_room(words, buckets), f"fitting {buckets:,} --buckets of n-grams")

    def scratch_bytes(self, words: int, dim: int) -> int:
        """Estimate how much disk the steps take at most."""
        row = 4 * round_up(self.settings.vector_dim(dim), LANES)
        buckets = ngram_buckets(words, self.settings)
        smoothing = 2 * row * words * bool(self.steps)
        if not self.spells:
            return row * words + smoothing
        index = 8 * buckets + _INDEX_WORD_BYTES * min(words, FITTED_WORDS)
        return row * (2 * words + buckets * self.keeps_ngrams) + max(index, smoothing)

    def scratch(self, model: Model, folder: Path) -> Scratch:
        settings = self.settings.recipe()
        recipe = {key: settings[key] for key in settings.keys() - map(flag, _WRITING_ONLY)} | {
            "model": [model.manifest.vocabulary, *(file.digest for file in model.manifest.files)],
            "counts": model.manifest.recipe["counts"],
            "rows for n-grams": self.keeps_ngrams,
        }
        return Scratch(folder, _SCRATCH_NAMES, recipe, cheap=True)

    def run(self, model: Model, counts: CountsFile | None, folder: Path, runtime: Runtime) -> Borrowed:
        """Borrow, or carry on with it. The result is in the scratch folder."""
        steps = _Steps(self, model, folder, runtime)
        step = steps.begin()
        spelled = steps.spell() if self.spells else None
        vectors = steps.smooth(step, counts)
        return_freed_memory()
        return Borrowed(vectors, spelled, steps.scheme if self.keeps_ngrams else None)


class _Steps:
    def __init__(self, borrowing: Borrowing, model: Model, folder: Path, runtime: Runtime) -> None:
        self._borrowing, self._model, self._folder, self._runtime = borrowing, model, folder, runtime
        self._settings = borrowing.settings
        self.scheme = scheme_for(model, self._settings)

    def _matrix(self, name: str, more_rows: int = 0) -> Strips:
        dim = self._settings.vector_dim(self._model.dim)
        return Strips(self._folder, name, self._model.words + more_rows, dim)

    def begin(self) -> int:
        """Store the model's unit vectors, unless some are stored. Returns the steps of smoothing so far."""
        for step in range(self._borrowing.steps, -1, -1):
            if self._matrix(f"vectors{step}").complete:
                self._runtime.report.say(f"resuming the export from {self._folder}")
                return step
        self._store(0, self._units())
        return 0

    def spell(self) -> Strips:
        spelled = self._matrix("spelled", 1 + self.scheme.buckets * self._borrowing.keeps_ngrams)
        if not spelled.complete:
            Spelling(self._model, self.scheme, self._matrix("vectors0"), self._runtime).fit(
                self._folder, spelled
            )
        files.remove(self._folder / INDEX_NAME)
        return_freed_memory()
        return spelled

    def smooth(self, done: int, counts: CountsFile | None) -> Strips:
        """Return the vectors after the remaining steps, if there are any."""
        runtime, vectors = self._runtime, self._matrix(f"vectors{done}")
        for step in range(done + 1, self._borrowing.steps + 1):
            assert counts
            weight = faded_weight(counts.pairs / counts.words, self._settings)
            contexts, earlier = self._matrix(f"contexts{step}"), vectors
            multiply(counts, self._settings, earlier, contexts, runtime)
            vectors = self._store(
                step, smoothed(earlier, contexts, Trust(self._model), weight, self._settings, runtime)
            )
            earlier.remove()
            contexts.remove()
        return vectors

    def _units(self) -> Generator[Array]:
        """Yield the model's unit vectors. Those that borrow are centred, or all would borrow their mean."""
        center = self._settings.center or self._settings.smooth or self._settings.subwords
        settings = replace(self._settings, center=center, unit_length=True)
        source, runtime = ModelSource.whole(self._model, settings), self._runtime.less(WRITER_BYTES)
        if settings.center or settings.whiten:
            runtime = runtime.less(source.keep(runtime.less(whitening_bytes(source.dim))))
        units = source.map(
            partial(transformed, centring(source, settings, runtime) + scaling(settings)), runtime
        )
        with (
            runtime.report.progress("reading vectors", source.rows, "words") as advance,
            contextlib.closing(units),
        ):
            for batch in units:
                yield batch.values
                advance(len(batch.words))

    def _store(self, step: int, batches: Generator[Array]) -> Strips:
        """Store the vectors after a step, in the strips that the next ones read."""
        words, runtime, vectors = self._model.words, self._runtime, self._matrix(f"vectors{step}")
        strip = vectors.width
        if step < self._borrowing.steps:
            strip = ProductPlan.of(words, vectors.width, runtime).columns
        if step == 0 and self._borrowing.spells:
            strip = min(strip, SpellingPlan.of(words, self.scheme.buckets, vectors.width, runtime).columns)
        return_freed_memory()
        with contextlib.closing(batches):
            vectors.write(range(vectors.width), batches, strip)
        runtime.stop.progressed = True
        return_freed_memory()
        return vectors
