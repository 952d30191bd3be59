"""One field from each of many lines of JSON, by a kernel.

The kernel checks all of a line's grammar, but it takes only *plain* lines: an object in standard JSON, whose
wanted field is a string, an integer or null. It gives up at any other, and Python then parses that block,
so every message and every unusual case has one home, in `json_lines`.

    {"id": 7, "text": "caf\\u00e9"}          café
    {"text": null, "tags": ["a"]}     ->
    {"text": 42}                            42
"""

import numpy as np

from glove_ooc.corpus.decoding import to_utf8
from glove_ooc.corpus.utf8 import code_at, put_code
from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.words import NEWLINE, Words

_GIVE_UP = -1
_SHORTEST_LINE = len("{}\n")
_DEEPEST, _LONGEST_NUMBER = 60, 100
# What may come next. A line starts with a _RECORD, which is a value that must be an object.
_RECORD, _VALUE, _KEY, _COLON, _COMMA, _CLOSE, _END = (1 << bit for bit in range(7))
# The open brackets are the bits below a leading 1: a 1 for an object, and a 0 for a list.
_OUTSIDE, _IN_RECORD = 0b1, 0b11
_QUOTE, _BACKSLASH, _SPACE, _TAB, _CR, _MINUS, _ZERO = b'"\\ \t\r-0'
_NULL, _TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"null", b"true", b"false"))
_ESCAPES = np.zeros(256, np.uint8)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEXADECIMAL = np.array(["0123456789abcdef".find(chr(byte).lower()) for byte in range(256)], np.int8)


def field_cells(lines: bytes, key: str, strict: bool) -> Words | None:
    """The field's text for each line, or None unless all lines are plain and end in a newline.

    If `strict`, the field must be there, and must not be an integer.
    """
    if not lines.endswith(b"\n"):
        return None
    # Worst cases, of which only the pages used are ever touched.
    text, offsets = np.empty(len(lines), np.uint8), np.empty(len(lines) // _SHORTEST_LINE + 1, np.int64)
    name = np.frombuffer(to_utf8(key), np.uint8)
    rows = _take_field(np.frombuffer(lines, np.uint8), name, strict, text, offsets)
    return None if rows == _GIVE_UP else Words(text[: offsets[rows]], offsets[: rows + 1].copy())


@kernel
def _take_field(lines: Array, name: Array, strict: bool, text: Array, offsets: Array) -> int:
    """Return the number of lines. No scan needs to mind the end, since each stops at a newline.

    Every string is unescaped to the end of `text`, and stays there only if it is the wanted value.
    """
    at = rows = filled = offsets[0] = 0
    allowed, nesting, wanted, found = _RECORD, _OUTSIDE, False, False
    while at < len(lines):
        start, byte = at, lines[np.uint64(at)]
        at += 1
        if byte in (_SPACE, _TAB) or (byte == _CR and lines[at] == NEWLINE):
            continue
        if byte == _QUOTE and allowed & (_KEY | _VALUE):
            at, end = _string(lines, at, text, filled)
            if at == _GIVE_UP:
                return _GIVE_UP
            if allowed & _KEY:
                wanted = nesting == _IN_RECORD and _spells(text, filled, end, name)
                if wanted and found:
                    return _GIVE_UP
                allowed, found = _COLON, found or wanted
            else:
                allowed, filled = _COMMA | _CLOSE, end if wanted else filled
        elif byte == ord(":") and allowed & _COLON:
            allowed = _VALUE
        elif byte == ord(",") and allowed & _COMMA:
            allowed = _KEY if nesting & 1 else _VALUE
        elif byte == (ord("}") if nesting & 1 else ord("]")) and allowed & _CLOSE:
            nesting >>= 1
            allowed = _END if nesting == _OUTSIDE else _COMMA | _CLOSE
        elif (byte == ord("{") and allowed & (_RECORD | _VALUE)) or (byte == ord("[") and allowed & _VALUE):
            if wanted or nesting >> _DEEPEST:
                return _GIVE_UP
            nesting = nesting << 1 | int(byte == ord("{"))
            allowed = _CLOSE | (_KEY if nesting & 1 else _VALUE)
        elif byte == NEWLINE and allowed & _END and (found or not strict):
            text[filled] = NEWLINE
            filled, rows = filled + 1, rows + 1
            offsets[rows] = filled
            allowed, wanted, found = _RECORD, False, False
        elif allowed & _VALUE:
            at, integer = _bare_value(lines, start)
            if at == _GIVE_UP or (wanted and byte != ord("n") and (strict or not integer)):
                return _GIVE_UP
            for k in range(start, at if wanted and integer else start):
                text[filled] = lines[k]
                filled += 1
            allowed = _COMMA | _CLOSE
        else:
            return _GIVE_UP
    return rows


@inline
def _spells(text: Array, start: int, stop: int, name: Array) -> bool:
    same = stop - start == len(name)
    for k in range(len(name) if same else 0):
        same &= text[start + k] == name[k]
    return same


@inline
def _string(lines: Array, at: int, text: Array, filled: int) -> tuple[int, int]:
    """Unescape the string whose first character is at `at`. Return the places after it in both arrays."""
    while True:
        byte = lines[np.uint64(at)]
        if _SPACE <= byte < 0x80 and byte != _QUOTE and byte != _BACKSLASH:
            text[np.uint64(filled)] = byte
            at, filled = at + 1, filled + 1
        elif byte == _QUOTE:
            return at + 1, filled
        else:
            code, width = _escape(lines, at) if byte == _BACKSLASH else code_at(lines, at)
            if code <= 0:
                return _GIVE_UP, filled
            at, filled = at + width, put_code(text, filled, code)


@inline
def _escape(lines: Array, at: int) -> tuple[int, int]:
    """The code point of the escape at `at`, and its length. A bad one, or half a character, has no code."""
    if lines[np.uint64(at + 1)] != ord("u"):
        return int(_ESCAPES[lines[at + 1]]), 2
    code = _four_digits(lines, at + 2)
    if 0xD800 <= code < 0xDC00 and lines[at + 6] == _BACKSLASH and lines[at + 7] == ord("u"):
        low = _four_digits(lines, at + 8) - 0xDC00
        return (0x10000 + ((code - 0xD800) << 10) + low if 0 <= low < 0x400 else 0), 12
    return (0 if 0xD800 <= code < 0xE000 else code), 6


@inline
def _four_digits(lines: Array, start: int) -> int:
    code = 0
    for at in range(start, start + 4):
        digit = _HEXADECIMAL[lines[np.uint64(at)]]
        if digit < 0:
            return 0
        code = code << 4 | digit
    return code


@inline
def _bare_value(lines: Array, start: int) -> tuple[int, bool]:
    """The place after a number, null, true or false; and whether it is an integer as Python writes them."""
    at, letters = start, 0
    while ord("a") <= lines[at] <= ord("z") and at - start < len("false"):
        letters |= signed(lines[at]) << 8 * (at - start)
        at += 1
    if letters:
        return at if letters in (_NULL, _TRUE, _FALSE) else _GIVE_UP, False
    first = start + int(lines[start] == _MINUS)
    at = whole = first + 1 if lines[first] == _ZERO else _digits(lines, first)
    if at != _GIVE_UP and lines[at] == ord("."):
        at = _digits(lines, at + 1)
    if at != _GIVE_UP and lines[at] in (ord("e"), ord("E")):
        at = _digits(lines, at + 1 + int(lines[at + 1] in (ord("+"), _MINUS)))
    minus_zero = first > start and lines[first] == _ZERO
    return _GIVE_UP if at - start > _LONGEST_NUMBER else at, at == whole and not minus_zero


@inline
def _digits(lines: Array, start: int) -> int:
    """The place after the digits at `start`, of which there must be one."""
    at = start
    while _ZERO <= lines[np.uint64(at)] <= ord("9"):
        at += 1
    return at if at > start else _GIVE_UP
