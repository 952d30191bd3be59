"""Clean text to local ids, with the distinct words and their counts.

An open-addressed table holds ids, and a word's entry holds its key, its count and its place in the word
list. Entries lie in order of first sight, so the frequent ones share a few cache lines. A word of up to
eight bytes is its own key. A longer word's key is a hash whose first byte is NUL, which no word has.
"""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.instructions import PADDING, load8, match64, store8, trailing_zeros
from glove_ooc.native.jit import inline, kernel
from glove_ooc.settings import MAX_TOKEN_BYTES
from glove_ooc.words import NEWLINE, Words

LINE_END = 0xFFFFFFFF

_ENTRY = np.dtype([("key", np.uint64), ("count", np.uint32), ("start", np.uint32)])
_EMPTY = 0xFFFFFFFF
_FIRST_SLOTS = 1 << 18
_SPACE = 32
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ONES = np.uint64(0xFFFFFFFFFFFFFFFF)


def number_tokens(clean: bytearray, every_line: bool = False) -> tuple[Array, Words, Array, int]:
    """Ids, words, counts and the number of tokens too long, for text that ends in PADDING."""
    text = np.frombuffer(clean, np.uint8)
    # Worst cases, of which only the pages used are ever touched.
    ids, spelled = np.empty(len(text), np.uint32), np.empty(len(text), np.uint8)
    entries = np.empty(0, _ENTRY)
    slots = min(_FIRST_SLOTS, 1 << len(text).bit_length())
    at = tokens = words = filled = long_tokens = 0
    while at < len(text) - PADDING:
        entries = _grown(entries, slots // 2)
        table = np.full(slots, _EMPTY, np.uint32)
        at, tokens, words, filled, long_tokens = _number(
            text, table, entries, spelled, ids, every_line, at, tokens, words, filled, long_tokens
        )
        del table
        slots *= 2
    ids.resize(tokens, refcheck=False)
    spelled.resize(filled, refcheck=False)
    offsets = np.full(words + 1, filled, np.int64)
    offsets[:words] = entries["start"][:words]
    return ids, Words(spelled, offsets), entries["count"][:words].astype(np.int64), long_tokens


def _grown(entries: Array, capacity: int) -> Array:
    larger = np.empty(capacity, _ENTRY)
    larger[: len(entries)].view(np.uint8)[:] = entries.view(np.uint8)
    return larger


@inline
def _scramble(bits: np.uint64) -> np.uint64:
    return (bits ^ (bits >> np.uint64(32))) * _ODD


@inline
def _key(text: Array, start: int, length: int) -> np.uint64:
    key: np.uint64 = load8(text, start)
    if length <= 8:
        return key & (_ONES >> np.uint64(64 - 8 * length))
    for at in range(8, length - 8, 8):
        key = _scramble(key) + load8(text, start + at)
    key = _scramble(_scramble(key) + load8(text, start + length - 8))
    return key & ~np.uint64(0xFF)


@inline
def _same(text: Array, start: int, spelled: Array, other: int, length: int) -> bool:
    """Compare words of over eight bytes. It stops at the first difference, so within a shorter word."""
    for at in range(0, length - 8, 8):
        if load8(text, start + at) != load8(spelled, other + at):
            return False
    last = length - 8
    return bool(
        load8(text, start + last) == load8(spelled, other + last) and spelled[other + length] == NEWLINE
    )


@kernel
def _number(
    text: Array,
    table: Array,
    entries: Array,
    spelled: Array,
    ids: Array,
    every_line: bool,
    start: int,
    tokens: int,
    words: int,
    filled: int,
    long_tokens: int,
) -> tuple[int, int, int, int, int]:
    """Carry on from `start` with an empty table, until the text ends or the entries are full."""
    mask, one = np.uint64(len(table) - 1), np.uint64(1)
    shift = np.uint64(64 - trailing_zeros(len(table)))
    for known in range(words):
        slot = _scramble(entries[known]["key"]) >> shift
        while table[slot] != _EMPTY:
            slot = (slot + one) & mask
        table[slot] = known
    for block in range(start, len(text) - PADDING + 1, 64):
        separators = match64(text, block, _SPACE) | match64(text, block, NEWLINE)
        while separators:
            end = block + int(np.int64(trailing_zeros(separators)))
            separators &= separators - one
            length = end - start
            if length > MAX_TOKEN_BYTES:
                long_tokens += 1
            elif length:
                key = _key(text, start, length)
                slot = _scramble(key) >> shift
                word = table[slot]
                while word != _EMPTY:
                    entry = entries[word]
                    if entry["key"] == key and (
                        length <= 8 or _same(text, start, spelled, entry["start"], length)
                    ):
                        break
                    slot = (slot + one) & mask
                    word = table[slot]
                if word == _EMPTY:
                    if words == len(entries):
                        return start, tokens, words, filled, long_tokens
                    word = table[slot] = np.uint32(words)
                    entry = entries[word]
                    entry["key"], entry["count"], entry["start"] = key, 0, filled
                    for at in range(0, length, 8):
                        store8(spelled, filled + at, load8(text, start + at))
                    spelled[filled + length] = NEWLINE
                    filled += length + 1
                    words += 1
                entries[word]["count"] += 1
                ids[np.uint64(tokens)] = word
                tokens += 1
            if text[np.uint64(end)] == NEWLINE and (every_line or tokens == 0 or ids[tokens - 1] != LINE_END):
                ids[tokens] = LINE_END
                tokens += 1
            start = end + 1
    return start, tokens, words, filled, long_tokens
