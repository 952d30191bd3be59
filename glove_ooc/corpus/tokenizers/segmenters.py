"""Tokenisers that ask a library where words end: kiwipiepy for `korean`, and ICU for `icu`.

The library puts spaces into the text, which is then cleaned as for `words`. Where it ends a word depends on
the words around. So it is given a line at a time, a very long line in stretches that are counted from its
start, and pieces are cut only where such a stretch ends.
"""

import functools
import importlib.metadata
import re
import threading
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from glove_ooc.corpus.tokenizers.characters import BOM, REPLACEMENT, WRAP
from glove_ooc.corpus.tokenizers.scripts import UNSPACED
from glove_ooc.runtime.extras import require_extra
from glove_ooc.settings import TextSettings
from glove_ooc.units import KIB, MIB

_LONGEST = 8 * KIB
# A stretch goes to the line's end if it can, or else to a space, or else to a Chinese comma or full stop, or
# else to the start of a character.
_STRETCH = re.compile(
    r"@{0,#}+(?:\r\n?|\n)|@{0,#} |@{3,#}(?<=，|、|。)|@{1,#}(?![\x80-\xbf])|@{#}".replace("@", r"[^\n\r]")
    .replace("#", str(_LONGEST))
    .encode()
)
_loading = threading.Lock()


@dataclass(frozen=True)
class Segmenter:
    """A library that splits text into words, and what it costs."""

    tokenizer: str  # the value of --tokenizer, and the name of the extra
    module: str
    version: Callable[[Any], str]  # given the module; it covers all that the words depend on
    split: Callable[[str], Iterable[str]]
    model_bytes: int
    thread_bytes: int
    seconds_per_byte: float
    largest_piece: int  # a few seconds of work at most, so that a stop comes soon and loses little

    def library(self) -> Any:
        """Import the library, or refuse with the extra to install."""
        return require_extra(self.module, self.tokenizer, f"--tokenizer {self.tokenizer}")

    def library_bytes(self, threads: int) -> int:
        """Return the memory that the library takes, or refuse if it is not installed."""
        self.library()
        return self.model_bytes + threads * self.thread_bytes

    def spaced(self, text: bytearray, settings: TextSettings) -> bytearray:
        """Return the same lines with a space after each word: `태어났다` becomes `태어나 었 다`."""
        spaced, nul = bytearray(), " " if settings.errors == "skip" else REPLACEMENT
        for stretch in _STRETCH.findall(text):
            line = stretch.decode(errors="replace").replace("\0", nul).replace(BOM, " ")
            if settings.document != "line" and not line.isascii():
                line = _wrap_between_letters().sub("", line)
            if line := " ".join(line.split()):
                words = self.split(unicodedata.normalize("NFC", line))
                spaced += " ".join([*words, ""]).encode(errors="replace")
            if stretch.endswith((b"\n", b"\r")):
                spaced += b"\n"
        return spaced


def segmenter_of(settings: TextSettings) -> Segmenter | None:
    return SEGMENTERS.get(settings.tokenizer)


def tokenizer_versions(settings: TextSettings) -> dict[str, str]:
    """Return what a recipe must hold of the library on which its tokens depend, if there is one."""
    if not (segmenter := segmenter_of(settings)):
        return {}
    return {f"version of {segmenter.module}": segmenter.version(segmenter.library())}


def last_stretch_end(text: bytearray, size: int) -> int:
    """Return the last end of a stretch within `size` bytes that later text cannot move, or else 0."""
    cut = max(text.rfind(b"\n", 0, size), text.rfind(b"\r", 0, size - 1)) + 1
    cut += text[cut - 1 : cut + 1] == b"\r\n"
    while cut + _LONGEST + 2 <= size and (stretch := _STRETCH.match(text, cut)):
        cut = stretch.end()
    return cut


@functools.cache
def _wrap_between_letters() -> re.Pattern[str]:
    """Match the end of a wrapped line in a script without spaces, where it may fall inside a word."""
    blank = rf"[^\S{WRAP}]*"
    return re.compile(f"(?<=[{UNSPACED}]){blank}{WRAP}{blank}(?=[{UNSPACED}])")


@functools.cache
def _kiwi() -> Any:
    """Load the one analyser that serves all threads: it holds no GIL while it works."""
    # The dictionary of names that have several words would take 190 MiB more, and tokens hold no spaces.
    kiwi = SEGMENTERS["korean"].library().Kiwi(num_workers=1, load_multi_dict=False)
    kiwi.tokenize("")  # it loads the rest at the first call
    return kiwi


def _morphemes(line: str) -> Iterable[str]:
    with _loading:
        kiwi = _kiwi()
    return (token.form for token in kiwi.tokenize(line))


@functools.cache
def _word_breaker() -> Any:
    return require_extra("icu4py.breakers", "icu", "--tokenizer icu").WordBreaker


def _icu_words(line: str) -> Iterable[str]:
    # ICU ends no word between ASCII letters and digits, so it has nothing to add to `words` there.
    return [line] if line.isascii() else _word_breaker()(line, "root")


SEGMENTERS = {
    "korean": Segmenter(
        "korean",
        "kiwipiepy",
        version=lambda kiwi: f"{kiwi.__version__}, model {importlib.metadata.version('kiwipiepy_model')}",
        split=_morphemes,
        model_bytes=320 * MIB,
        thread_bytes=16 * MIB,
        seconds_per_byte=4e-6,
        largest_piece=512 * KIB,
    ),
    "icu": Segmenter(
        "icu",
        "icu4py",
        version=lambda icu: f"ICU {icu.icu_version}",  # the binding's own version changes no word
        split=_icu_words,
        model_bytes=16 * MIB,
        thread_bytes=MIB,
        seconds_per_byte=300e-9,
        largest_piece=MIB,
    ),
}
