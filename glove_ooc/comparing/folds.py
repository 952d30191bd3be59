"""Dealing each group's text into folds, which must be as good as independent.

Where the input names documents, each goes whole into one fold. They are known only by a hash bucket, so any
number of them takes the same memory. Other text is cut into stretches, as long as its size allows, which go
to the folds in turn. Larger groups get more folds, so that all folds are of about one size.
"""

from dataclasses import dataclass

import numpy as np

from glove_ooc.comparing.pieces import BUCKETS, END, KnownTokens
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel

_FOLDS, _STRETCHES = 64, 192  # of all groups together
_SMALL_GROUP_FOLDS = 8
SHORTEST_STRETCH = 2000  # tokens
_LONG_STRETCH = 40_000  # a fold gets several only if they stay this long, which few documents are


@dataclass(frozen=True)
class Folds:
    """The folds of all groups, numbered group after group."""

    starts: Array  # int64 [groups + 1]: each group's first fold
    tokens: Array  # int64 [groups]
    stretches: Array  # int64 [groups]: 0 for a group that is dealt by document
    of_bucket: Array  # int64 [groups * BUCKETS]: in such a group, the fold among its own

    @staticmethod
    def deal(sizes: Array, least_documents: int) -> "Folds":
        """Deal groups whose buckets have so many tokens. One with too few documents is cut into stretches."""
        tokens, documents = sizes.sum(axis=1), np.count_nonzero(sizes, axis=1)
        by_document = documents >= least_documents

        def share_of(total: int) -> Array:
            return np.array(np.rint(total * tokens / tokens.sum()).clip(_SMALL_GROUP_FOLDS), np.int64)

        wanted = np.clip(tokens // _LONG_STRETCH, share_of(_FOLDS), share_of(_STRETCHES))
        stretches = np.clip(tokens // SHORTEST_STRETCH, 1, wanted) * ~by_document
        counts = np.minimum(np.where(by_document, documents, stretches), share_of(_FOLDS))
        of_bucket = np.concatenate(list(map(_evenly, sizes, counts)))
        return Folds(np.append(0, np.cumsum(counts)), tokens, stretches, of_bucket)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def of_group(self, group: int) -> Array:
        """Return for each fold whether it is this group's."""
        folds = np.arange(len(self))
        return np.asarray((self.starts[group] <= folds) & (folds < self.starts[group + 1]))

    def of_tokens(self, piece: KnownTokens) -> Array:
        """Return the fold of each token of a piece, as uint16."""
        folds, places = np.zeros(len(piece.ids), np.uint16), np.zeros(len(self.tokens), np.int64)
        places[: len(piece.before)] = piece.before
        places[piece.buckets[0] // BUCKETS] -= piece.carried
        _deal(
            piece.ids, piece.buckets, places, self.starts, self.tokens, self.stretches, self.of_bucket, folds
        )
        return folds


def _evenly(sizes: Array, count: int) -> Array:
    """Give each bucket, the largest first, to the fold that has least so far."""
    folds, filled = np.zeros(len(sizes), np.int64), np.zeros(count, np.int64)
    for bucket in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        folds[bucket] = filled.argmin()
        filled[folds[bucket]] += sizes[bucket]
    return folds


@kernel
def _deal(
    ids: Array,
    buckets: Array,
    places: Array,
    starts: Array,
    tokens: Array,
    stretches: Array,
    of_bucket: Array,
    folds: Array,
) -> None:
    line = 0
    for at in range(len(ids)):
        if ids[at] == END:
            line += 1
            continue
        group = buckets[line] // BUCKETS
        if stretches[group]:
            stretch = places[group] * stretches[group] // tokens[group]
            folds[at] = starts[group] + stretch % (starts[group + 1] - starts[group])
            places[group] += 1
        else:
            folds[at] = starts[group] + of_bucket[buckets[line]]
