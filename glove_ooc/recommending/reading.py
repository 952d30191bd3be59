"""A corpus as batches of whole histories."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import numpy as np

from glove_ooc.corpus import LINE_END, PEAK_BYTES_PER_BYTE, Corpus, Cursor, Piece, Tokens
from glove_ooc.native import Array
from glove_ooc.recommending.histories import Histories
from glove_ooc.recommending.history_file import Named, Tally
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.units import MIB
from glove_ooc.vectors.store import VectorStore
from glove_ooc.vocabulary.cutting import TextCutter
from glove_ooc.words import MISSING, Words

_BYTES_PER_BYTE = PEAK_BYTES_PER_BYTE + 48  # of a piece: its tokens, and their rows
_STEPS = 4  # that share the room: tokenising, joining phrases, looking up, and the unfinished history
_UNFINISHED_BYTES = 32  # for each item of a history, with its copies, and the pieces beside it
_MANY_UNKNOWN = 0.5  # of the items


def read_histories(
    corpus: Corpus, store: VectorStore, folder: Path, tally: Tally, runtime: Runtime
) -> Generator[Named]:
    """Yield the histories that end in each piece. An event log must have been `grouped` in `folder`."""
    phrases, ahead = store.phrase_index(runtime), corpus.ahead(runtime)
    runtime = runtime.less(phrases.nbytes + ahead.nbytes)
    step = runtime.less(runtime.room - runtime.room // _STEPS)
    size = max(1, min(MIB, step.room // (_BYTES_PER_BYTE * min(4, runtime.threads + 1))))
    each, unfinished = size * _BYTES_PER_BYTE, np.empty(0, np.int32)

    def note(piece: Piece) -> tuple[Words, int]:
        return piece.labels[0] if piece.labels else Words.of([]), piece.consumed

    def look_up(some: Tokens, noted: tuple[Words, int]) -> tuple[Tokens, Array, Words, int]:
        return some, store.find(some.words), *noted

    cut = corpus.pieces(size, Cursor(), folder, ahead)
    found = TextCutter(corpus.settings, phrases, step, each).map(look_up, cut, note, 0, step, each)
    with closing(cut), closing(found), runtime.report.progress("reading", corpus.size, "B") as advance:
        for (some, rows, names, consumed), _ in found:
            _count(some, rows, tally)
            ends = np.flatnonzero(some.ids == LINE_END)
            items = np.concatenate([unfinished, rows[some.ids[some.ids != LINE_END]]], dtype=np.int32)
            starts = np.append(0, len(unfinished) + ends - np.arange(len(ends)))
            unfinished = items[starts[-1] :]
            runtime.require(
                _UNFINISHED_BYTES * len(unfinished), f"a history of over {len(unfinished):,} items"
            )
            yield Named(Histories(items[: starts[-1]], starts), names.slice(0, len(ends)))
            advance(consumed)


def warn_of_unknown_items(tally: Tally, store: VectorStore, report: Reporter) -> None:
    if tally.unknown_items > _MANY_UNKNOWN * tally.items:
        report.warn(
            f"most items are not in {store.path}, such as {tally.unknown_example[:40]!r}:"
            " check --column and the other options that say how histories are read"
        )


def _count(tokens: Tokens, rows: Array, tally: Tally) -> None:
    unknown = np.flatnonzero((rows == MISSING) & (tokens.counts > 0))
    tally.items += int(tokens.counts.sum())
    tally.unknown_items += int(tokens.counts[unknown].sum())
    tally.bad_lines += int(tokens.bad_lines)
    if len(unknown) and not tally.unknown_example:
        tally.unknown_example = tokens.words[int(unknown[0])]
