"""Borrowing from spelling: rows for n-grams, such that the sum of a word's rows comes near its vector.

This is ridge regression (after Zhao et al. 2018). With u a word's unit vector and z an n-gram's row, it
minimises

    sum over words of log(1 + count) * |u - sum of its z|^2  +  penalty * sum of |z|^2

by coordinate descent: each n-gram in turn takes the row that is best while the others stand still. That
needs in memory only the rows and what is left to explain of each word, its residual. Each column is a
problem of its own, so a thread takes as many columns as fit, and no cut changes a result.

fastText takes the mean of a word's rows, which has the direction of their sum. The rows are therefore stored
times the usual number of n-grams in a word, so that the mean has about the right length too.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import numpy as np

from glove_ooc.exporting.borrowing.matrix import (
    BAND_BYTES,
    LANES,
    WRITER_BYTES,
    Matrix,
    add_row,
    even_width,
    zeros,
)
from glove_ooc.exporting.borrowing.ngram_index import (
    HASHING_BYTES,
    INDEX_NAME,
    PART_BYTES,
    IndexPart,
    NgramIndex,
    index_room,
    word_parts,
    write_index,
)
from glove_ooc.exporting.borrowing.trust import Trust
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.native.instructions import prefetch
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.units import ceil_div, round_up
from glove_ooc.vectors.ngrams import NgramScheme, mean_rows
from glove_ooc.vectors.source import UNKNOWN
from glove_ooc.words import Words

FITTED_WORDS = 1_000_000  # rarer words have little to teach; they only borrow
_PENALTY = np.float32(60)
_SWEEPS = 4
_AHEAD = 24  # entries between asking for a residual and using it
_STEP = 1 << 16  # words whose counts are read at once


def spelling_room(words: int, buckets: int) -> int:
    """Return the least room, which is that of one thread with the narrowest strip."""
    fitted = min(words, FITTED_WORDS)
    return max(index_room(buckets) + 4 * fitted, 4 * fitted + _strip_bytes(fitted, buckets, LANES))


def _strip_bytes(fitted: int, buckets: int, columns: int) -> int:
    """Count the bytes of a strip's rows, beside first the residuals and then the file being written."""
    return 4 * columns * buckets + max(4 * columns * fitted + PART_BYTES, WRITER_BYTES + HASHING_BYTES)


@dataclass(frozen=True)
class SpellingPlan:
    """How the columns are shared out."""

    strip: int  # columns of one thread: few enough that all threads have some, and that these fit
    columns: int  # of all the strips that are fitted at once
    nbytes: int  # that those take

    @staticmethod
    def of(words: int, buckets: int, width: int, runtime: Runtime) -> "SpellingPlan":
        fitted = min(words, FITTED_WORDS)
        room = runtime.room - 4 * fitted
        fitting = (room // runtime.threads - WRITER_BYTES - HASHING_BYTES) // (4 * (buckets + fitted))
        strip = even_width(width, min(fitting, round_up(ceil_div(width, runtime.threads), LANES)))
        each = _strip_bytes(fitted, buckets, strip)
        strips = max(1, min(runtime.threads, room // each, ceil_div(width, strip)))
        return SpellingPlan(strip, min(width, strips * strip), strips * each)


def index_ngrams(folder: Path, model: Model, scheme: NgramScheme, runtime: Runtime) -> None:
    """Store the index of the fitted words, unless the folder has it."""
    if not (folder / INDEX_NAME).exists():
        write_index(folder / INDEX_NAME, model, scheme, min(model.words, FITTED_WORDS), runtime)
        runtime.stop.progressed = True
        return_freed_memory()


class Spelling:
    """The fit of n-grams to a model's vectors.

    Its result is a matrix with the mean of each word's rows, then that of `<unk>`. If it has more rows
    than that, the n-grams' own rows follow.
    """

    def __init__(self, model: Model, scheme: NgramScheme, vectors: Matrix, runtime: Runtime) -> None:
        self._model, self._scheme, self._vectors = model, scheme, vectors
        self._plan = SpellingPlan.of(model.words, scheme.buckets, vectors.width, runtime)
        fitted, trust = min(model.words, FITTED_WORDS), Trust(model)
        counts = (trust.counts(start, min(start + _STEP, fitted)) for start in range(0, fitted, _STEP))
        self._weights = np.concatenate([np.log1p(some).astype(np.float32) for some in counts])
        self._runtime = runtime.less(self._weights.nbytes)

    def fit(self, folder: Path, out: Matrix) -> None:
        """Store the columns that `out` still lacks."""
        runtime, fitted = self._runtime, len(self._weights)
        index_ngrams(folder, self._model, self._scheme, runtime)
        index = NgramIndex(folder / INDEX_NAME, runtime.room - self._plan.nbytes)
        missing, lock = out.missing(self._plan.columns), Lock()

        def step(cells: int) -> None:
            with lock:
                advance(cells)

        work = sum(map(len, missing)) * (_SWEEPS * fitted + out.rows)
        with runtime.report.progress("fitting n-grams", work, "numbers") as advance:
            for columns in missing:
                strips = self._fitted(columns, index, step)
                working = runtime.less(index.nbytes + WRITER_BYTES + strips.nbytes)
                out.write(columns, self._results(strips, len(columns), out.rows, step, working), working)
                del strips

    def _fitted(self, columns: range, index: NgramIndex, advance: Callable[[int], None]) -> Array:
        """Fit some columns of the n-grams' rows. The result is a matrix for each strip, all equally wide."""
        residuals = self._residuals(columns)
        strips = zeros(len(residuals), self._scheme.buckets, self._plan.strip)

        def solve(number: int) -> None:
            rows, change = strips[number], np.empty((1, self._plan.strip), np.float32)
            for _ in range(_SWEEPS):
                for part in index.parts():
                    self._runtime.stop.check()
                    _sweep(part, self._weights, rows, residuals[number], change)
                advance(len(self._weights) * len(columns[number * self._plan.strip :][: self._plan.strip]))
            rows *= np.float32(index.usual)

        self._runtime.each(solve, range(len(strips)))
        return strips

    def _residuals(self, columns: range) -> Array:
        """Read some columns of the fitted words' vectors, as a matrix for each strip."""
        fitted, height, width = len(self._weights), self._vectors.band, self._plan.strip
        strips = zeros(ceil_div(len(columns), width), fitted, width)

        def load(top: int) -> None:
            band = np.zeros((min(height, fitted - top), len(strips) * width), np.float32)
            self._vectors.read_into(band[:, : len(columns)], top, columns.start)
            strips[:, top : top + height] = band.reshape(len(band), -1, width).swapaxes(0, 1)

        held = strips.nbytes + self._runtime.room - self._plan.nbytes
        self._runtime.less(held).each(load, range(0, fitted, height), 4 * BAND_BYTES)
        return strips

    def _results(
        self, strips: Array, width: int, height: int, advance: Callable[[int], None], runtime: Runtime
    ) -> Iterator[Array]:
        """Yield `height` rows of the result in the strips' first `width` columns, a band at a time."""
        band = self._vectors.band

        def means(words: Words) -> Array:
            return mean_rows(self._scheme.hashes(words), strips)[:, :width]

        def own_rows(top: int) -> Array:
            return np.hstack(list(strips[:, top : top + band]))[:, :width]

        parts = itertools.chain(word_parts(self._model, self._model.words), [Words.of([UNKNOWN])])
        words = (part.slice(top, top + band) for part in parts for top in range(0, len(part), band))
        tops = range(0, height - self._model.words - 1, band)
        for rows in itertools.chain(
            runtime.map(means, words, HASHING_BYTES), runtime.map(own_rows, tops, BAND_BYTES)
        ):
            advance(rows.size)
            yield rows


@kernel
def _sweep(part: IndexPart, weights: Array, rows: Array, residuals: Array, change: Array) -> None:
    """Give each n-gram of the part its best row, and keep the residuals in step."""
    if rows.shape[1] == LANES:  # many threads each have such a strip, and a constant removes the inner loops
        _descend(part, weights, rows, residuals, change, LANES)
    else:
        _descend(part, weights, rows, residuals, change, rows.shape[1])


@inline
def _descend(
    part: IndexPart, weights: Array, rows: Array, residuals: Array, change: Array, width: int
) -> None:
    words = part.words.view(np.uint32)
    for k in range(len(part.ends) - 1):
        start, stop = np.uint64(part.ends[k]), np.uint64(part.ends[k + 1])
        if start == stop:
            continue
        for column in range(width):
            change[0, column] = -_PENALTY * rows[part.first + k, column]
        curvature, odd, before = _PENALTY, 1, -1
        for at in range(start, stop):
            later = signed(words[np.uint64(min(signed(at) + _AHEAD, len(words) - 1))])
            prefetch(weights, later)
            prefetch(residuals, width * later)
            add_row(change, 0, residuals, signed(words[at]), weights[words[at]], width)
            # A word that is listed m times adds its weight m^2 times, and m^2 = 1 + 3 + ... + (2m - 1).
            odd, before = odd + 2 if words[at] == before else 1, signed(words[at])
            curvature += np.float32(odd) * weights[words[at]]
        step = np.float32(1) / curvature
        add_row(rows, part.first + k, change, 0, step, width)
        for at in range(start, stop):
            add_row(residuals, signed(words[at]), change, 0, -step, width)
