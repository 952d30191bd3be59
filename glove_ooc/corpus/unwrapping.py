"""Joining the lines of a paragraph or a file, for `--document`.

A line end inside a document is overwritten with WRAP, which is a space to the tokenisers and still a line to
messages. All offsets stay as they are, and everything downstream sees a document as one line:

    one\\ntwo\\n\\n\\nthree    becomes    one~two~\\n~three\\n    (with ~ for WRAP)
"""

from collections.abc import Iterable, Iterator

import numpy as np

from glove_ooc.corpus.tokenizers.characters import BOM, WRAP
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.native.utf8 import code_at
from glove_ooc.settings import TextSettings

_LF, _CR, _SPACE, _WRAP = f"\n\r {WRAP}".encode()
_BOM = ord(BOM)
_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3001)])  # U+3000 is the last space
_LOOK_AHEAD = 3  # bytes after its first that tell a character, or a CR from a CRLF
# Where the scan is: before a document's first text, on a line with text, or on a line with none so far.
_BETWEEN, _IN_TEXT, _IN_MARGIN = range(3)


def unwrapped(blocks: Iterable[bytes], settings: TextSettings) -> Iterator[bytes]:
    """Yield a file's text, from the start of a document on, with a newline only at each document's end."""
    paragraphs, state, held = settings.document == "paragraph", _BETWEEN, bytearray()
    for block in blocks:
        held += block
        done, state = _unwrap(np.frombuffer(held, np.uint8), len(held) - _LOOK_AHEAD, paragraphs, state)
        if done:
            yield bytes(held[:done])
            del held[:done]
    _, state = _unwrap(np.frombuffer(held, np.uint8), len(held), paragraphs, state)
    yield bytes(held) + (b"" if paragraphs and state == _BETWEEN else b"\n")


@kernel
def _unwrap(text: Array, stop: int, paragraphs: bool, state: int) -> tuple[int, int]:
    """Rewrite the characters that start before `stop`. Return the place after them, and the state there."""
    at = 0
    while at < stop:
        byte, width = text[np.uint64(at)], 1
        if state == _IN_TEXT and byte >= _SPACE:
            pass
        elif byte == _WRAP or (byte == _CR and at + 1 < len(text) and text[at + 1] == _LF):
            text[at] = _SPACE
        elif byte == _LF or byte == _CR:  # noqa: SIM109
            ends = paragraphs and state == _IN_MARGIN
            text[at] = _LF if ends else _WRAP
            state = _IN_MARGIN if state == _IN_TEXT else _BETWEEN
        elif state != _IN_TEXT:
            code, width = code_at(text, at) if byte >= 0x80 else (np.int64(byte), 1)
            if code != _BOM and not (code < len(_IS_SPACE) and _IS_SPACE[code]):
                state = _IN_TEXT
        at += width
    return at, state
