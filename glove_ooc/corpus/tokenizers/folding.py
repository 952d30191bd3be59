"""Any text to clean tokens between ASCII spaces and newlines.

A kernel replaces each character by one of the same length, which is all that ordinary text needs, and
marks the few places that need more. Only those go through Python's own Unicode functions.
"""

import re
from dataclasses import dataclass

import numpy as np

from glove_ooc.corpus.tokenizers.characters import (
    BLOCK_BITS,
    COMBINING_CLASS,
    DEPENDENT,
    FIRST,
    SECOND,
    SEPARATOR,
    SPACES,
    UNCLEAN,
    characters_for,
)
from glove_ooc.native import Array
from glove_ooc.native.instructions import PADDING, load8, store8
from glove_ooc.native.jit import kernel
from glove_ooc.native.utf8 import all_ascii, code_at
from glove_ooc.settings import MAX_TOKEN_BYTES, TextSettings
from glove_ooc.storage.buffers import unfilled
from glove_ooc.words import normalize_word

# Cleaning never shrinks a token to a quarter, so one longer than this is too long without being cleaned.
MAX_RAW_BYTES = 4 * MAX_TOKEN_BYTES

_CELL_BITS = 6  # places to clean are marked by cells of 64 bytes
_UNCLEAN_CELLS = re.compile(b"\x01{1,1024}")
_SEPARATOR = re.compile(b"[ \n]")
_TOO_LONG = re.compile(b"(?<![^ \n])[^ \n]{%d,}" % (MAX_RAW_BYTES + 1))


def token_start(text: bytearray, least: int, at: int) -> int:
    """The place after the last space or newline in `text[least:at]`, or else `least`."""
    start = max(least, text.rfind(b" ", least, at) + 1)
    return max(start, text.rfind(b"\n", start, at) + 1)


def _token_end(text: bytearray, at: int) -> int:
    separator = _SEPARATOR.search(text, at)
    return separator.start() if separator else len(text)


@dataclass(frozen=True)
class Folded:
    text: bytearray  # each character in its old place, then PADDING
    unclean: bytearray  # 1 for each cell that `cleaned` must look at
    bad_bytes: int  # NULs, and bytes that are not UTF-8
    first_bad: int

    def drop_first_token(self) -> None:
        end = _token_end(self.text, 0)
        self.text[:end] = b" " * end

    def cleaned(self, settings: TextSettings) -> bytearray:
        """The text with every token in its final form, then PADDING."""
        if 1 not in self.unclean:
            return self.text
        text, view, clean, done = self.text, memoryview(self.text), bytearray(), 0
        for cells in _UNCLEAN_CELLS.finditer(self.unclean):
            if cells.end() << _CELL_BITS <= done:
                continue
            start = token_start(text, done, cells.start() << _CELL_BITS)
            clean += view[done:start]
            done = _token_end(text, cells.end() << _CELL_BITS)
            span = text[start:done]
            if len(span) > MAX_RAW_BYTES:  # NFC is quadratic in a run of marks
                span = bytearray(_TOO_LONG.sub(b"x" * (MAX_TOKEN_BYTES + 1), span))
            clean += normalize_word(span.decode(errors="replace"), settings).encode()
        clean += view[done:]
        return clean


def fold(raw: bytearray, settings: TextSettings, inside_token: bool) -> Folded:
    """Replace each character by its clean form. `inside_token` says that `raw` continues a token."""
    characters = characters_for(settings)
    source, text = np.frombuffer(raw, np.uint8), unfilled(len(raw) + PADDING)
    unclean, before = bytearray((len(raw) >> _CELL_BITS) + 1), 0 if inside_token else SEPARATOR
    outputs = np.frombuffer(text, np.uint8), np.frombuffer(unclean, np.uint8)
    state = np.array([0, before, before, 0, len(raw)], np.int64)
    while (wanted := _fold(source, characters.entries, characters.known.copy(), state, *outputs)) >= 0:
        characters.learn(wanted)
    text[len(raw) :] = b" " * PADDING
    return Folded(text, unclean, *state[-2:].tolist())


@kernel
def _fold(raw: Array, entries: Array, known: Array, state: Array, text: Array, unclean: Array) -> int:
    """Carry on from `state`. Returns the first block that is not known, or else -1 at the end."""
    at, previous, bad_bytes, first_bad = state[0], state[1], state[3], state[4]
    starter = state[2]  # the last entry of combining class 0
    wanted = -1
    while at < len(raw):
        if at + 8 <= len(raw) and all_ascii(load8(raw, at)):
            for k in range(8):
                text[np.uint64(at + k)] = previous = starter = entries[raw[np.uint64(at + k)]]
            at += 8
            continue
        byte = raw[np.uint64(at)]
        if 0 < byte < 0x80:
            text[np.uint64(at)] = previous = starter = entries[byte]
            at += 1
            continue
        code, width = code_at(raw, at)
        if not known[np.uint64(code >> BLOCK_BITS)]:
            wanted = code >> BLOCK_BITS
            break
        entry = entries[np.uint64(code)]
        if code == 0:
            bad_bytes += 1
            first_bad = min(first_bad, at)
            if byte:
                entry = UNCLEAN | byte
        if entry & DEPENDENT and previous & SEPARATOR:
            entry = SEPARATOR | SPACES
        misordered = 0 < entry & COMBINING_CLASS < previous & COMBINING_CLASS
        if entry & UNCLEAN or misordered or (entry & SECOND and starter & FIRST):
            unclean[at >> _CELL_BITS] = 1
        store8(text, at, entry)  # the next character overwrites the excess
        previous = entry
        if not entry & COMBINING_CLASS:
            starter = entry
        at += width
    state[0], state[1], state[2], state[3], state[4] = at, previous, starter, bad_bytes, first_bad
    return wanted
