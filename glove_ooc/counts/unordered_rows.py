"""Counting the pairs of unordered lines, row by row.

As for windows, the positions are indexed by word. A band is a stretch of that index whose pairs are few
enough to list and sort. A row may run over several bands, so a popular item divides among threads too.
"""

from collections.abc import Iterator

import numpy as np

from glove_ooc.counts.pairs import add_whole
from glove_ooc.counts.unordered_lines import MARKER, UnorderedLines, groups_of, weight_of
from glove_ooc.counts.window_rows import BYTES_PER_COLUMN, index_words
from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import RECORD_BYTES, Records, sort

BYTES_PER_MEMBER = 12  # its id, its line's marker and its place in the index
_BAND_ENTRIES = 1 << 18
_BYTES_PER_ENTRY = 4 * RECORD_BYTES  # with the sort's copies


def count_lines(lines: UnorderedLines, words: int, scale: int, runtime: Runtime) -> Iterator[Records]:
    """Yield the lines' pairs in key order. `runtime` has the room left beside the lines and their index."""
    positions = index_words(lines.tokens, 0, words, runtime).positions
    most = min(_BAND_ENTRIES, Share.BAND.of(runtime.room) // _BYTES_PER_ENTRY)

    def bands() -> Iterator[tuple[Array, int]]:
        rest = positions
        while len(rest):
            taken, entries = _measure_band(*lines, rest, most)
            yield rest[:taken], entries
            rest = rest[taken:]

    def count_band(band: tuple[Array, int]) -> tuple[int, Records]:
        own, entries = band
        listed = Records.empty(entries)
        return len(own), add_whole(sort(listed.slice(0, _list_pairs(*lines, own, scale, *listed))))

    open_row = Records.empty(0)  # the last row so far, to which the next band may add
    working = runtime.less(BYTES_PER_COLUMN * min(words, len(positions)))
    with runtime.report.progress("counting a chunk", len(positions), "tokens") as advance:
        for tokens, records in working.map(count_band, bands(), _BYTES_PER_ENTRY * most):
            advance(tokens)
            if not records.size:
                continue
            if open_row.size:
                continued = _row_start(records, open_row.keys[0], 1)
                both = zip(open_row, records.slice(0, continued), strict=True)
                open_row = add_whole(sort(Records(*map(np.concatenate, both))))
                records = records.slice(continued, records.size)
            if records.size:
                last = _row_start(records, records.keys[-1], 0)
                yield from (part for part in (open_row, records.slice(0, last)) if part.size)
                open_row = records.slice(last, records.size)
    if open_row.size:
        yield open_row


def _row_start(records: Records, key: np.uint64, rows_on: int) -> int:
    """Find where in `records` the row starts that is `rows_on` rows after the row of `key`."""
    return int(records.keys.searchsorted(np.uint64((int(key) >> 32) + rows_on << 32)))


@inline
def _group(tokens: Array, markers: Array, position: int) -> tuple[int, int, int, int]:
    """Return the start, stop and step of the positions in a word's group, and the size of its line."""
    first = signed(markers[position]) + 1
    size = signed(tokens[first - 1]) - MARKER
    groups = groups_of(size)
    return first + (position - first) % groups, first + size, groups, size


@kernel
def _measure_band(tokens: Array, markers: Array, positions: Array, most: int) -> tuple[int, int]:
    """Count the positions that fill a band, and the most entries that they can have."""
    taken = entries = 0
    while taken < len(positions) and entries <= most:
        start, stop, step, _ = _group(tokens, markers, signed(positions[taken]))
        entries += len(range(start, stop, step))
        taken += 1
    return taken, entries


@kernel
def _list_pairs(
    tokens: Array, markers: Array, positions: Array, scale: int, keys: Array, values: Array
) -> int:
    """List the pairs of the words at `positions` with the words of lower ids in their groups."""
    listed = np.uint64(0)
    for position in positions:
        start, stop, step, size = _group(tokens, markers, signed(position))
        row, weight = np.uint64(tokens[position]), weight_of(size, scale)
        for other in range(start, stop, step):
            column = np.uint64(tokens[np.uint64(other)])
            keys[listed], values[listed] = (row << np.uint64(32)) | column, weight
            listed += np.uint64(column < row)
    return signed(listed)
