"""The rows of a comparison, for a file and for Python."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike

from glove_ooc.comparing.distributions import q_values
from glove_ooc.exporting.tables import Column
from glove_ooc.native import Array
from glove_ooc.words import MISSING, NEWLINE, Words

Row = dict[str, Any]
_ROWS_AT_ONCE = 4096


class Listed:
    """A column of text that is spelled only when it is needed: each row joins some words of a list."""

    def __init__(self, words: Words, places: Array) -> None:
        """`places` is [rows, most words], and filled up with MISSING."""
        self._words, self._places = Words.join([words, Words.of([""])]), places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, rows: slice) -> Words:
        places = self._places[rows]
        shown = places != MISSING
        shown[:, 0] = True  # a row without words has the empty one
        parts = self._words.take(places[shown] % len(self._words))
        parts.text[parts.offsets[1:] - 1] = ord(" ")
        ends = parts.offsets[np.cumsum(shown.sum(axis=1))]
        parts.text[ends - 1] = NEWLINE
        return Words(parts.text, np.append(0, ends))


class Comparison(Sequence[Row]):
    """The rows that `compare` gives, each a dict by column. `pandas.DataFrame(comparison)` takes them.

    `groups` names the groups in their order. What there was too little text for is None.
    """

    def __init__(
        self, groups: Sequence[str] = (), columns: Mapping[str, Listed | Array] | None = None
    ) -> None:
        self.groups, self._columns = tuple(groups), columns or {}

    def __len__(self) -> int:
        return len(self._columns.get("word", ()))

    @overload
    def __getitem__(self, index: int) -> Row: ...

    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...

    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if not isinstance(index, slice):
            at = range(len(self))[index]
            return self[at : at + 1][0]
        cells = (_cells(column[index]) for column in self._columns.values())
        return [dict(zip(self._columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[start : start + _ROWS_AT_ONCE]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self.groups)}: {len(self):,} rows of {', '.join(self._columns)}>"


def _cells(column: Column) -> list[Any]:
    return list(column) if isinstance(column, Words) else [x if x == x else None for x in column.tolist()]


Columns = dict[str, Listed | Array]


def column_types(columns: Columns) -> dict[str, DTypeLike]:
    return {name: str if isinstance(each, Listed) else each.dtype for name, each in columns.items()}


def batches(columns: Columns) -> Iterator[list[Column]]:
    for start in range(0, len(columns["word"]), _ROWS_AT_ONCE):
        yield [each[start : start + _ROWS_AT_ONCE] for each in columns.values()]


def ranked(words: Words, scores: Array, sides: Sequence[str], common: Words) -> Columns:
    """Make a row for each word that was tested between two groups, the most surely different first."""
    p, difference = scores["p"][:, 0], scores["difference"][:, 0]
    order = np.lexsort((-difference, p))[: np.count_nonzero(~np.isnan(p))]
    return {
        "word": Listed(words, order[:, None]),
        "difference": difference[order],
        "p": p[order],
        "q": q_values(p[order]),
        **{f"count_{side}": scores["count"][order, k] for k, side in enumerate(sides)},
        **{f"near_{side}": Listed(common, scores["near"][order, k]) for k, side in enumerate(sides)},
    }


def by_group(words: Words, scores: Array, groups: Words, common: Words, leans: bool) -> Columns:
    """Make a row for each word and group."""
    flat, (word_places, group_places) = scores.reshape(-1), np.indices(scores.shape).reshape(2, -1, 1)
    return {
        "word": Listed(words, word_places),
        "group": Listed(groups, group_places),
        "count": flat["count"],
        **{name: flat[name] for name in ("lean", "low", "high") if leans},
        "difference": flat["difference"],
        "p": flat["p"],
        "q": q_values(flat["p"]),
        "near": Listed(common, flat["near"]),
    }
