"""Borrowing as a whole: its steps in order, what they need, and the vectors that they leave.

Each step turns matrices into another, and then removes those that are spent:

    vectors0 -> contexts1 -> vectors1 -> contexts2 -> vectors2 ...
            `-> spelled

The n-grams are fitted to the vectors before smoothing, so that the two borrowings err independently.

The matrices are files in a scratch folder, unless they fit in memory and a resume would soon make them again.
"""

import contextlib
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import UsageError
from glove_ooc.exporting.borrowing.borrowed import Borrowed
from glove_ooc.exporting.borrowing.matrix import LANES, WRITER_BYTES, HeldMatrix, Matrix
from glove_ooc.exporting.borrowing.ngram_index import INDEX_NAME
from glove_ooc.exporting.borrowing.product import PRODUCT_ROOM, ProductPlan, multiply
from glove_ooc.exporting.borrowing.smoothing import faded_weight, smoothed, smoothing_room
from glove_ooc.exporting.borrowing.strips import Strips
from glove_ooc.exporting.borrowing.subwords import (
    FITTED_WORDS,
    Spelling,
    SpellingPlan,
    index_ngrams,
    spelling_room,
)
from glove_ooc.exporting.borrowing.trust import Trust
from glove_ooc.exporting.transforms import centring, require_transforms, scaling, transformed, whitening_bytes
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import ExportSettings, flag
from glove_ooc.storage import files
from glove_ooc.units import round_up
from glove_ooc.vectors.model_source import ModelSource
from glove_ooc.vectors.ngrams import ngram_buckets, scheme_for

_SCRATCH_NAMES = (r"(vectors\d+|contexts\d+|spelled)-\d+-\d+\.(flat|h5)", INDEX_NAME)
_WRITING_ONLY = ("format", "dtype", "unit_length", "popularity", "top", "reduce", "unk", "subword_weight")
_INDEX_WORD_BYTES = 160  # on disk, for a long word's n-grams
_HELD_WORK = 1 << 32  # for each thread, in pairs times dimensions: a few seconds
_PAIRS_PER_SPELLING = 150  # smoothing so many takes as long as fitting one word's n-grams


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

    def held_bytes(self, words: int, dim: int, pairs: int, runtime: Runtime) -> int:
        """Return the memory that the matrices take, or 0 if they must go to files."""
        width, buckets = round_up(self.settings.vector_dim(dim), LANES), ngram_buckets(words, self.settings)
        rows = words * (3 if self.steps else 1) + self.spells * (words + 1 + buckets * self.keeps_ngrams)
        beside = PRODUCT_ROOM + smoothing_room(width, self.settings) + whitening_bytes(width)
        beside += self.spells * spelling_room(words, buckets)
        work = width * (self.steps * pairs + self.spells * _PAIRS_PER_SPELLING * words)
        fit = 4 * width * rows + beside <= Share.HELD_MATRICES.of(runtime.room)
        return 4 * width * rows if fit and work <= _HELD_WORK * runtime.threads else 0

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
        """Borrow, or carry on from the matrices in the scratch folder."""
        begun = any(folder.glob("*.flat"))
        held = 0 if begun else self.held_bytes(model.words, model.dim, model.manifest.pairs, runtime)
        steps = _Steps(self, model, folder, bool(held), runtime.less(held))
        step, vectors = steps.begin()
        spelled = steps.spell(vectors) if self.spells else None
        vectors = steps.smooth(step, vectors, counts)
        return_freed_memory()
        return Borrowed(vectors, spelled, steps.scheme if self.keeps_ngrams else None)


class _Steps:
    def __init__(
        self, borrowing: Borrowing, model: Model, folder: Path, held: bool, runtime: Runtime
    ) -> None:
        self._borrowing, self._model, self._folder, self._runtime = borrowing, model, folder, runtime
        self._settings, self._held = borrowing.settings, held
        self.scheme = scheme_for(model, self._settings)

    def _matrix(self, name: str, more_rows: int = 0) -> Matrix:
        rows, dim = self._model.words + more_rows, self._settings.vector_dim(self._model.dim)
        return HeldMatrix(rows, dim) if self._held else Strips(self._folder, name, rows, dim)

    @cached_property
    def _spelled(self) -> Matrix:
        return self._matrix("spelled", 1 + self.scheme.buckets * self._borrowing.keeps_ngrams)

    def begin(self) -> tuple[int, Matrix]:
        """Return the steps of smoothing so far with their vectors, which at first are the model's own."""
        needs_first = self._borrowing.spells and not self._spelled.complete
        for step in range(0 if needs_first else self._borrowing.steps, -1, -1):
            if (vectors := self._matrix(f"vectors{step}")).complete:
                self._runtime.report.say(f"resuming the export from {self._folder}")
                return step, vectors
        if not (self._held and self._borrowing.spells and self._runtime.threads > 1):
            return 0, self._store(0, self._units(self._runtime))
        # Both steps leave most threads idle, and here there is room for both.
        aside = replace(self._runtime.within(Share.EARLY_INDEX), report=Reporter(quiet=True))
        with ThreadPoolExecutor(1) as thread:
            indexing = thread.submit(index_ngrams, self._folder, self._model, self.scheme, aside)
            vectors = self._store(0, self._units(self._runtime.beside(Share.EARLY_INDEX)))
        indexing.result()
        return 0, vectors

    def spell(self, vectors: Matrix) -> Matrix:
        """Fit the n-grams. That is done before any smoothing, so it has the model's own `vectors`."""
        if not (spelled := self._spelled).complete:
            Spelling(self._model, self.scheme, vectors, self._runtime).fit(self._folder, spelled)
        if not self._held:  # else the index is the only step that a stop would leave stored
            files.remove(self._folder / INDEX_NAME)
        return_freed_memory()
        return spelled

    def smooth(self, done: int, vectors: Matrix, counts: CountsFile | None) -> Matrix:
        """Return the vectors after the remaining steps, if there are any."""
        runtime = self._runtime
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

    def _units(self, runtime: Runtime) -> Generator[Array]:
        """Yield the model's unit vectors. Those that borrow are centred, or all would borrow their mean."""
        center = self._settings.center or self._settings.smooth or self._settings.subwords
        settings = replace(self._settings, center=center, unit_length=True)
        source, runtime = ModelSource.whole(self._model, settings), runtime.less(WRITER_BYTES)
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

    def _store(self, step: int, batches: Generator[Array]) -> Matrix:
        """Store the vectors after a step, in the strips that the next ones read."""
        words, runtime, vectors = self._model.words, self._runtime, self._matrix(f"vectors{step}")
        strip = vectors.width
        if step < self._borrowing.steps:
            strip = ProductPlan.of(words, vectors.width, runtime).columns
        if step == 0 and self._borrowing.spells:
            strip = min(strip, SpellingPlan.of(words, self.scheme.buckets, vectors.width, runtime).columns)
        return_freed_memory()
        with contextlib.closing(batches):
            vectors.write(range(vectors.width), batches, runtime, strip)
        return_freed_memory()
        return vectors
