"""Lines of text to words and values.

A kernel takes the usual lines. It stops at any other, which Python then reads or explains.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel
from glove_ooc.native.utf8 import first_bad
from glove_ooc.vectors.source import Batch
from glove_ooc.words import NEWLINE, Words

_SPACE, _TAB, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b" \t+-.09e"
_FIELD = re.compile(rb"[^ \t]+")
NUMBER = re.compile(rb"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_ONE = 80  # where 10^0 stands in _POWERS
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_ONE, _ONE + 1)])
_TOO_LARGE = 2.0**128 - 2.0**103  # from here on, a value rounds to an infinite float32
BAD_WORD_REMEDY = "mend it, or use --errors skip or --errors replace"


@dataclass(frozen=True)
class LineBlock:
    path: Path
    first: int  # the number of the first line
    text: bytes  # ends with a newline


def shown(data: bytes) -> str:
    """Return a short quotation from a file."""
    return repr(data[:40].decode(errors="replace") + "..." * (len(data) > 40))


def is_fraction(field: bytes) -> bool:
    """Tell whether a field is a number with a point, a sign or an exponent, as values are and ids are not."""
    return bool(NUMBER.fullmatch(field)) and not field.isdigit()


def count_values(line: bytes) -> int:
    """Count the values at the end of a line, after its word.

    A tab ends the word, so `Apollo 11<tab>0.5 0.5` has two values. But `a 0.5<tab>0.5<tab>0.5` has three.
    """
    word, _, rest = line.strip().partition(b"\t")
    tab_ends_word = rest and (b" " in rest.strip() or not is_fraction(word.partition(b" ")[2].strip()))
    fields = _FIELD.findall(rest) if tab_ends_word else _FIELD.findall(line)[1:]
    return next((k for k, field in enumerate(fields[::-1]) if not NUMBER.fullmatch(field)), len(fields))


def parse_lines(lines: LineBlock, dim: int, *, labelled: bool, strict: bool) -> Batch:
    """Parse whole lines. Lines that are not `labelled` hold values alone, and get empty words.

    Unless `strict`, a word that is empty or not UTF-8 is passed on as it stands.
    """
    text = np.frombuffer(lines.text, np.uint8)
    values = np.empty((len(text) // (2 * dim) + 1, dim), np.float32)  # untouched pages cost nothing
    words = np.empty(len(text), np.uint8)
    at = rows = filled = 0
    while True:
        at, rows, filled = _parse_usual(text, labelled, values, words, at, rows, filled)
        if at == len(text):
            break
        end = lines.text.index(b"\n", at)
        try:
            word, values[rows] = _parse_unusual(lines.text[at:end], dim, labelled)
        except ValueError as error:
            raise _refusal(lines, at, str(error)) from None
        if strict and labelled and not word:
            raise _refusal(lines, at, f"the word is missing, or is white space; {BAD_WORD_REMEDY}")
        words[filled : filled + len(word) + 1] = np.frombuffer(word + b"\n", np.uint8)
        at, rows, filled = end + 1, rows + 1, filled + len(word) + 1
    if strict and not is_utf8(words[:filled].tobytes()):
        check_utf8(lines, BAD_WORD_REMEDY)
    return Batch(Words.from_text(words[:filled].copy()), values[:rows])


def is_utf8(text: bytes) -> bool:
    return first_bad(text, allow_nul=True) is None


def check_utf8(lines: LineBlock, remedy: str) -> None:
    if (at := first_bad(lines.text, allow_nul=True)) is not None:
        raise _refusal(lines, at, f"byte 0x{lines.text[at]:02x} is not valid UTF-8; {remedy}")


def _refusal(lines: LineBlock, at: int, problem: str) -> InputError:
    return InputError(f"{lines.path}, line {lines.first + lines.text.count(NEWLINE, 0, at)}: {problem}")


def _parse_unusual(line: bytes, dim: int, labelled: bool) -> tuple[bytes, list[float]]:
    fields = list(_FIELD.finditer(line))
    if len(fields) == dim and line[:1].isspace() and NUMBER.fullmatch(fields[0][0]):
        labelled = False  # the word is missing
    found, remedy = len(fields) - labelled, "mend or remove the line"
    for field in fields[labelled:][-dim:]:
        if not NUMBER.fullmatch(field[0]) or not abs(float(field[0])) < _TOO_LARGE:
            raise ValueError(f"{shown(field[0])} is not a finite number; {remedy}")
    word, gap = b"", b""
    if labelled and found >= dim:
        word = line[fields[0].start() : fields[-dim - 1].end()]
        gap = line[fields[-dim - 1].end() : fields[-dim].start()]
    # A word may hold spaces, as "route 66" does. One that ends in a fraction is a value too many, unless
    # the line's first tab ends it.
    tab_ends_word = b"\t" in gap and b"\t" not in word
    surplus = found > dim and (not labelled or (is_fraction(fields[-dim - 1][0]) and not tab_ends_word))
    spans_cells = b"\t" in word and line.rstrip().count(b"\t") >= dim
    if found < dim or surplus or spans_cells:
        raise ValueError(f"expected {dim} values and found {found}; {remedy}")
    return word, [float(field[0]) for field in fields[-dim:]]


@inline
def _is_gap(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB)


@inline
def _skip_gaps(text: Array, at: int) -> int:
    while _is_gap(text[at]):
        at += 1
    return at


@inline
def _parse_value(text: Array, at: int) -> tuple[float, int]:
    """Return the number at `at` and its end. The number is NaN if there is none, or a very odd one."""
    sign = 1 - 2 * (text[at] == _MINUS)
    at += (text[at] == _MINUS) | (text[at] == _PLUS)
    start, mantissa, exponent, point = at, 0, 0, 0
    while True:
        byte = text[np.uint64(at)]
        if _ZERO <= byte <= _NINE:
            if mantissa < 100_000_000_000_000_000:
                mantissa = 10 * mantissa + (byte - _ZERO)
                exponent -= point
            else:
                exponent += 1 - point
        elif byte == _POINT and not point:
            point = 1
        else:
            break
        at += 1
    valid = at - start > point
    if text[at] | 32 == _E:
        direction = 1 - 2 * (text[at + 1] == _MINUS)
        at += 1 + ((text[at + 1] == _MINUS) | (text[at + 1] == _PLUS))
        start, written = at, 0
        while _ZERO <= text[at] <= _NINE and at - start < 4:
            written = 10 * written + (text[at] - _ZERO)
            at += 1
        valid &= at > start
        exponent += direction * written
    if not (valid and abs(exponent) <= _ONE and (_is_gap(text[at]) or text[at] == NEWLINE)):
        return np.nan, at
    return sign * (mantissa * _POWERS[_ONE + exponent]), at


@kernel
def _parse_usual(
    text: Array, labelled: bool, values: Array, words: Array, line: int, rows: int, filled: int
) -> tuple[int, int, int]:
    """Carry on from the offset `line` to the first unusual line. Returns the last three arguments anew."""
    while line < len(text):
        at = _skip_gaps(text, line)
        if text[at] != NEWLINE:
            end = filled
            while labelled and not _is_gap(text[at]) and text[at] != NEWLINE:
                words[end] = text[at]
                end += 1
                at += 1
            for k in range(values.shape[1]):
                value, at = _parse_value(text, _skip_gaps(text, at))
                if not abs(value) < _TOO_LARGE:
                    return line, rows, filled
                values[rows, k] = value
            at = _skip_gaps(text, at)
            if text[at] != NEWLINE:
                return line, rows, filled
            words[end] = NEWLINE
            rows, filled = rows + 1, end + 1
        line = at + 1
    return line, rows, filled
