"""Korean text to morphemes, by kiwipiepy.

The analysis of a word depends on its neighbours. So text is analysed a line at a time, a very long line in
stretches that are counted from its start, and pieces are cut only where such a stretch ends.
"""

import functools
import importlib.metadata
import re
import threading
import unicodedata
from typing import Any

from glove_ooc.corpus.tokenizers.characters import BOM, REPLACEMENT
from glove_ooc.runtime.extras import require_extra
from glove_ooc.settings import TextSettings
from glove_ooc.units import KIB, MIB

LARGEST_PIECE = 512 * KIB  # a few seconds of one thread, so that a stop comes soon and loses little
_MODEL_BYTES, _THREAD_BYTES = 320 * MIB, 16 * MIB
_LONGEST = 8 * KIB
# A stretch goes to the line's end if it can, or else to a space, or else to the start of a character.
_STRETCH = re.compile(
    rb"@{0,#}+(?:\r\n?|\n)|@{0,#} |@{1,#}(?![\x80-\xbf])|@{#}".replace(b"@", rb"[^\n\r]").replace(
        b"#", b"%d" % _LONGEST
    )
)
_loading = threading.Lock()


def library_bytes(threads: int) -> int:
    """The memory that the analyser takes. This also refuses if it is not installed."""
    _kiwipiepy()
    return _MODEL_BYTES + threads * _THREAD_BYTES


def version() -> str:
    """The version of the analyser and its model, on which the tokens depend."""
    return f"{_kiwipiepy().__version__}, model {importlib.metadata.version('kiwipiepy_model')}"


def _kiwipiepy() -> Any:
    return require_extra("kiwipiepy", "korean", "--tokenizer korean")


@functools.cache
def _analyser() -> Any:
    """One analyser serves all threads: it holds no GIL while it works."""
    # The dictionary of names that have several words would take 190 MiB more, and tokens hold no spaces.
    kiwi = _kiwipiepy().Kiwi(num_workers=1, load_multi_dict=False)
    kiwi.tokenize("")  # it loads the rest at the first call
    return kiwi


def last_cut(text: bytearray, size: int) -> int:
    """The last end of a stretch within `size` bytes that later text cannot move, or else 0."""
    cut = max(text.rfind(b"\n", 0, size), text.rfind(b"\r", 0, size - 1)) + 1
    cut += text[cut - 1 : cut + 1] == b"\r\n"
    while cut + _LONGEST + 2 <= size and (stretch := _STRETCH.match(text, cut)):
        cut = stretch.end()
    return cut


def morphemes(text: bytearray, settings: TextSettings) -> bytearray:
    """The same lines, with a space after each morpheme: `태어났다` becomes `태어나 었 다`."""
    with _loading:
        kiwi = _analyser()
    split = bytearray()
    for stretch in _STRETCH.findall(text):
        line = stretch.decode(errors="replace").replace(
            "\0", " " if settings.errors == "skip" else REPLACEMENT
        )
        line = " ".join(line.replace(BOM, " ").split())
        if line:
            tokens = kiwi.tokenize(unicodedata.normalize("NFC", line))
            split += "".join(f"{token.form} " for token in tokens).encode(errors="replace")
        if stretch.endswith((b"\n", b"\r")):
            split += b"\n"
    return split
