"""Counting the stored pieces: the size of each document bucket, and the words that are frequent enough."""

from dataclasses import dataclass

import numpy as np

from glove_ooc.comparing.pieces import BUCKETS, Bookmark, StoredPieces
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime

COMMON_WORDS = 10_000
_LEAST_COMMON = 10  # uses: a rarer word's vector says too little to describe anything
_ROW_BYTES = 96  # two counts, their sum, and the sorting of those


@dataclass(frozen=True)
class Census:
    sizes: Array  # int64 [groups, BUCKETS]: tokens
    shared: Array  # the rows of the words that are frequent enough in the first group and in the others
    common: Array  # the rows of the most frequent words


def take_census(pieces: StoredPieces, end: Bookmark, words: int, min_count: int, runtime: Runtime) -> Census:
    """Count vectors of so many `words`, in as many passes over the pieces' counts as the room needs."""
    count, step = pieces.count(), max(1, runtime.room // 2 // _ROW_BYTES)
    sizes, shared = np.zeros(len(end.groups) * BUCKETS, np.int64), list[Array]()
    common, common_counts = np.empty((2, 0), np.int64)

    def read(number: int) -> list[Array]:
        names = "rows", "first_counts", "other_counts", "used_buckets", "bucket_tokens"
        return list(map(pieces.open(number).read, names))

    starts, bytes_each = range(0, words, step), 2 * (16 * end.most_rows + 2 * sizes.nbytes)
    with runtime.report.progress("counting words", count * len(starts), "pieces") as advance:
        for start in starts:
            counts = np.zeros((2, min(step, words - start)), np.int64)
            for rows, *by_side, buckets, tokens in runtime.map(read, range(count), bytes_each):
                here = (start <= rows) & (rows < start + step)
                for total, some in zip(counts, by_side, strict=True):
                    np.add.at(total, rows[here] - start, some[here].astype(np.int64))  # a row may come twice
                if not start:
                    sizes[buckets] += tokens
                advance(1)
            shared.append(start + np.flatnonzero(counts.min(axis=0) >= min_count))
            totals = counts.sum(axis=0)
            frequent = np.flatnonzero(totals >= _LEAST_COMMON)
            common = np.append(common, start + frequent)
            common_counts = np.append(common_counts, totals[frequent])
            kept = np.sort(np.argsort(-common_counts, kind="stable")[:COMMON_WORDS])
            common, common_counts = common[kept], common_counts[kept]
    return Census(sizes.reshape(-1, BUCKETS), np.concatenate(shared), common)
