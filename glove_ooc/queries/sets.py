"""Analogy and similarity test sets, read as they are published."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.inputs import reading
from glove_ooc.vectors.formats.parsing import LineBlock, check_utf8

SetKind = Literal["analogy", "similarity"]

_MEMORY_PER_BYTE = 40  # of a set's text, while its lines and fields are Python objects
_SCORE = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_COLUMN_NAMES = re.compile(r"\b((w|word|term)[ _]?1|word_?a)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Question:
    words: tuple[str, ...]  # a pair; or a, b, c and d, where a is to b as c is to d
    rating: float = 0.0
    section: str = ""


@dataclass
class EvaluationSet:
    kind: SetKind
    items: list[Question] = field(default_factory=list)
    unreadable: list[int] = field(default_factory=list)  # line numbers


def read_set(path: Path, runtime: Runtime) -> EvaluationSet:
    with reading(path) as stream:
        data = stream.read(runtime.room // _MEMORY_PER_BYTE + 1)
    runtime.require(len(data) * _MEMORY_PER_BYTE, f"the test set {path}, if that is one,")
    check_utf8(LineBlock(path, 1, data), "save the set as UTF-8")
    lines = [line.strip(" \n") for line in io.StringIO(data.decode("utf-8-sig"), newline=None)]
    separators = [separator for separator in "\t,;|" if ord(separator) in data]
    readings = (_read(lines, split) for split in [*map(_splitter, separators), str.split])
    best = max(readings, key=lambda found: len(found.items))
    if len(best.items) < max(1, len(best.unreadable)):
        place = f"{path}, line {best.unreadable[0]}" if best.unreadable else f"{path} is not a test set"
        raise InputError(f"{place}: expected lines of four words, or of two words and a score")
    if best.unreadable:
        expected = "four words" if best.kind == "analogy" else "two words and a score"
        runtime.report.warn(
            f"{path}: skipped {len(best.unreadable):,} of its lines for not holding {expected},"
            f" first line {best.unreadable[0]}"
        )
    return best


def _splitter(separator: str) -> Callable[[str], list[str]]:
    def split(line: str) -> list[str]:
        try:
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            return [line]
        if len(fields) == 1:  # a lone quotation mark is a word, not the start of a quoted field
            fields = line.split(separator)
        return [text for part in fields if (text := part.strip())]

    return split


def _read(lines: list[str], split: Callable[[str], list[str]]) -> EvaluationSet:
    # Comments name the sections of a set that has no other headings.
    heading = ":" if any(line.startswith(": ") for line in lines) else "#"
    rows, section = [], ""
    for number, line in enumerate(lines, 1):
        if line.startswith(": " if heading == ":" else "#"):
            section = line.strip(heading + " \t,;")
        elif not line.lstrip('"').startswith("#") and (fields := split(line)):
            rows.append((number, section, fields))

    def mostly_numbers(column: int) -> bool:
        numbers = sum(column < len(fields) and bool(_SCORE.fullmatch(fields[column])) for *_, fields in rows)
        return 2 * numbers >= len(rows) > 0

    # The score is the first column of numbers after the words: a part of speech may come between.
    score = next((column for column in range(2, 5) if heading == "#" and mostly_numbers(column)), None)
    first = 1 if score and score > 2 and mostly_numbers(0) else 0  # numbered rows
    found = EvaluationSet("similarity" if score else "analogy")
    for number, section, fields in rows:
        if score and score < len(fields) and _SCORE.fullmatch(fields[score]):
            found.items.append(
                Question(tuple(fields[first : first + 2]), float(fields[score].replace(",", ".")))
            )
        elif not found.items and _COLUMN_NAMES.search(lines[number - 1]):
            continue
        elif not score and len(fields) == 4:
            found.items.append(Question(tuple(fields), section=section))
        else:
            found.unreadable.append(number)
    return found
