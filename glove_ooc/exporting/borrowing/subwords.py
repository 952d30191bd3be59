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
from dataclasses import replace
from pathlib import Path
from threading import Lock

import numpy as np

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
from glove_ooc.exporting.borrowing.strips import LANES, WRITER_BYTES, Strips, add_row, even_width, zeros
from glove_ooc.exporting.borrowing.trust import Trust
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.native.instructions import prefetch
from glove_ooc.native.jit import kernel, signed
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.units import ceil_div, round_up
from glove_ooc.vectors.ngrams import NgramScheme, mean_rows
from glove_ooc.vectors.transforms import UNKNOWN
from glove_ooc.words import Words

FITTED_WORDS = 1_000_000  # rarer words have little to teach; they only borrow
_PENALTY = np.float32(60)
_SWEEPS = 4
_AHEAD = 24  # entries between asking for a residual and using it
_STEP = 1 << 16  # words whose counts are read at once


def spelling_room(words: int, buckets: int) -> int:
    """The least room, which is that of one thread with the narrowest strip."""
    fitted = min(words, FITTED_WORDS)
    return max(index_room(buckets) + 4 * fitted, 4 * fitted + _strip_bytes(fitted, buckets, LANES))


def _strip_bytes(fitted: int, buckets: int, columns: int) -> int:
    """The rows, beside first the residuals and then the file being written."""
    return 4 * columns * buckets + max(4 * columns * fitted + PART_BYTES, WRITER_BYTES + HASHING_BYTES)


def spelling_width(words: int, buckets: int, width: int, runtime: Runtime) -> int:
    """The columns that a thread takes: few enough that all threads have some, and that these fit."""
    fitted = min(words, FITTED_WORDS)
    each = (runtime.room - 4 * fitted) // runtime.threads - WRITER_BYTES - HASHING_BYTES
    shared = round_up(ceil_div(width, runtime.threads), LANES)
    return even_width(width, min(shared, each // (4 * (buckets + fitted))))


class Spelling:
    """The fit of n-grams to a model's vectors.

    Its result is a matrix with the mean of each word's rows, then that of `<unk>`. If it has more rows
    than that, the n-grams' own rows follow.
    """

    def __init__(self, model: Model, scheme: NgramScheme, vectors: Strips, runtime: Runtime) -> None:
        self._model, self._scheme, self._vectors, self._runtime = model, scheme, vectors, runtime
        fitted, trust = min(model.words, FITTED_WORDS), Trust(model)
        counts = (trust.counts(start, min(start + _STEP, fitted)) for start in range(0, fitted, _STEP))
        self._weights = np.concatenate([np.log1p(some).astype(np.float32) for some in counts])

    def fit(self, folder: Path, out: Strips) -> None:
        """Store the columns that `out` still lacks."""
        runtime, buckets, fitted = self._runtime, self._scheme.buckets, len(self._weights)
        if not (folder / INDEX_NAME).exists():
            write_index(folder / INDEX_NAME, self._model, self._scheme, fitted, runtime.less(4 * fitted))
            runtime.stop.progressed = True
            return_freed_memory()
        index, lock = NgramIndex(folder / INDEX_NAME), Lock()
        width = spelling_width(fitted, buckets, out.width, runtime)
        missing, keeps_rows = out.missing(width), out.rows > self._model.words + 1
        at_once = (runtime.room - self._weights.nbytes) // _strip_bytes(fitted, buckets, width)

        def fit_strip(columns: range) -> None:
            rows = self._solve(index, columns, step)
            out.write(columns, itertools.chain(self._means(rows, step), [rows] if keeps_rows else []))
            runtime.stop.progressed = True

        def step(words: int) -> None:
            with lock:
                advance(words)

        work = len(missing) * (_SWEEPS * fitted + self._model.words + 1)
        with runtime.report.progress("fitting n-grams", work, "words") as advance:
            replace(runtime, threads=max(1, min(runtime.threads, at_once))).each(fit_strip, missing)

    def _solve(self, index: NgramIndex, columns: range, advance: Callable[[int], None]) -> Array:
        rows, residuals = (zeros(size, len(columns)) for size in (self._scheme.buckets, len(self._weights)))
        self._vectors.read_into(residuals, 0, columns.start)
        change = np.empty((1, len(columns)), np.float32)
        for _ in range(_SWEEPS):
            for part in index.parts():
                self._runtime.stop.check()
                _sweep(part, self._weights, rows, residuals, change)
            advance(len(residuals))
        rows *= np.float32(index.usual)
        return rows

    def _means(self, rows: Array, advance: Callable[[int], None]) -> Iterator[Array]:
        for words in itertools.chain(word_parts(self._model, self._model.words), [Words.of([UNKNOWN])]):
            self._runtime.stop.check()
            for start in range(0, len(words), self._vectors.band):
                yield mean_rows(self._scheme.hashes(words.slice(start, start + self._vectors.band)), rows)
            advance(len(words))


@kernel
def _sweep(part: IndexPart, weights: Array, rows: Array, residuals: Array, change: Array) -> None:
    """Give each n-gram of the part its best row, and keep the residuals in step."""
    width, words = rows.shape[1], part.words
    for k in range(len(part.ends) - 1):
        start, stop = part.ends[k], part.ends[k + 1]
        if start == stop:
            continue
        for column in range(width):
            change[0, column] = -_PENALTY * rows[part.first + k, column]
        curvature, odd = _PENALTY, 1
        for at in range(start, stop):
            later = signed(words[min(at + _AHEAD, len(words) - 1)])
            prefetch(weights, later)
            prefetch(residuals, width * later)
            add_row(change, 0, residuals, signed(words[at]), weights[words[at]])
            # A word that is listed m times adds its weight m^2 times, and m^2 = 1 + 3 + ... + (2m - 1).
            odd = odd + 2 if at > start and words[at] == words[at - 1] else 1
            curvature += np.float32(odd) * weights[words[at]]
        step = np.float32(1) / curvature
        add_row(rows, part.first + k, change, 0, step)
        for at in range(start, stop):
            add_row(residuals, signed(words[at]), change, 0, -step)
