"""Counting the pairs of a chunk of tokens, row by row.

The chunk's positions are indexed by word. A row is then built by walking that word's windows into an
accumulator, so no list of all pairs exists, rows come out sorted, and threads share nothing. With
`--context both` only the columns up to the row's own id are kept, and the first rows are `corner`'s.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.counts import corner
from glove_ooc.counts.pairs import add_whole, weights_of
from glove_ooc.native import Array
from glove_ooc.native.instructions import match64, prefetch, trailing_zeros
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.records import RECORD_BYTES, Records
from glove_ooc.units import ceil_div

BYTES_PER_TOKEN = 8  # its id and its place in the index
BYTES_PER_COLUMN = 9 + RECORD_BYTES  # of a frequent row: its accumulator, its mark and its record
_DENSE_COLUMNS = 1 << 17  # an accumulator up to here stays in cache
_BAND_ENTRIES, _MOST_BAND_ENTRIES = 1 << 20, 1 << 22
_LONGER = 4  # times the entries, for a band whose pairs are sure to be few
_PREFETCH_TOKENS = 16
_BAND_ROWS = 1 << 20
_LEAST_STRETCH = 1 << 18  # tokens
_DISTANCE_BITS = 10  # a rare row's entry is 20 bits of row, 32 of column and these


class Chunk(NamedTuple):
    """A stretch of the corpus. It begins and ends with LINE_END, so a window needs no other bounds."""

    tokens: Array  # uint32 word ids
    own: int  # tokens before this place belong to the chunk before, and so do pairs among them


class _Occurrences(NamedTuple):
    """Word i stands at `positions[starts[i] : starts[i + 1]]`."""

    starts: Array
    positions: Array


class _Reach(NamedTuple):
    left: int
    right: int
    symmetric: bool


class _Band(NamedTuple):
    """A part of the matrix that one thread counts."""

    low: int  # rows
    high: int
    first: int  # columns; only a band of one row has fewer than all
    last: int


def count_rows(chunk: Chunk, words: int, settings: WindowSettings, runtime: Runtime) -> Iterator[Records]:
    """Yield the chunk's pairs in key order. `runtime` has the room left beside the chunk and its index."""
    reach = _Reach(
        left=0 if settings.context == "right" else settings.window,
        right=0 if settings.context == "left" else settings.window,
        symmetric=settings.context == "both",
    )
    weights = weights_of(settings)
    first_row = min(words, corner.WORDS) if reach.symmetric else 0
    if first_row:
        yield corner.count_corner(*chunk, first_row, weights, runtime)
    index = index_words(chunk.tokens, first_row, words, runtime)
    band_entries = _band_entries(int(index.starts[-1]) * (reach.left + reach.right), runtime)

    def count_band(band: _Band) -> tuple[int, Records]:
        low, high, first, last = band
        tokens = int(index.starts[high] - index.starts[low])
        entries, columns = tokens * (reach.left + reach.right), last - first
        if columns <= _DENSE_COLUMNS or entries > band_entries:
            out = Records.empty(min(entries, (high - low) * columns))
            sums, seen = np.zeros(columns + 1, np.uint64), np.zeros((columns + 64) & ~63, np.uint8)
            size = _frequent_rows(*chunk, *index, band, reach, weights, sums, seen, *out)
            return 0 if first else tokens, out.slice(0, size)
        found = np.empty(entries + 1, np.uint64)
        found = found[: _rare_rows(*chunk, *index, low, high, reach, found)]
        found.sort()
        values = weights[(found & np.uint64((1 << _DISTANCE_BITS) - 1)).view(np.int64)]
        found >>= np.uint64(_DISTANCE_BITS)
        found += np.uint64(low << 32)
        return tokens, add_whole(Records(found, values))

    def is_small(low: int, high: int) -> bool:
        columns = high if reach.symmetric else words
        return columns <= _DENSE_COLUMNS and (high - low) * columns <= band_entries

    band_tokens = max(1, band_entries // (reach.left + reach.right))
    width = max(_DENSE_COLUMNS, Share.WIDE_ROW.of(runtime.room) // BYTES_PER_COLUMN)
    bands, widest = list[_Band](), 0
    for low, high in _row_ranges(index.starts, band_tokens, is_small, runtime.threads):
        columns = step = high if reach.symmetric else words
        if index.starts[high] - index.starts[low] > band_tokens:  # too frequent to list and sort
            step = min(width, columns)
            widest = max(widest, step)
        bands += (_Band(low, high, first, min(first + step, columns)) for first in range(0, columns, step))
    bytes_each = max(3 * RECORD_BYTES * band_entries // 2, BYTES_PER_COLUMN * widest)
    with runtime.report.progress("counting a chunk", int(index.starts[-1]), "tokens") as advance:
        for tokens, records in runtime.map(count_band, bands, bytes_each):
            advance(tokens)
            yield records


def _band_entries(entries: int, runtime: Runtime) -> int:
    """Choose the size of a band. Each takes the GIL for a while, so they grow if all threads have enough."""
    spread = min(entries // 16, runtime.room // (4 * RECORD_BYTES)) // runtime.threads
    wanted = min(max(spread, _BAND_ENTRIES), _MOST_BAND_ENTRIES)
    return max(1, min(wanted, Share.BAND.of(runtime.room) // (3 * RECORD_BYTES)))


def index_words(tokens: Array, first_row: int, words: int, runtime: Runtime) -> _Occurrences:
    """Sort the positions by word, with a counting sort.

    A thread takes a stretch of the tokens, which needs a counter for every word. Where there are fewer
    stretches than threads, several threads scan the same one, each for a range of words of its own.
    """
    fitting = min(1 + runtime.room // (8 * words), len(tokens) // max(words, _LEAST_STRETCH))
    stretches = max(1, min(runtime.threads, fitting))
    step = ceil_div(len(tokens), stretches)
    # counters[k][i + 1] first counts word i in stretch k, and then says where its next position goes.
    counters = [np.zeros(words + 1, np.uint32) for _ in range(stretches)]
    ranges = _word_ranges(tokens, first_row, words, runtime.threads // stretches)
    tasks = list(itertools.product(range(stretches), ranges))

    def place(positions: Array, task: tuple[int, tuple[int, int]]) -> None:
        number, own_words = task
        start = number * step
        _place(tokens[start : start + step], start, *own_words, counters[number][1:], positions)

    runtime.each(functools.partial(place, np.empty(0, np.uint32)), tasks)
    positions = np.empty(_counts_to_places(counters), np.uint32)
    runtime.each(functools.partial(place, positions), tasks)
    return _Occurrences(counters[-1], positions)  # each word's last position is followed by the next word's


def _word_ranges(tokens: Array, first_row: int, words: int, parts: int) -> list[tuple[int, int]]:
    """Cut the words into at most so many ranges, with about equally many tokens."""
    sample = np.sort(tokens[:: max(1, len(tokens) >> 14)])
    sample = sample[(first_row <= sample) & (sample < words)]
    edges = {first_row, *sample[:: len(sample) // parts + 1][1:].tolist(), words}
    return list(itertools.pairwise(sorted(edges)))


def _counts_to_places(counters: list[Array]) -> int:
    """Replace each count by the sum of those before it, by word and then by stretch. Returns the total."""
    total = 0
    for start in range(0, len(counters[0]), _BAND_ROWS):  # in parts, since NumPy sums in a copy
        parts = [counter[start : start + _BAND_ROWS] for counter in counters]
        ends = total + functools.reduce(np.add, parts).cumsum(dtype=np.uint32)
        total = int(ends[-1])
        for part in reversed(parts):
            part[:] = np.subtract(ends, part, out=ends)
    return total


def _row_ranges(
    starts: Array, tokens: int, is_small: Callable[[int, int], bool], threads: int
) -> Iterator[tuple[int, int]]:
    """Yield ranges of rows that have at most `tokens` tokens, or are a single row.

    A range may have a few times more if it `is_small` as a part of the matrix, as frequent words' rows are.
    """
    total, low = int(starts[-1]), 0

    def end(most: int) -> int:
        limit = np.uint32(min(int(starts[low]) + most, total))
        return min(max(int(starts.searchsorted(limit, "right")) - 1, low + 1), low + _BAND_ROWS)

    more = min(max(tokens, total // (4 * threads)), _LONGER * tokens)
    while starts[low] < total:
        high = end(more) if is_small(low, end(more)) else end(tokens)
        yield low, high
        low = high


@kernel
def _place(tokens: Array, start: int, low: int, high: int, filled: Array, positions: Array) -> None:
    """Count the words from `low` to `high`, and note their positions if there is an array for them.

    The first of `tokens` is at the position `start`.
    """
    for first in range(0, len(tokens), 64):
        mine = np.uint64(0)  # a bit for each of 64 tokens, since a branch on each could not be predicted
        for k in range(min(64, len(tokens) - first)):
            mine |= np.uint64(
                np.uint64(tokens[np.uint64(first + k)] - low) < np.uint64(high - low)
            ) << np.uint64(k)
        while mine:
            position = np.uint64(first) + trailing_zeros(mine)
            if len(positions):
                positions[filled[tokens[position]]] = position + np.uint64(start)
            filled[tokens[position]] += 1
            mine &= mine - np.uint64(1)


@inline
def _window(own: int, position: int, side: int, reach: int) -> range:
    """List the distances to one side of `position` whose pairs are this chunk's. A line may end sooner."""
    if side < 0:
        return range(1, reach + 1 if position >= own else 1)
    return range(max(1, own - position), reach + 1)


@kernel
def _frequent_rows(
    tokens: Array, own: int, starts: Array, positions: Array, band: _Band,
    reach: _Reach, weights: Array, sums: Array, seen: Array,
    keys: Array, values: Array,
) -> int:  # fmt: skip
    """Sum each row in a dense accumulator, then collect it in column order.

    Columns that are not kept are summed past the last one: that is cheaper than a branch.
    """
    size, offset = np.uint64(0), np.uint64(band.first)
    for row in range(band.low, band.high):
        if starts[row] == starts[row + 1]:
            continue
        columns = np.uint64((min(row + 1, band.last) if reach.symmetric else band.last) - band.first)
        for k in range(signed(starts[row]), signed(starts[row + 1])):
            ahead = signed(positions[np.uint64(min(k + _PREFETCH_TOKENS, len(positions) - 1))])
            for place in (ahead - reach.left, ahead, ahead + reach.right):
                prefetch(tokens, place)
            position = signed(positions[np.uint64(k)])
            for side, most in ((-1, reach.left), (1, reach.right)):
                for distance in _window(own, position, side, most):
                    word = np.uint64(tokens[np.uint64(position + side * distance)])
                    if word == LINE_END:
                        break
                    column = min(word - offset, columns)
                    sums[column] += weights[np.uint64(distance)]
                    seen[column] = 1
        for first in range(np.uint64(0), columns + np.uint64(1), np.uint64(64)):
            bits = match64(seen, first, 1)
            while bits:
                column = first + trailing_zeros(bits)
                if column < columns:
                    keys[size] = (np.uint64(row) << np.uint64(32)) | (offset + column)
                    values[size] = sums[column]
                    size += np.uint64(1)
                sums[column] = seen[column] = 0
                bits &= bits - np.uint64(1)
    return signed(size)


@kernel
def _rare_rows(
    tokens: Array, own: int, starts: Array, positions: Array, low: int, high: int,
    reach: _Reach, found: Array,
) -> int:  # fmt: skip
    """List the rows' entries, which are few enough to sort."""
    size = 0
    for row in range(low, high):
        last = row if reach.symmetric else LINE_END
        for k in range(signed(starts[row]), signed(starts[row + 1])):
            prefetch(tokens, positions[min(k + _PREFETCH_TOKENS, len(positions) - 1)])
            position = signed(positions[k])
            for side, most in ((-1, reach.left), (1, reach.right)):
                for distance in _window(own, position, side, most):
                    word = signed(tokens[position + side * distance])
                    if word == LINE_END:
                        break
                    found[size] = ((((row - low) << 32) | word) << _DISTANCE_BITS) | distance
                    size += word <= last
    return size
