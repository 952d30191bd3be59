"""Batches of one fixed size, for formats whose bytes or memory would depend on the size."""

from collections.abc import Iterable, Iterator

import numpy as np

from glove_ooc.units import MIB
from glove_ooc.vectors.source import Batch
from glove_ooc.words import Words

GROUP_BYTES = 2 * MIB  # of values, and again of words
_MOST_ROWS = 8192


def in_groups(batches: Iterable[Batch], dim: int) -> Iterator[Batch]:
    """Yield the same words, values and counts in groups whose ends depend on the rows alone."""
    most, held, size = max(1, min(_MOST_ROWS, GROUP_BYTES // (4 * dim))), list[Batch](), 0
    for batch in batches:
        start = 0
        while start < len(batch.words):
            offsets, wanted = batch.words.offsets, most - sum(len(part.words) for part in held)
            full = int(offsets.searchsorted(offsets[start] + GROUP_BYTES - size))
            stop = min(len(batch.words), start + wanted, full)
            held.append(batch.only(np.arange(start, stop)))
            size += len(held[-1].words.text)
            if stop in (start + wanted, full):
                yield _joined(held)
                held, size = [], 0
            start = stop
    if held:
        yield _joined(held)


def _joined(parts: list[Batch]) -> Batch:
    return Batch(
        Words.join([part.words for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.counts_or_zeros for part in parts]),
    )
