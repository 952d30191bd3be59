"""Which columns of a test set hold its words and its rating.

They are those of --columns, or else those that a header names, or else those of a plain shape: four words,
or two words and a number. Where that leaves a doubt, the user is asked.
"""

import math
import re
import statistics
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from glove_ooc.errors import InputError, UsageError
from glove_ooc.settings import SetSettings

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_WORD = re.compile(r"(w|word|term|item|concept|entity|sent|sentence|text)[ _.#-]?(\d+|[a-d])", re.IGNORECASE)
_ANSWER = re.compile(r"target|answer|expected", re.IGNORECASE)
_SECTION = re.compile(r"type|section|category|relation", re.IGNORECASE)
_RATING = re.compile(r"score|sim|rating|relatedness|mean|average|avg|gold|label", re.IGNORECASE)
_NO_RATING = re.compile(
    r"(^|[\W_])(id|idx|index|year|rank|sd|std|stdev|var)($|[\W_])|^unnamed", re.IGNORECASE
)
_TITLE_ROWS = 10  # a header may come after this many


@dataclass(frozen=True)
class SetColumns:
    """Places in a row, from 0."""

    words: tuple[int, ...]
    rating: int | None
    first_row: int  # the one after the header
    width: int  # of a usual row
    section: int | None = None
    sentences: bool = False  # whether the header says that they are
    fixed: bool = False  # whether nearly all rows are as wide, and more numbers follow the rating
    doubt: str = ""


def number(cell: str) -> float | None:
    """Read a cell's value, which may have a decimal comma."""
    value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.inf
    return value if math.isfinite(value) else None


def find_columns(
    path: Path, rows: list[list[str]], settings: SetSettings, headed: bool = False
) -> SetColumns:
    """Choose columns by a set's first `rows`. If it is `headed`, as analogies are, numbers may be words."""
    sample = _Sample(path, rows, settings.named_columns)
    if settings.columns:
        return sample.given(settings.named_columns)
    named = sample.named_words()
    if len(named) == 4:
        return sample.analogies(named)
    filled = sample.filled
    words_alone = not sample.numeric or settings.kind == "analogy" or (headed and len(filled) == 4)
    if words_alone and len(filled) == 4 and settings.kind in (None, "analogy"):
        return sample.analogies(filled)
    if words_alone:
        raise sample.question("expected lines of four words, or of two words and a score, or --kind sessions")
    return sample.pairs(named[:2] if len(named) == 2 else sample.plain_words())


class _Sample:
    """The first rows of a set: its header's `names`, if any, and what each column holds."""

    def __init__(self, path: Path, rows: list[list[str]], wanted: list[str]) -> None:
        self._path, self._first = path, _rows_to_header_end(rows, wanted)
        self._rows = rows[self._first :] or rows
        self._width = statistics.mode(map(len, self._rows))
        self._columns = [[row[k] for row in self._rows if row[k:] and row[k]] for k in range(self._width)]
        self.filled = [k for k, column in enumerate(self._columns) if column] or [0]
        self.numeric = [k for k in self.filled if 2 * len(self._values(k)) >= len(self._columns[k])]
        names = rows[self._first - 1] if self._first else []
        if len(names) == self._width - 1 and self._counts_rows(0):  # R gives row names no heading
            names = ["", *names]
        # Names with spaces, in a set that spaces separate, cannot be matched with the columns.
        self.names = [] if any(names[self._width :]) and len(self.filled) == self._width else names

    def _values(self, column: int) -> list[float]:
        return [value for value in map(number, self._columns[column]) if value is not None]

    def _is_whole(self, column: int) -> bool:
        return column in self.numeric and all(value.is_integer() for value in self._values(column))

    def _counts_rows(self, column: int) -> bool:
        return self._is_whole(column) and len(set(self._columns[column])) == len(self._columns[column])

    def _share_at_width(self) -> float:
        return sum(len(row) == self._width for row in self._rows) / len(self._rows)

    def _name(self, column: int) -> str:
        return self.names[column] if column < len(self.names) else ""

    def question(self, problem: str) -> InputError:
        cells = (f"{k + 1} {cell[:20]!r}" for k, cell in enumerate((self.names or self._rows[0])[:12]))
        return InputError(
            f"{self._path}: {problem}; its columns are {', '.join(cells)}, so name those to use, as in"
            " --columns 1,2,3 for two words and a score (four for analogies, two for sessions)"
        )

    def given(self, wanted: list[str]) -> SetColumns:
        places = [self._place(name) for name in wanted]
        if len(set(places)) < len(places):
            raise UsageError(f"--columns {','.join(wanted)} names a column twice")
        if len(places) == 3:
            return self._rated(places[:2], places[2])
        return self.analogies(places)

    def _place(self, name: str) -> int:
        if name.isdecimal() and 1 <= int(name) <= self._width:
            return int(name) - 1
        if name.casefold() not in (names := [each.casefold() for each in self.names]):
            raise self.question(f"there is no column {name!r}")
        return names.index(name.casefold())

    def named_words(self) -> list[int]:
        """Find the columns that the header calls words, in the order of their names: `word1`, `word2`, ..."""
        ranked = sorted(
            (match[2].lower(), k) for k in self.filled if (match := _WORD.fullmatch(self._name(k)))
        )
        words = [k for _, k in ranked]
        return words + [k for k in self.filled if len(words) == 3 and _ANSWER.fullmatch(self._name(k))]

    def analogies(self, words: list[int]) -> SetColumns:
        section = next((k for k in self.filled if k not in words and _SECTION.fullmatch(self._name(k))), None)
        return SetColumns(tuple(words), None, self._first, self._width, section)

    def plain_words(self) -> list[int]:
        """Choose the two columns of words, where no header names them."""
        columns, text = self.filled, [k for k in self.filled if k not in self.numeric]
        if not text and self._share_at_width() < 0.9:
            raise self.question("its lines are numbers, and differ in length")
        if len(columns) == 3 and columns[2] in self.numeric:
            return columns[:2]
        if len(text) == 2 and (len(columns) == 3 or self.names or text == columns[:2]):
            return text
        if len(text) > 1 and self._is_whole(columns[0]):  # the rows are numbered
            if self._counts_rows(columns[0]) or not all(map(self._is_whole, self.numeric)):
                columns = columns[1:]
        elif (
            len(columns) > 3 and [self._is_whole(k) for k in columns[:3]] == [True, True, False] and not text
        ):
            return columns[:2]  # two ids, and then a fraction
        rating = next((k for k in columns if k in self.numeric), 0)
        leading = [len(set(self._columns[k])) for k in columns if k < rating]
        # What stands between the words and the rating is a tag, such as a part of speech, if it varies less.
        if len(leading) < 2 or max(leading[2:], default=0) > min(leading[:2]):
            raise self.question("it is not plain where the words are")
        return columns[:2]

    def pairs(self, words: list[int]) -> SetColumns:
        """Choose the rating that goes with these words."""
        numbers = [k for k in self.numeric if k not in words and not _NO_RATING.search(self._name(k))]
        stems = {k: re.sub(r"(\d+|[ _][a-z])$", "", self._name(k).lower()) for k in numbers if self._name(k)}
        raters = {k for k, stem in stems.items() if Counter(stems.values())[stem] > 1}
        for k in numbers:
            if k not in raters and _RATING.search(self._name(k)):
                return self._rated(words, k)
        numbers = [k for k in numbers if k > min(words)] or [k for k in numbers if not self._counts_rows(k)]
        if not numbers:
            raise self.question("no column holds scores")
        if numbers[0] in raters or (len(numbers) > 1 and all(map(self._is_whole, numbers[:2]))):
            raise self.question("several columns hold ratings, and none is known to be their mean")
        doubt = f"taking the score from column {numbers[0] + 1}; --columns can name another"
        return self._rated(words, numbers[0], doubt * (len(numbers) > 1))

    def _rated(self, words: list[int], rating: int, doubt: str = "") -> SetColumns:
        sentences = self._name(words[0]).lower().startswith(("sent", "text"))
        fixed = rating + 1 in self.numeric and self._share_at_width() >= 0.75
        return SetColumns(tuple(words), rating, self._first, self._width, None, sentences, fixed, doubt)


def _rows_to_header_end(rows: list[list[str]], wanted: list[str]) -> int:
    """Count the rows up to and including the header, or return 0 if there is none."""
    names = {name.casefold() for name in wanted if not name.isdecimal()}
    for place, (row, following) in enumerate(pairwise(rows[:_TITLE_ROWS]), 1):
        # An item may be called w1 or item_2 as well, but then the one below it is called likewise.
        words = [k for k, cell in enumerate(row) if _WORD.fullmatch(cell)]
        names_words = len(words) > 1 and not any(map(_WORD.fullmatch, following))
        if names_words and (len(row) > 3 or number(row[-1]) is None):
            return place
        if names and names <= {cell.casefold() for cell in row}:
            return place
        if any(number(cell) is not None for cell in row):
            break
        rated = any(number(cell) is not None for cell in following)
        if rated and len(row) >= len(following) - 1 and any(map(_RATING.search, row[2:] + row[:1])):
            return place
    spaced = re.match(r"(w|word|term) 1 ", " ".join(rows[0]), re.IGNORECASE)
    return int(bool(spaced))
