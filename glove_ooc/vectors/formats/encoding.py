"""Rows of vectors as the bytes of a text or binary file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.instructions import store8
from glove_ooc.native.jit import inline, kernel
from glove_ooc.native.numbers import bytes_of
from glove_ooc.vectors.source import Batch
from glove_ooc.words import NEWLINE, Words

VALUE_BYTES = 13  # the widest value and its separator, as in " -0.000123456"

_SPACE, _TAB, _PLUS, _MINUS, _POINT, _ZERO, _E = b" \t+-.0e"
_ZEROS, _ZERO_POINT = np.frombuffer(b"00000000" + b"0.000000", "<u8")
_ONE = 64  # where 10^0 stands in _POWERS
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_ONE, _ONE)])


@dataclass(frozen=True)
class Content:
    """What one file of an export holds: some bytes for each batch, between a header and a footer."""

    rows: Callable[[Batch], Array]  # called on any thread
    before: Iterable[bytes | Array] = ()
    after: Iterable[bytes | Array] = ()


def text_rows(words: Words, values: Array) -> Array:
    """Print a line for each word, with its values after single spaces."""
    return _print(words.text, words.offsets, values, _SPACE)


def tab_rows(values: Array) -> Array:
    """Print lines of values alone, with tabs between them."""
    return _print(np.empty(0, np.uint8), np.zeros(len(values) + 1, np.int64), values, _TAB)


def binary_rows(words: Words, values: Array) -> Array:
    """Pack for each word: itself, a space, its little-endian values and a newline."""
    out = np.empty(len(words.text) + values.nbytes + len(words), np.uint8)
    _pack_rows(words.text, words.offsets, values.astype("<f4", copy=False).view(np.uint8), out)
    return out


def _print(text: Array, offsets: Array, values: Array, separator: int) -> Array:
    text = np.require(text, requirements=["C", "W"])  # a read-only array would compile the kernel again
    out = np.empty(len(text) + values.size * VALUE_BYTES + 16, np.uint8)
    return out[: _print_rows(text, offsets, values, separator, out)]


@inline
def _spread_digits(number: np.uint64) -> np.uint64:
    """Put each of six decimal digits in a byte, the first in the lowest."""
    hundred = np.uint64(100)
    four = number // hundred
    two = four // hundred
    pairs = two | (four - hundred * two) << np.uint64(16) | (number - hundred * four) << np.uint64(32)
    tens = pairs * np.uint64(103) >> np.uint64(10) & np.uint64(0x000F_000F_000F)  # 103 / 1024 is about 0.1
    return tens | (pairs - np.uint64(10) * tens) << np.uint64(8)


@inline
def _print_value(value: np.float32, out: Array, at: int) -> int:
    """Write a finite value as C's %.6g does, and return its end. The 16 bytes from `at` may change."""
    bits = np.float32(value).view(np.int32)
    out[at] = _MINUS
    at += int(bits < 0)
    size = abs(np.float64(value))
    if size == 0:
        out[at] = _ZERO
        return at + 1

    exponent = np.int64((((bits >> 23) & 255) - 127) * 1233) >> 12  # 1233 / 4096 is about log10(2)
    exponent += size >= _POWERS[_ONE + exponent + 1]
    while size < _POWERS[_ONE + exponent]:  # subnormal values
        exponent -= 1
    digits = np.uint32(np.rint(size * _POWERS[_ONE + 5 - exponent]))
    if digits == 1_000_000:
        digits = np.uint32(100_000)
        exponent += 1

    plain = -4 <= exponent < 6
    whole = int(exponent) + 1 if plain else 1  # digits before the point
    spread = _spread_digits(np.uint64(digits))
    text, needed = spread | _ZEROS, bytes_of(spread)  # less zeros at the end
    if whole <= 0:
        store8(out, at, _ZERO_POINT)
        store8(out, at + 2 - whole, text)
        return at + 2 - whole + needed
    store8(out, at, text)
    store8(out, at + whole, text >> np.uint64(8 * whole) << np.uint64(8) | np.uint64(_POINT))
    end = at + (needed + 1 if needed > whole else whole)
    if plain:
        return end
    out[end] = _E
    out[end + 1] = _MINUS if exponent < 0 else _PLUS
    out[end + 2] = _ZERO + abs(exponent) // 10
    out[end + 3] = _ZERO + abs(exponent) % 10
    return end + 4


@kernel
def _print_rows(text: Array, offsets: Array, values: Array, separator: int, out: Array) -> int:
    at: int = offsets[0]  # 0, but a literal would compile _print_value twice
    for row in range(values.shape[0]):
        for k in range(offsets[row], offsets[row + 1]):
            out[at] = separator if text[k] == NEWLINE else text[k]
            at += 1
        for k in range(values.shape[1]):
            at = _print_value(values[row, k], out, at) + 1
            out[at - 1] = separator
        out[at - 1] = NEWLINE
    return at


@kernel
def _pack_rows(text: Array, offsets: Array, values: Array, out: Array) -> None:
    at = 0
    for row in range(values.shape[0]):
        for k in range(offsets[row], offsets[row + 1]):
            out[at] = _SPACE if text[k] == NEWLINE else text[k]
            at += 1
        for k in range(values.shape[1]):
            out[np.uint64(at + k)] = values[row, k]
        at += values.shape[1] + 1
        out[at - 1] = NEWLINE
