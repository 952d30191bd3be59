"""The kernels of `Words` and `WordIndex`."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.hashing import hash_bytes
from glove_ooc.native.instructions import atomic_replace, prefetch
from glove_ooc.native.jit import inline, kernel, signed
from glove_ooc.words import MISSING, NEWLINE


@inline
def same_word(text: Array, start: int, other: Array, other_start: int) -> bool:
    while text[start] == other[other_start]:
        if text[start] == NEWLINE:
            return True
        start += 1
        other_start += 1
    return False


@kernel
def find_ends(text: Array, offsets: Array) -> int:
    """Count the words, and fill as many offsets as there is space for."""
    words = 0
    for at in range(len(text)):
        if text[at] == NEWLINE:
            words += 1
            if words < len(offsets):
                offsets[words] = at + 1
    return words


@kernel
def gather(text: Array, offsets: Array, indices: Array, out: Array) -> None:
    filled = 0
    for k in range(len(indices)):
        prefetch(text, offsets[indices[min(k + 8, len(indices) - 1)]])
        for at in range(offsets[indices[k]], offsets[indices[k] + 1]):
            out[filled] = text[at]
            filled += 1


@kernel
def hash_all(text: Array, offsets: Array, hashes: Array) -> None:
    for k in range(len(hashes)):
        hashes[k] = hash_bytes(text, offsets[k], offsets[k + 1])


@inline
def _probe(
    table: Array, known: Array, known_offsets: Array, text: Array, start: int, stop: int
) -> tuple[int, int]:
    """Return the slot that holds a word, or the empty one where it belongs, and what was seen there."""
    slot = signed(((hash_bytes(text, start, stop) >> np.uint64(32)) * np.uint64(len(table))) >> np.uint64(32))
    while True:
        held = table[slot]
        if held == MISSING or same_word(text, start, known, known_offsets[held]):
            return slot, held
        slot = slot + 1 if slot + 1 < len(table) else 0


@kernel
def insert(table: Array, text: Array, offsets: Array, start: int, stop: int) -> None:
    """Insert some words. Other threads' words change where one lands in the table, but no answer."""
    for k in range(start, stop):
        while True:
            slot, held = _probe(table, text, offsets, text, offsets[k], offsets[k + 1])
            if MISSING < held < k or atomic_replace(table, slot, held, k):
                break


@kernel
def find(table: Array, known: Array, known_offsets: Array, text: Array, offsets: Array, found: Array) -> None:
    for k in range(len(found)):
        found[k] = _probe(table, known, known_offsets, text, offsets[k], offsets[k + 1])[1]
