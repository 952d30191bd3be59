"""Scores that depend on nothing but the two vectors, and lists of the best.

A score is a sum in float64, in one fixed order, rounded to float32. With its row it makes one int64, the
*key*, which is greater for a higher score and then for an earlier row. `sifting` has the sum as a kernel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glove_ooc.native import Array
from glove_ooc.settings import Metric
from glove_ooc.storage.lazy import REUSED_BYTES, AnyArray

NO_KEY = -(2**31 - 2**23 + 1) << 32  # the score is minus infinity, and the row is -1
_LANES = 4  # sums that run side by side


class Found(NamedTuple):
    """For each target its best rows, the best first. A list that is short ends in rows of -1."""

    rows: Array  # int32 [targets, n]
    scores: Array  # float32 [targets, n]

    @staticmethod
    def of(keys: Array) -> "Found":
        bits = (keys >> 32).astype(np.int32)
        return Found(~keys.astype(np.int32), (bits ^ (bits >> 31 & 0x7FFFFFFF)).view(np.float32))


def keys_of(scores: Array, rows: Array) -> Array:
    bits = scores.view(np.int32).astype(np.int64)
    return np.asarray((bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | (~rows & 0xFFFFFFFF))


def best_of(keys: Sequence[Array], n: int) -> Array:
    """Merge several lists for the same targets, which have no row in common."""
    return np.sort(np.hstack(keys), axis=1)[:, : -n - 1 : -1]


def unit_rows(values: Array) -> Array:
    """Return a copy whose rows have length 1, but for those of zeros."""
    return np.asarray(values * _inverse_lengths(values)[:, None])


def prepared(targets: Array, metric: Metric) -> Array:
    """Return a copy of the targets, of length 1 if the scores are cosines."""
    return unit_rows(targets) if metric == "cosine" else targets.copy()


def improved(best: Array, vectors: AnyArray, rows: Array, target: Array, metric: Metric) -> Array:
    """Score some rows for one prepared target, and merge them into its list, a matrix of one row."""
    step = max(1, REUSED_BYTES // (8 * len(target)))
    for some in (rows[start : start + step] for start in range(0, len(rows), step)):
        values = vectors[some]
        scales = _inverse_lengths(values)
        with np.errstate(over="ignore"):
            scores = (_dots(values, target) * (scales if metric == "cosine" else 1)).astype(np.float32)
        best = best_of([best, keys_of(scores, some)[None, scales > 0]], best.shape[1])
    return best


def _inverse_lengths(values: Array) -> Array:
    lengths = np.sqrt(_dots(values, values))
    return np.asarray(np.minimum(1 / np.where(lengths > 0, lengths, np.inf), 3e38), np.float32)


def _dots(left: Array, right: Array) -> Array:
    """Multiply rows. Term k goes to sum k % 4, but the last width % 4 terms go to the first sum."""
    terms = np.multiply(left, right, dtype=np.float64)
    whole = terms.shape[1] - terms.shape[1] % _LANES
    a, b, c, d = terms[:, :whole].reshape(len(terms), whole // _LANES, _LANES).sum(axis=1, initial=0.0).T
    for column in terms[:, whole:].T:
        a += column
    return np.asarray((a + b) + (c + d))
