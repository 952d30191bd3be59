"""A counting job: some spooled pieces, mapped to word ids, become one sorted run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.counts.pairs import scale_of
from glove_ooc.counts.proof import Counted, implied_sum
from glove_ooc.counts.unordered_lines import LineGatherer
from glove_ooc.counts.unordered_rows import BYTES_PER_MEMBER, count_lines
from glove_ooc.counts.window_rows import BYTES_PER_COLUMN, BYTES_PER_TOKEN, Chunk, count_rows
from glove_ooc.native import Array
from glove_ooc.native.hashing import draw, mix
from glove_ooc.native.jit import kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.packed import write_run
from glove_ooc.sort.runs import Span
from glove_ooc.units import MIB, ceil_div
from glove_ooc.vocabulary.reading import Reading
from glove_ooc.vocabulary.spool import SpooledPiece
from glove_ooc.words import MISSING, PART_WORDS

_LARGEST_CHUNK = 1 << 30  # positions have 32 bits, and a chunk is what an interruption can cost
_MOST_MEMBERS = 1 << 26
# First its chance to outlast subsampling and its mark in a line, and then where its positions start.
_BYTES_PER_WORD = 5


def plan_chunks(reading: Reading, gaps: Sequence[Span], unordered: bool, runtime: Runtime) -> list[Span]:
    """Cover the gaps with spans of pieces that fit the room, and are about equally large."""
    words = len(reading.vocabulary)
    room = runtime.room - reading.lookup.nbytes - _BYTES_PER_WORD * words
    working = min(Share.ROW_WORK.of(room), max(64 * MIB * runtime.threads, 2 * BYTES_PER_COLUMN * words))
    most = (room - working) // (BYTES_PER_MEMBER if unordered else BYTES_PER_TOKEN)
    if unordered:  # a chunk may also have a line that began before it, and each token has many pairs
        most = min(_MOST_MEMBERS, max(most - words, most // 4))
    most = max(1, min(_LARGEST_CHUNK, most))
    spans, sizes = [], reading.pieces["ids"]
    for start, stop in gaps:
        total = int(sizes[start:stop].sum())
        even = total // max(ceil_div(total, most), runtime.cluster.workers if runtime.cluster else 1)
        size = 0
        for number in range(start, stop):
            if size and (size > even or size + int(sizes[number]) > most):
                spans.append((start, number))
                start, size = number, 0
            size += int(sizes[number])
        spans.append((start, stop))
    return spans


@dataclass(frozen=True)
class ChunkJob:
    folder: Path
    span: Span
    settings: WindowSettings

    def store(self, path: Path, runtime: Runtime) -> Span:
        if not path.exists():  # a job may run twice
            counted = self.pairs(runtime)
            write_run(path, counted.proved(self.settings.context == "both", path), {"total": counted.implied})
        return self.span

    def pairs(self, runtime: Runtime) -> Counted:
        reading = Reading(self.folder)
        words = len(reading.vocabulary)
        if self.settings.unordered:
            scale = scale_of(self.settings)
            lines, implied = _Mapper(reading, self.settings, runtime).lines(self.span, runtime).finish(scale)
            held = BYTES_PER_MEMBER * len(lines.tokens) + _BYTES_PER_WORD * words
            return Counted(count_lines(lines, words, scale, runtime.less(held)), implied)
        chunk = _Mapper(reading, self.settings, runtime).chunk(self.span, runtime)
        held = BYTES_PER_TOKEN * len(chunk.tokens) + _BYTES_PER_WORD * words
        batches = count_rows(chunk, words, self.settings, runtime.less(held))
        return Counted(batches, implied_sum(chunk, self.settings, runtime))


class _Mapper:
    """Turns pieces into word ids, without the tokens that the vocabulary or subsampling drops."""

    def __init__(self, reading: Reading, settings: WindowSettings, runtime: Runtime) -> None:
        self.reading, self.settings = reading, settings
        self.find, self.chances = reading.lookup.opened(runtime), _chances(reading, settings.subsample)
        self.nbytes = reading.lookup.nbytes + _BYTES_PER_WORD * len(reading.vocabulary)
        self.tokens_before, self.words_before = (
            reading.pieces[name].cumsum() - reading.pieces[name] for name in ("tokens", "words")
        )

    def chunk(self, span: Span, runtime: Runtime) -> Chunk:
        pieces = self.reading.pieces[span[0] : span[1]]
        overlap = self._overlap(span[0])
        own = filled = 1 + len(overlap)
        tokens = np.empty(own + int(pieces["ids"].sum()) + 1, np.uint32)
        tokens[0], tokens[1:own] = LINE_END, overlap
        working = runtime.less(tokens.nbytes + self.nbytes)
        bytes_each = self.reading.piece_bytes(*span)
        working = working.within(Share.TRANSLATED_PIECES)  # threads translate pieces, and others copy them in

        def placed() -> Iterator[tuple[Array, Array]]:
            nonlocal filled
            for ids in working.map(self.piece, range(*span), bytes_each):
                yield tokens[filled : filled + len(ids)], ids
                filled += len(ids)

        working.each(lambda both: np.copyto(*both), placed(), bytes_each)
        tokens[filled] = LINE_END
        return Chunk(tokens[: filled + 1], own)

    def _overlap(self, number: int) -> Array:
        """Read a window's worth of tokens before piece `number`, as far as they are on its first line."""
        overlap = np.empty(0, np.uint32)
        while number > 0 and len(overlap) < self.settings.window:
            number -= 1
            overlap = np.concatenate([self.piece(number)[len(overlap) - self.settings.window :], overlap])
            if len(line_ends := np.flatnonzero(overlap == LINE_END)):
                return overlap[line_ends[-1] + 1 :]
        return overlap

    def lines(self, span: Span, runtime: Runtime) -> LineGatherer:
        """Gather the lines that end in the span's pieces, however long before them the first began."""
        pieces, words = self.reading.pieces, len(self.reading.vocabulary)
        ends_line = pieces["ids"] > pieces["tokens"]
        start, stop = span
        earlier = np.flatnonzero(ends_line[:start])
        first = int(earlier[-1]) if len(earlier) else 0
        most_ids = min(words, int(pieces["ids"][first:start].sum())) + int(pieces["ids"][start:stop].sum())
        gatherer = LineGatherer(most_ids, words, self.chances, self.settings.seed)
        numbers = range(first, stop) if ends_line[start:stop].any() else range(0)
        working = runtime.less(8 * most_ids + self.nbytes).within(Share.TRANSLATED_PIECES)
        read = working.map(self._read, numbers, self.reading.piece_bytes(first, stop))
        for number, (ids, word_ids) in zip(numbers, read, strict=True):
            others = np.flatnonzero(ids == LINE_END).max(initial=-1) + 1 if number < start else 0
            position = int(self.tokens_before[number] + np.count_nonzero(ids[:others] != LINE_END))
            gatherer.add(ids[others:], word_ids, position)
        return gatherer

    def _read(self, number: int) -> tuple[Array, Array]:
        """Read a piece's local ids, and the word id of each local id."""
        piece = SpooledPiece(self.reading.spool.path(number))
        return piece.ids(), piece.word_ids(self.find, int(self.words_before[number]))

    def piece(self, number: int) -> Array:
        ids, word_ids = self._read(number)
        chances = self.chances[word_ids] if len(self.chances) else np.ones(len(word_ids), np.float32)
        return ids[: _translate(ids, word_ids, chances, self.settings.seed, int(self.tokens_before[number]))]


def _chances(reading: Reading, subsample: float | None) -> Array:
    """Work out each word's chance that a token outlasts subsampling. The result is empty if all do."""
    chances = np.empty(len(reading.vocabulary) if subsample else 0, np.float32)
    for start in range(0, len(chances), PART_WORDS):
        counts = reading.vocabulary.file.read("word_counts", start, start + PART_WORDS)
        ratios = (subsample or 0) * reading.summary.kept_tokens / counts.clip(1)
        chances[start : start + PART_WORDS] = np.sqrt(ratios).clip(max=1)
    return chances


@kernel
def _translate(ids: Array, word_ids: Array, chances: Array, seed: int, position: int) -> int:
    """Replace local ids in place. A token's fate depends on the seed and its position in the corpus alone."""
    stream = mix(np.uint64(seed))
    filled = np.uint64(0)
    for k in range(len(ids)):
        local = ids[k]
        if local == LINE_END:
            ids[filled] = local
            filled += np.uint64(1)
            continue
        bits = draw(stream, position) >> np.uint64(40)
        position += 1
        ids[filled] = word_ids[local]
        filled += np.uint64(
            (word_ids[local] != MISSING) & (np.int32(bits) < chances[local] * np.float32(1 << 24))
        )
    return signed(filled)
