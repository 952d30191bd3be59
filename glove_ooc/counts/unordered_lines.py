"""Unordered lines: each is its distinct words.

Each two different words of a line are a pair, once. In a line of n words a pair weighs 1 / sqrt(n - 1).

A line of more than 1,000 words would have too many pairs. It is shuffled, in an order that follows from its
words alone, and dealt into groups of at most 1,000,000 / n words, or 4 if that is more. Only the words of
one group are paired. So a line has at most half a million pairs, or one and a half for each of its words:

    words in the line   groups     words in each    pairs
               1,000         1             1,000      499,500
              10,000       100               100      495,000
           1,000,000   250,000                 4    1,500,000
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from glove_ooc.corpus import LINE_END
from glove_ooc.native import Array
from glove_ooc.native.hashing import draw, mix
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.words import MISSING

LARGEST_GROUP, _SMALLEST_GROUP = 1000, 4
MARKER = 1 << 31  # above every word id
_STEP = 1 << 17


class UnorderedLines(NamedTuple):
    """The unordered lines of a stretch of the corpus. The lines `7 3 7` and `2 9 3` are:

    tokens     MARKER + 2   7   3   MARKER + 3   2   9   3
    markers             -   0   0            -   3   3   3
    """

    tokens: Array  # uint32
    markers: Array  # uint32: where the marker of each word's line is


@inline
def groups_of(size: int) -> int:
    """Count the groups into which a line is dealt."""
    if size <= LARGEST_GROUP:
        return 1
    return -(-size // max(_SMALLEST_GROUP, LARGEST_GROUP * LARGEST_GROUP // size))


@inline
def weight_of(size: int, scale: int) -> int:
    """Return what a pair of a line adds, in units of 1/scale. At a scale of 1, that is always 1."""
    return max(1, int(scale / np.sqrt(size - 1) + 0.5))


class LineGatherer:
    """Gathers the distinct words of the lines in some pieces. A line may run over any number of them."""

    def __init__(self, most_ids: int, words: int, chances: Array, seed: int) -> None:
        """Start with no lines. `chances` are the words' to outlast subsampling, or empty if all do."""
        self._lines = UnorderedLines(np.empty(most_ids + 1, np.uint32), np.empty(most_ids + 1, np.uint32))
        self._present, self._chances, self._seed = np.zeros(words, np.bool_), chances, seed
        self._marker, self._filled = 0, 1  # the open line is tokens[marker + 1 : filled]

    def add(self, ids: Array, word_ids: Array, position: int) -> None:
        """Take a piece's local ids, which follow `position` tokens of the corpus."""
        tokens, markers = self._lines
        self._marker, self._filled = _gather(
            ids, word_ids, position, tokens, markers,
            self._present, self._chances, self._seed, self._marker, self._filled,
        )  # fmt: skip

    def finish(self, scale: int) -> tuple[UnorderedLines, int]:
        """Return the lines that have ended, and the sum of their pairs' weights."""
        tokens, sizes = self._lines.tokens[: self._marker], Counter[int]()
        for start in range(0, len(tokens), _STEP):
            markers = start + np.flatnonzero(tokens[start : start + _STEP] >= MARKER)
            found = tokens[markers] - MARKER
            sizes.update(dict(zip(*(each.tolist() for each in np.unique_counts(found)), strict=True)))
            for marker in markers[found > LARGEST_GROUP].tolist():
                members = tokens[marker + 1 : marker + 1 + int(tokens[marker]) - MARKER]
                members.sort()
                _shuffle(members)
        implied = sum(lines * _total_weight(size, scale) for size, lines in sizes.items())
        return UnorderedLines(tokens, self._lines.markers), implied


@kernel
def _total_weight(size: int, scale: int) -> int:
    groups = groups_of(size)
    each, larger = divmod(size, groups)
    return (groups * each * (each - 1) // 2 + larger * each) * weight_of(size, scale)


@kernel
def _gather(
    ids: Array, word_ids: Array, position: int, tokens: Array, markers: Array,
    present: Array, chances: Array, seed: int, marker: int, filled: int,
) -> tuple[int, int]:  # fmt: skip
    """Add each line's different words to `tokens`. Returns `marker` and `filled` for the line left open.

    A word's fate in subsampling depends on where its line ends in the corpus, not on its place in the line.
    """
    for local in ids:
        if local != LINE_END:
            position += 1
            word = word_ids[local]
            if word != MISSING and not present[word]:
                present[word], tokens[filled] = True, word
                filled += 1
            continue
        stream, kept = draw(mix(np.uint64(seed)), position), marker + 1
        for member in tokens[marker + 1 : filled]:
            present[member] = False
            if not len(chances) or signed(draw(stream, member) >> np.uint64(40)) < chances[member] * 2**24:
                tokens[kept], markers[kept] = member, marker
                kept += 1
        if kept > marker + 2:  # or the line has no pair
            tokens[marker] = MARKER + kept - marker - 1
            marker = kept
        filled = marker + 1
    return marker, filled


@kernel
def _shuffle(members: Array) -> None:
    """Fisher and Yates's shuffle, seeded by the members, so that other lines make other groups."""
    stream = np.uint64(0)
    for member in members:
        stream = mix(stream + np.uint64(member))
    for last in range(len(members) - 1, 0, -1):
        other = draw(stream, last) % np.uint64(last + 1)
        members[last], members[other] = members[other], members[last]
