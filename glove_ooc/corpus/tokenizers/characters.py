"""What the tokeniser must know about each code point, worked out for the blocks that a corpus uses."""

import functools
import sys
import unicodedata

import numpy as np

from glove_ooc.settings import TextSettings

BLOCK_BITS = 5
_PAGE_BITS = 8  # characters that NFC composes with each other lie in one such page

# An entry's low four bytes are the UTF-8 that replaces the character, at the same length: its lower case,
# spaces for a separator, or a newline. The fifth is its canonical combining class. Then come the flags.
COMBINING_CLASS = 0xFF << 32
SEPARATOR = 1 << 40
DEPENDENT = 1 << 41  # continues a word, and is a separator anywhere else
UNCLEAN = 1 << 42  # needs more than a replacement of the same length
FIRST = 1 << 43  # NFC may compose a FIRST with a SECOND that follows
SECOND = 1 << 44
SPACES = int.from_bytes(b"    ")

BOM = "\ufeff"
REPLACEMENT = "\ufffd"
WRAP = "\x1f"  # a space, which stands for a line end inside a document
JOINERS = "\u00ad\u180e\u200c\u200d\u2060"  # invisible, and written inside words
_SIGMA = "\u03a3"  # its lower case depends on its place in the word
_DOT_ABOVE = "\u0307"  # lower-casing drops it after an i
# Only these compose with a character of another page, or without a listed decomposition.
_DIACRITICS, _JAMO = range(0x300, 0x346), range(0x1161, 0x11C3)


class Characters:
    """The table of entries. Threads share it: a block is filled before it is marked as known."""

    def __init__(self, settings: TextSettings) -> None:
        self._settings = settings
        self.entries = np.zeros(sys.maxunicode + 1, np.int64)
        self.known = np.zeros(len(self.entries) >> BLOCK_BITS, np.bool_)  # by block
        for block in range(0x80 >> BLOCK_BITS):
            self.learn(block)

    def learn(self, block: int) -> None:
        if not self.known[block]:  # other threads may have wanted it too
            start, stop = block << BLOCK_BITS, (block + 1) << BLOCK_BITS
            firsts, seconds = _composing(start >> _PAGE_BITS)
            self.entries[start:stop] = [
                self._entry(chr(code), firsts, seconds) for code in range(start, stop)
            ]
            self.known[block] = True

    def _entry(self, character: str, firsts: set[str], seconds: set[str]) -> int:
        if character in "\n\r":
            return SEPARATOR | ord("\n")
        if character == "\0":  # what is left of a skipped line, or else a byte that cannot be decoded
            return SEPARATOR | SPACES if self._settings.errors == "skip" else UNCLEAN | 0xFF
        if character.isspace() or character == BOM:
            return SEPARATOR | SPACES
        flags = 0
        if self._settings.tokenizer != "whitespace":
            category = unicodedata.category(character)[0]
            if category == "M" or character in JOINERS:
                flags |= DEPENDENT
            elif category not in "LN" and character != REPLACEMENT:
                return SEPARATOR | SPACES
        if self._settings.lowercase and (lower := character.lower()) != character:
            if len(lower) == 1 and len(lower.encode()) == len(character.encode()) and character != _SIGMA:
                character = lower
            else:
                flags |= UNCLEAN
        if self._settings.lowercase and character == _DOT_ABOVE:
            flags |= UNCLEAN
        if self._settings.unicode == "nfc":
            flags |= _composition_flags(character, firsts, seconds)
        return flags | int.from_bytes(character.encode("utf-8", "surrogatepass"), "little")


@functools.lru_cache(maxsize=256)
def _composing(page: int) -> tuple[set[str], set[str]]:
    """Find the first and the second characters of the pairs that NFC composes into one of this page."""
    characters = map(chr, range(page << _PAGE_BITS, (page + 1) << _PAGE_BITS))
    composed = (
        c for c in filter(unicodedata.decomposition, characters) if unicodedata.is_normalized("NFC", c)
    )
    decompositions = (text.split() for text in map(unicodedata.decomposition, composed))
    pairs = [codes for codes in decompositions if len(codes) == 2 and not codes[0].startswith("<")]
    return {chr(int(first, 16)) for first, _ in pairs}, {chr(int(second, 16)) for _, second in pairs}


def _composition_flags(character: str, firsts: set[str], seconds: set[str]) -> int:
    code = ord(character)
    if code in _DIACRITICS or code in _JAMO or not unicodedata.is_normalized("NFC", character):
        return UNCLEAN
    flags = unicodedata.combining(character) << 32
    if firsts:
        base = unicodedata.normalize("NFD", character)[0]
        flags |= FIRST * (base in firsts) | SECOND * (base in seconds)
    return flags


@functools.lru_cache(maxsize=8)
def characters_for(settings: TextSettings) -> Characters:
    return Characters(settings)
