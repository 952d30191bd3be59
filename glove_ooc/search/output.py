"""Lists of a store's rows as a result file, with a row for each list and each of its words."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from glove_ooc.exporting.tables import Column, ResultFile
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.search.keys import Found
from glove_ooc.units import MIB
from glove_ooc.vectors.store import VectorStore
from glove_ooc.words import Words

_PART_PAIRS, _PART_LISTS, _PART_BYTES = 1 << 15, 1 << 11, MIB  # the most that one part of the output holds
_ENCODING_BYTES = 12 * MIB  # that a part takes on its way


def lists_at_once(n: int) -> int:
    return max(1, min(_PART_LISTS, _PART_PAIRS // n))


def write_lists(
    file: ResultFile,
    store: VectorStore,
    batches: Iterable[tuple[Column, Found]],
    total: int,
    runtime: Runtime,
) -> int:
    """Write batches of at most `lists_at_once`, each list under its name. Returns how many were empty."""
    empty = 0

    def parts() -> Iterator[tuple[Column, Array, Array, Array]]:
        """Cut the pairs by the true length of their words, since those of a few hubs may be very long."""
        nonlocal empty
        for names, found in batches:
            owners, places = np.nonzero(found.rows >= 0)
            rows, scores = found.rows[owners, places].astype(np.int64), found.scores[owners, places]
            starts, stops = store.word_bounds(rows)
            sizes = stops - starts + (np.diff(names.offsets)[owners] if isinstance(names, Words) else 0)
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _PART_BYTES)) + 1
            for start, stop in pairwise([0, *cuts.tolist(), len(rows)] if len(rows) else []):
                yield names, owners[start:stop], rows[start:stop], scores[start:stop]
            empty += int(np.count_nonzero(found.rows[:, 0] < 0))
            advance(len(names))

    def encode(part: tuple[Column, Array, Array, Array]) -> Any:
        names, owners, rows, scores = part
        return file.encode([names.take(owners), store.words_at(rows), scores])

    with runtime.report.progress("writing", total, "lists") as advance:
        file.write(runtime.map(encode, parts(), _ENCODING_BYTES))
    return empty
