"""Our way of cutting text, as a `tokenizer.json` for Hugging Face's `tokenizers`, which Model2Vec uses.

Where words lie between separators, a regular expression finds them, and the model `WordLevel` looks them up.

Phrases and the words of `--tokenizer icu` have no such edges. They take the model `Unigram`, which cuts a
text into the likeliest row of its entries, much as ICU does with its own dictionary. So that it finds no word
inside another, each edge is marked with a space, in the text and in the entries:

    New York's 长江    is read as    " new  york  s  长江 "    and has    " new  york ", " s " and "长江"
"""

import json
import re
from typing import Any

import numpy as np

from glove_ooc.corpus.tokenizers.characters import BOM, JOINERS, REPLACEMENT
from glove_ooc.corpus.tokenizers.scripts import UNSPACED
from glove_ooc.errors import UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.vocabulary.phrases import glued
from glove_ooc.words import MISSING, WordIndex, Words

_UNKNOWN = "[unknown word]"  # the entry after the last word; with its lone space, no text can spell it
_SPACES = rf"\s\x1c-\x1f{BOM}"
_LETTERS, _DEPENDENTS = rf"\p{{L}}\p{{N}}{REPLACEMENT}", rf"\p{{M}}{JOINERS}"
_FINAL_SIGMA = r"(?<=\p{L}|\p{M})Σ(?!\p{M}*\p{L})"
_SCRIPT_EDGE = f"(?<=[{UNSPACED}])(?![{UNSPACED}])|(?<![{UNSPACED}])(?=[{UNSPACED}])"


def require_tokenizer(text: TextSettings, has_phrases: bool) -> None:
    """Refuse vectors whose text `tokenizers` cannot cut as we do."""
    if text.tokenizer == "korean" or (text.tokenizer == "icu" and has_phrases):
        made = "--tokenizer korean" if text.tokenizer == "korean" else "--tokenizer icu with phrases"
        raise UsageError(f"Model2Vec cannot cut text as {made} does: use `glove-ooc embed` for documents")


class TokenizerFile:
    """The file in three parts, so that its entries can be streamed: `head`, `entries` and `tail`."""

    def __init__(self, text: TextSettings, phrases: Words, rows: int, runtime: Runtime) -> None:
        self._text, self._rows, self._phrases = text, rows, phrases
        self._phrase_tokens = WordIndex(glued(phrases), runtime)
        self._unigram = text.tokenizer == "icu" or len(phrases) > 0

    def head(self) -> bytes:
        normalizers, pre_tokenizer = _cleaning(self._text), None
        if self._unigram:
            normalizers.append(_replacing(_edges(self._text), "  "))
            model = {"type": "Unigram", "unk_id": self._rows, "vocab": []}
        else:
            words = {"Regex": _word(self._text)}
            pre_tokenizer = {"type": "Split", "pattern": words, "behavior": "Removed", "invert": True}
            model = {"type": "WordLevel", "unk_token": _UNKNOWN, "vocab": {}}
        whole: dict[str, Any] = {
            "version": "1.0",
            "added_tokens": [],
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "pre_tokenizer": pre_tokenizer,
            "model": model,
        }
        return _json(whole)[: -len("]}}")]

    def entries(self, words: Words, first_row: int, shares: Array) -> bytes:
        """Return the entries of some words, given each one's share of the corpus."""
        if self._unigram:
            scores = np.log(shares.clip(1e-15)).round(3).tolist()
            return _json(list(zip(self._marked(words), scores, strict=True)))[1:-1] + b","
        return _json({word: row for row, word in enumerate(words, first_row)})[1:-1] + b","

    def tail(self) -> bytes:
        return _json([[_UNKNOWN, 0.0]] if self._unigram else {_UNKNOWN: self._rows})[1:] + b"}}"

    def _marked(self, words: Words) -> list[str]:
        if self._text.tokenizer == "icu":
            edge = re.compile(f"^(?![{UNSPACED}])|(?<![{UNSPACED}])$")
            return [edge.sub(" ", re.sub(f"(?<=.)(?:{_SCRIPT_EDGE})(?=.)", "  ", word)) for word in words]
        places = self._phrase_tokens.find(words).tolist()
        return [
            f" {word if place == MISSING else self._phrases[place].replace(' ', '  ')} "
            for word, place in zip(words, places, strict=True)
        ]


def _cleaning(text: TextSettings) -> list[dict[str, Any]]:
    """Return the steps of `normalize_word`. Their `Lowercase` does not know where a word ends."""
    steps: list[dict[str, Any]] = []
    if text.lowercase:
        steps += [_replacing(_FINAL_SIGMA, "ς"), {"type": "Lowercase"}, _replacing("i\u0307", "i")]
    return [*steps, {"type": "NFC"}] if text.unicode == "nfc" else steps


def _word(text: TextSettings) -> str:
    return f"[^{_SPACES}]+" if text.tokenizer == "whitespace" else f"[{_LETTERS}][{_LETTERS}{_DEPENDENTS}]*"


def _edges(text: TextSettings) -> str:
    """Return a pattern for what lies before, between and after words, which may be nothing."""
    if text.tokenizer == "whitespace":
        return rf"[{_SPACES}]+|\A|\z"
    between = rf"(?:\A|[^{_LETTERS}{_DEPENDENTS}])[^{_LETTERS}]*|\z"
    return f"{between}|{_SCRIPT_EDGE}" if text.tokenizer == "icu" else between


def _replacing(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
