"""A vector for each line of a corpus, a piece of text at a time."""

import dataclasses
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import LINE_END, PEAK_BYTES_PER_BYTE, Cursor, Piece, Tokens
from glove_ooc.embedding.pooling import line_means
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import EmbedSettings, TextSettings
from glove_ooc.units import KIB, MIB
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.frequencies import Frequencies
from glove_ooc.vectors.store import VectorStore
from glove_ooc.vocabulary.cutting import TextCutter
from glove_ooc.words import MISSING

_USUAL_PIECE = MIB  # a piece's words then stay in the processor's cache
_PIECE_PER_THREAD = 64 * KIB  # each piece takes the GIL for a while, so many threads need larger ones
_LARGEST_PIECE = 4 * MIB
_SMALL_PIECE = 64 * KIB  # below this, fewer threads with larger pieces do better
_LOOK_UP_BYTES = 80  # for each byte of a piece, while its words are Python objects
_READING_BYTES = 6 * MIB  # the rows of the store, or of its n-grams, that one thread reads at once
_EXAMPLES = 5


@dataclass(frozen=True)
class Embedded:
    """What `embed` met in a corpus."""

    documents: int = 0
    empty: int = 0  # the documents that got zeros, having no word with a vector
    tokens: int = 0
    unknown_tokens: int = 0  # those that the vectors lack
    spelled_tokens: int = 0  # of the unknown ones, those that got a vector from their spelling
    bad_lines: int = 0  # that errors="skip" left empty
    unknown_examples: tuple[str, ...] = ()

    def __add__(self, other: "Embedded") -> "Embedded":
        *sums, examples = (a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        return dataclasses.replace(
            Embedded(*sums), unknown_examples=tuple(dict.fromkeys(examples))[:_EXAMPLES]
        )


@dataclass(frozen=True)
class Bookmark:
    """All that is needed to carry on after a piece."""

    cursor: Cursor = dataclasses.field(default_factory=Cursor)
    consumed: int = 0  # bytes of the corpus
    taken: int = 0  # the tokens after the piece that its last phrase has used
    running: tuple[float, ...] = ()  # the sums of its unfinished line
    found: Embedded = dataclasses.field(default_factory=Embedded)


class _Pooled(NamedTuple):
    """A piece's documents, but for its first line, which may have begun in an earlier piece."""

    head: Array  # the ids of that line, with its end if the piece has it
    vectors: Array  # by id
    weights: Array
    means: Array  # of the other lines that end in the piece
    running: Array  # the sums of what follows those
    found: Embedded


class Embedder:
    """Turns pieces into rows. The bytes depend neither on where the pieces are cut nor on the threads."""

    def __init__(
        self, store: VectorStore, text: TextSettings, settings: EmbedSettings, runtime: Runtime
    ) -> None:
        """Prepare to embed within `runtime`, which has the room that the store leaves."""
        self._store, self._text, self._settings = store, text, settings
        self._frequencies = Frequencies(len(store), store.tokens)
        self._spells = settings.unknown == "spelling"
        self._phrases = store.phrase_index(runtime)
        self._held = self._phrases.nbytes
        # At worst each byte is a document, or each three are a word whose vector is held three times.
        self._bytes_per_byte = PEAK_BYTES_PER_BYTE + _LOOK_UP_BYTES + 4 * store.dim

    def piece_bytes(self, runtime: Runtime) -> int:
        room = self._pooling(runtime).room

        def size(pieces: int) -> int:
            return (room // pieces - _READING_BYTES) // self._bytes_per_byte

        wanted = min(max(_USUAL_PIECE, _PIECE_PER_THREAD * runtime.threads), _LARGEST_PIECE)
        return max(1, min(wanted, max(size(4 + runtime.threads // 8), min(_SMALL_PIECE, size(2)))))

    def _pooling_bytes(self, tokens: Tokens) -> int:
        """Count what pooling a piece takes, which is mostly far below the worst for its size."""
        lines = len(tokens.ids) - int(tokens.counts.sum())
        vectors = 4 * self._store.dim * (3 * len(tokens.words) + lines + 1)
        return _READING_BYTES + 8 * len(tokens.ids) + _LOOK_UP_BYTES * len(tokens.words.text) + vectors

    def _pooling(self, runtime: Runtime) -> Runtime:
        return runtime.less(self._held).beside(Share.DOCUMENT_TOKENS)

    def rows(
        self, pieces: Iterable[Piece], at: Bookmark, runtime: Runtime
    ) -> Generator[tuple[Array, Bookmark]]:
        """Yield the rows of the documents that end in each piece of `piece_bytes`, starting `at`."""
        size, early = self.piece_bytes(runtime), runtime.less(self._held).within(Share.DOCUMENT_TOKENS)
        pooling = TextCutter(self._text, self._phrases, early, 2 * size * PEAK_BYTES_PER_BYTE).map(
            lambda tokens, place: (self._pool(tokens), place),
            pieces,
            lambda piece: (piece.after, piece.consumed),
            at.taken,
            self._pooling(runtime).less(size * self._bytes_per_byte + _READING_BYTES),  # any may be the worst
            self._pooling_bytes,
        )
        running = np.array(at.running or [0.0] * (self._store.dim + 1))
        for (pooled, (cursor, consumed)), taken in pooling:
            first = self._finished(line_means(pooled.head, pooled.vectors, pooled.weights, running))
            running = pooled.running if len(first) else running
            found = at.found + pooled.found + Embedded(len(first), _empty(first))
            at = Bookmark(cursor, at.consumed + consumed, taken, tuple(running.tolist()), found)
            pooled.means[: len(first)] = first
            yield pooled.means, at
            del pooled

    def _pool(self, tokens: Tokens) -> _Pooled:
        store, rows = self._store, self._store.find(tokens.words)
        known = np.flatnonzero(rows != MISSING)
        unknown = np.flatnonzero((rows == MISSING) & (tokens.counts > 0))
        vectors, counts = np.zeros((len(rows), store.dim), np.float32), np.zeros(len(rows), np.int64)
        vectors[known], counts[known] = store.take(rows[known]), store.counts[rows[known]]
        if self._spells and len(unknown):
            vectors[unknown] = store.spelled(tokens.words.take(unknown))
        weights = np.asarray(vectors.any(axis=1), np.float64)
        spelled = int(tokens.counts[unknown] @ weights[unknown])
        if self._settings.word_weights == "frequency":
            weights *= self._frequencies.weights(rows, counts)

        ends = tokens.ids == LINE_END
        head = tokens.ids[: int(ends.argmax()) + 1 if ends.any() else None]
        # The first row is only a place for the first line's, which must wait for the pieces before.
        running = np.zeros(store.dim + 1)
        means = self._finished(line_means(tokens.ids[len(head) - ends.any() :], vectors, weights, running))
        found = Embedded(
            documents=len(means[1:]),
            empty=_empty(means[1:]),
            tokens=int(tokens.counts.sum()),
            unknown_tokens=int(tokens.counts[unknown].sum()),
            spelled_tokens=spelled,
            bad_lines=int(tokens.bad_lines),
            unknown_examples=tuple(tokens.words.take(unknown[:_EXAMPLES])),
        )
        return _Pooled(head, vectors, weights, means, running, found)

    def _finished(self, means: Array) -> Array:
        if self._settings.unit_length:
            scale_to_unit(means)
        return means


def _empty(means: Array) -> int:
    return len(means) - int(np.count_nonzero(means.any(axis=1)))
