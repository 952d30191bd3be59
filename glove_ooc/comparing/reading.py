"""Reading the corpora of a comparison into stored pieces, in one pass that can be carried on."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from glove_ooc.comparing import sums
from glove_ooc.comparing.groups import Grouping, LineGroups, Lines
from glove_ooc.comparing.pieces import BUCKETS, END, Bookmark, KnownTokens, StoredPieces, line_lengths
from glove_ooc.corpus import PEAK_BYTES_PER_BYTE, Corpus, Cursor, Tokens
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.units import KIB, MIB
from glove_ooc.vectors.store import VectorStore
from glove_ooc.vocabulary.cutting import TextCutter
from glove_ooc.words import MISSING

_LARGEST_PIECE, _SMALL_PIECE = 2 * MIB, 256 * KIB  # below that, fewer threads with larger pieces do better
_BYTES_PER_BYTE = PEAK_BYTES_PER_BYTE + 64  # at worst, each byte is a line with its group and its bucket
_EXAMPLES = 8
_NO_TOKENS = KnownTokens(np.empty(0, np.int32), np.empty(0, np.int64), np.zeros(1, np.int32), 0, ())


@dataclass(frozen=True)
class _LookedUp:
    """A piece before its groups have their numbers, which depend on the pieces before it."""

    ids: Array
    rows: Array
    groups: LineGroups
    lengths: Array  # of the lines
    lines: Lines
    unknown_tokens: int
    ungrouped_tokens: int
    bad_lines: int


class Reader:
    """Read corpora into the pieces in `folder`. A token's contexts are at most `reach` away."""

    def __init__(
        self, corpora: Sequence[Corpus], grouping: Grouping, store: VectorStore, reach: int, folder: Path
    ) -> None:
        self._corpora, self._grouping, self._store, self._reach = corpora, grouping, store, reach
        self._folder, self._pieces = folder, StoredPieces(folder)

    def complete(self, runtime: Runtime) -> Bookmark:
        """Read whatever is not stored yet, and return the totals."""
        at = self._pieces.bookmark(self._pieces.count())
        at = replace(at, groups=at.groups or self._grouping.chosen)
        while at.corpus < len(self._corpora):
            with self._corpora[at.corpus].grouped(at.cursor, self._folder, runtime) as left:
                at = self._read(at, left)
            # An empty piece marks the end of a corpus, so that a resume leaves the next one's events alone.
            at = replace(at, corpus=at.corpus + 1, cursor=Cursor(), consumed=0, taken=0, tail=())
            self._pieces.store(self._pieces.count(), _NO_TOKENS, at)
        return at

    def _read(self, at: Bookmark, runtime: Runtime) -> Bookmark:
        corpus, phrases = self._corpora[at.corpus], self._store.phrase_index(runtime)
        ahead = corpus.ahead(runtime := runtime.less(phrases.nbytes))
        size = self._piece_bytes(runtime.less(ahead.nbytes))
        step, each = runtime.less(ahead.nbytes).within(Share.COMPARED_PIECES), size * _BYTES_PER_BYTE
        pieces = corpus.pieces(size, at.cursor, self._folder, ahead)
        cutter = TextCutter(corpus.settings, phrases, step, each)
        look_up = functools.partial(self._look_up, at.corpus)
        looked_up = cutter.map(look_up, pieces, Lines.of, at.taken, step, each)
        stored = step.map(
            self._store_piece, enumerate(self._in_order(looked_up, at), self._pieces.count()), each
        )
        progress = runtime.report.progress("reading", corpus.size, "B", at.consumed)
        with contextlib.closing(pieces), contextlib.closing(stored), progress as advance:
            for after in stored:
                advance(after.consumed - at.consumed)
                at, runtime.stop.progressed = after, True
        return at

    def _piece_bytes(self, runtime: Runtime) -> int:
        """Choose a size at which the worst piece, of short and distinct words, can also be added up."""
        fitting = Share.COMPARED_PIECES.of(runtime.room) // _BYTES_PER_BYTE
        size = max(fitting // (runtime.threads + 1), min(_SMALL_PIECE, fitting // 2))
        adding = Share.COMPARED_PIECES.of(runtime.room) // sums.piece_bytes(4, 1, self._store.dim) * 4
        return max(KIB, min(_LARGEST_PIECE, size, adding))

    def _look_up(self, corpus: int, tokens: Tokens, lines: Lines) -> _LookedUp:
        rows = self._store.find(tokens.words)
        known = rows != MISSING
        ids = tokens.ids.view(np.int32)  # in which a line end is END, and so takes the last of a list
        ids = ids[np.append(known, True)[ids]]
        lengths = line_lengths(ids)
        groups = self._grouping.groups(lines, len(lengths), corpus)
        grouped = groups.places != MISSING
        if left_out := int(lengths[~grouped].sum()):
            ids = ids[(ids == END) | np.repeat(grouped, lengths + 1)[:-1]]
        return _LookedUp(
            np.append(np.cumsum(known) - 1, END).astype(np.int32)[ids],
            rows[known],
            groups,
            lengths * grouped,
            lines,
            int(tokens.counts[~known].sum()),
            left_out,
            int(tokens.bad_lines),
        )

    def _in_order(
        self, pieces: Iterable[tuple[_LookedUp, int]], at: Bookmark
    ) -> Iterator[tuple[KnownTokens, Bookmark]]:
        """Number each piece's groups, and put the end of the piece before in front of it."""
        for piece, taken in pieces:
            names = self._grouping.joined(at.groups, piece.groups.names)
            # The last number is for MISSING, whose lines are empty.
            numbers = [*map(names.index, piece.groups.names), 0]
            groups = np.array(numbers)[piece.groups.places]
            buckets = groups * BUCKETS + self._grouping.buckets(piece.lines, len(groups), at.files)
            ids = np.concatenate([len(piece.rows) + np.arange(len(at.tail)), piece.ids], dtype=np.int32)
            rows = np.append(piece.rows, np.array(at.tail, np.int64))
            unfinished = int(piece.lengths[-1]) if len(groups) > 1 else len(ids)
            tokens = np.bincount(groups, piece.lengths, len(names)).astype(np.int64)
            tokens[: len(at.tokens)] += np.array(at.tokens, np.int64)
            known = KnownTokens(ids, rows, buckets.astype(np.int32), len(at.tail), at.tokens)
            at = replace(
                at,
                cursor=piece.lines.after,
                consumed=at.consumed + piece.lines.consumed,
                taken=taken,
                tail=tuple(rows[ids[len(ids) - min(unfinished, self._reach) :]].tolist()),
                files=at.files + piece.lines.ended_files,
                groups=names,
                left_out=tuple(dict.fromkeys([*at.left_out, *piece.groups.left_out]))[:_EXAMPLES],
                tokens=tuple(tokens[: len(names)].tolist()),
                unknown_tokens=at.unknown_tokens + piece.unknown_tokens,
                ungrouped_tokens=at.ungrouped_tokens + piece.ungrouped_tokens,
                bad_lines=at.bad_lines + piece.bad_lines,
                most_ids=max(at.most_ids, len(ids)),
                most_rows=max(at.most_rows, len(rows)),
            )
            yield known, at

    def _store_piece(self, numbered: tuple[int, tuple[KnownTokens, Bookmark]]) -> Bookmark:
        number, (piece, after) = numbered
        self._pieces.store(number, piece, after)
        return after
