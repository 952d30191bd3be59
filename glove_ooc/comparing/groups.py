"""Which group and which document each line of a piece belongs to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glove_ooc.comparing.pieces import BUCKETS
from glove_ooc.corpus import Cursor, Piece
from glove_ooc.errors import InputError, UsageError
from glove_ooc.native import Array
from glove_ooc.settings import GroupSettings, TextSettings
from glove_ooc.words import MISSING, Words

MOST_GROUPS = 256
_USER = "\n--group-by"  # stands for the key of an event log, and is no column's name
_NAMED = 8  # in a message
_LEAST_FILES, _LEAST_TABLES = 4, 16  # fewer are taken for parts of one text; and tables are often shards


@dataclass(frozen=True)
class Lines:
    """What is kept of a piece beside its tokens."""

    labels: tuple[Words, ...]
    file_starts: Array  # the first line of each file in the piece
    after: Cursor
    consumed: int

    @staticmethod
    def of(piece: Piece) -> "Lines":
        def line_ends(start: int, stop: int) -> int:
            count = piece.text.count
            return count(b"\n", start, stop) + count(b"\r", start, stop) - count(b"\r\n", start, stop)

        lengths = [line_ends(*bounds) for bounds in pairwise(origin.start for origin in piece.origins)]
        return Lines(piece.labels, np.cumsum([0, *lengths]), piece.after, piece.consumed)

    @property
    def ended_files(self) -> int:
        return len(self.file_starts) - bool(self.after.offset)


class LineGroups(NamedTuple):
    names: list[str]
    places: Array  # of each line's group in `names`, or MISSING
    left_out: list[str]  # a few groups that are not compared


class Grouping:
    """The rules that sort lines into groups and documents."""

    def __init__(self, settings: GroupSettings, text: TextSettings, corpora: int, only_two: bool) -> None:
        self._settings, self._only_two = settings, only_two
        self.columns = list(dict.fromkeys(filter(None, (settings.by, settings.document_by))))
        if self.columns and not text.column:
            option = "--by" if settings.by else "--document-by"
            raise UsageError(f"{option} names a column of a table: name that of the text too, with --column")
        # No groups are chosen if any value of --by is one.
        self.chosen = tuple(settings.between or () if settings.by else map(str, range(corpora)))
        self._refuse_too_many(self.chosen)
        self._labels = [_USER, *self.columns] if text.group_by else self.columns  # those of a piece
        self._document = settings.document_by or (_USER if text.group_by else None)
        self.by_column = bool(settings.by)
        self.least_documents = 1 if self._document else _LEAST_TABLES if text.reads_tables else _LEAST_FILES

    def groups(self, lines: Lines, count: int, corpus: int) -> LineGroups:
        """Find the group of each of so many lines of the corpus with this number."""
        if not self._settings.by:
            return LineGroups([str(corpus)], np.zeros(count, np.int64), [])
        labels = self._column(lines, self._settings.by)
        _, firsts, places = np.unique(labels.hashes(), return_index=True, return_inverse=True)
        names, numbers, left_out = dict[str, int](), np.full(len(firsts), MISSING), list[str]()
        order = np.argsort(firsts)  # as they first appear, wherever the pieces are cut
        for k, label in zip(order.tolist(), labels.take(firsts[order]), strict=True):
            if label and (name := self._binned(label)) in (self.chosen or [name]):
                numbers[k] = names.setdefault(name, len(names))
            elif label and len(left_out) < _NAMED:
                left_out.append(name[:40])
        return LineGroups(list(names), _padded(numbers[places], count, MISSING), left_out)

    def _column(self, lines: Lines, name: str) -> Words:
        """A piece without text has no labels at all."""
        return lines.labels[self._labels.index(name)] if lines.labels else Words.of([])

    def _binned(self, label: str) -> str:
        if not (width := self._settings.bin):
            return label
        try:
            return str(math.floor(float(label) / width) * width)
        except (ValueError, OverflowError):
            raise InputError(f"--bin needs numbers, and the column of --by has {label[:40]!r}") from None

    def buckets(self, lines: Lines, count: int, files_before: int) -> Array:
        """Return the bucket of the document of each of so many lines."""
        if self._document:
            hashes = self._column(lines, self._document).hashes()
            return _padded((hashes % BUCKETS).astype(np.int64), count, 0)
        files = lines.file_starts.searchsorted(np.arange(count), "right") - 1
        return np.asarray((files_before + files) % BUCKETS)

    def joined(self, known: Sequence[str], met: Sequence[str]) -> tuple[str, ...]:
        """Add the groups that a piece has to those known, unless that makes too many."""
        self._refuse_too_many(groups := tuple(dict.fromkeys([*known, *met])))
        return groups

    def _refuse_too_many(self, groups: Sequence[str]) -> None:
        if len(groups) > (2 if self._only_two else MOST_GROUPS):
            named = ", ".join(repr(name[:40]) for name in groups[:_NAMED])
            limit = "all words are ranked between two" if self._only_two else f"the most is {MOST_GROUPS}"
            remedy = "show single words with --words" if self._only_two else "join them with --bin"
            raise TooManyGroups(
                f"there are {len(groups):,} groups or more, such as {named}, and {limit}:"
                f" choose some with --between, or {remedy}"
            )

    def order(self, groups: Sequence[str]) -> list[int]:
        """Return the groups' numbers in the order in which they are shown: as given, or else sorted."""
        if self.chosen:
            return list(range(len(groups)))
        values = as_numbers(groups) or groups
        return sorted(range(len(groups)), key=values.__getitem__)


class TooManyGroups(UsageError):
    """No work on these groups is worth keeping."""


def as_numbers(names: Sequence[str]) -> list[float] | None:
    """Return the numbers that groups are named by, such as years, if all are."""
    try:
        numbers = list(map(float, names))
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def _padded(values: Array, count: int, filling: int) -> Array:
    """A piece that ends with a line has no label for the empty one after it."""
    return np.append(values, np.full(count - len(values), filling))
