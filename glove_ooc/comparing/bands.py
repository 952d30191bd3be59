"""Scoring words a band at a time. A band is as many words as the room has sums for.

Each band takes one pass over the stored pieces, and its scores are stored under the range of its words.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.comparing import sums
from glove_ooc.comparing.pieces import Bookmark, StoredPieces
from glove_ooc.comparing.scores import SCORE, Scorer
from glove_ooc.native import Array
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage.arrays import ArrayFile, write_flat
from glove_ooc.storage.checked_json import Format
from glove_ooc.units import GIB, MIB
from glove_ooc.vectors.blas import one_blas_thread
from glove_ooc.vectors.store import VectorStore

BAND_NAMES = RunFolder.names(r"scores\w+")
_BAND = Format("compared words", 1)
_LARGEST_SUMS = 8 * GIB  # so that a kill costs little
_READING_BYTES = 3 * MIB  # the rows of the store that one thread reads at once


@dataclass(frozen=True)
class StoredText:
    """The stored pieces, with all that gives them a meaning."""

    pieces: StoredPieces
    end: Bookmark
    store: VectorStore
    window: Array


def score_words(
    words: Array, text: StoredText, scorer: Scorer, folder: Path, name: str, runtime: Runtime
) -> Array:
    """Return SCORE [words, groups] for rows of the store in rising order. `name` tells the question."""
    bands, folds, dim = RunFolder(folder, f"scores{name}"), scorer.folds, text.store.dim
    adding = sums.piece_bytes(text.end.most_ids, text.end.most_rows, dim) + _READING_BYTES
    working, word_bytes = max(adding, scorer.batch_bytes), sums.word_bytes(len(folds), dim)
    runtime.require(working + scorer.batch * word_bytes, f"comparing {len(folds):,} folds")
    for_threads = min((runtime.threads + 1) * working, max(working, Share.SUMMING.of(runtime.room)))
    for_sums = min(runtime.room - for_threads, _LARGEST_SUMS)
    most = max(1, for_sums // (scorer.batch * word_bytes)) * scorer.batch
    starts = range(bands.reached(), len(words), most)
    # Neighbouring pieces are in the same fold, whose lock they would wait for.
    shuffled = np.random.default_rng(0).permutation(text.pieces.count()).tolist()

    def store_band(first: int, advance: Callable[[int], object]) -> None:
        band = words[first : first + most]
        added, left = sums.Sums(band, text.store, folds, text.window), runtime.less(len(band) * word_bytes)
        for _ in left.map(
            lambda number: added.add(text.pieces.load(number), left.stop.check), shuffled, adding
        ):
            advance(1)
        _store(bands.path((first, first + len(band))), band, added.totals, scorer, left)

    progress = runtime.report.progress("comparing", len(starts) * len(shuffled), "pieces")
    with progress as advance, one_blas_thread():
        for first in starts:
            store_band(first, advance)
            runtime.stop.progressed = True
            return_freed_memory()
    scores = np.empty((len(words), len(folds.tokens)), SCORE)
    for first, stop in bands.spans():
        ArrayFile(bands.path((first, stop)), _BAND).read("scores", out=scores[first:stop].reshape(-1))
    return scores


def _store(path: Path, words: Array, totals: Array, scorer: Scorer, runtime: Runtime) -> None:
    def score(start: int) -> Array:
        return scorer.score(words[start : start + scorer.batch], totals[start : start + scorer.batch])

    progress = runtime.report.progress("testing", len(words), "words")
    with write_flat(path, _BAND, {"scores": SCORE}) as writer, progress as advance:
        for scores in runtime.map(score, range(0, len(words), scorer.batch), scorer.batch_bytes):
            writer.append(scores=scores.reshape(-1))
            advance(len(scores))
