"""Lists of phrases in text: a user's own terms, or a word list that `vocab --phrases` wrote."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from glove_ooc.corpus import LINE_END, Cursor, Piece, tokenize
from glove_ooc.errors import InputError
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES, TextSettings
from glove_ooc.vocabulary.lists import TOO_LONG, as_token, lines_of, refuse_table
from glove_ooc.vocabulary.phrases import Phrases, held_while_fitting, in_stored_order
from glove_ooc.words import Words

_BATCH = 1 << 12
_EXPECTED = "a phrase on each line, with spaces or _ between its words"
_COUNTED_WORD = re.compile(r"([^ \t]+)[ \t]+[0-9]+")


def read_phrases(path: Path, text: TextSettings, runtime: Runtime) -> Words:
    """Read the phrases of a list, spelled as the corpus's tokens will be. Single words are passed over."""
    refuse_table(path, _EXPECTED)
    parts, needed = held_while_fitting(_batches(path, text), Phrases.room_needed, runtime)
    runtime.require(Share.PHRASES.room_for(needed), f"the phrase list {path}")
    if not len(phrases := Words.join(parts)):
        raise InputError(f"{path} holds no phrases: a list has {_EXPECTED}")
    return in_stored_order(phrases, runtime)


def _batches(path: Path, text: TextSettings) -> Iterator[Words]:
    terms = _terms(path)
    while batch := list(itertools.islice(terms, _BATCH)):
        yield Words.of(" ".join(words) for words in _split(batch, text) if len(words) > 1 and all(words))


def _terms(path: Path) -> Iterator[str]:
    """Yield the lines without their counts.

    A number after a tab is a count. One after a space is part of the term, as in `apollo 11`, unless the
    file is a word list: all its lines are a word and a number, and some word has a `_` in it.
    """
    word_list = all(_COUNTED_WORD.fullmatch(line) for _, line in lines_of(path)) and any(
        "_" in line for _, line in lines_of(path)
    )
    for number, line in lines_of(path):
        term = re.sub(r"[ \t]+[0-9]+$" if word_list else r" *\t[ \t]*[0-9]+$", "", line)
        if len(term.encode()) > MAX_TOKEN_BYTES:
            raise InputError(f"{path}, line {number}: {TOO_LONG}")
        if "_" in term or not word_list:
            yield term


def _split(terms: Iterable[str], text: TextSettings) -> Iterator[list[str]]:
    """Split the terms into words, in any order. `new_york` is tokens already, and `New York` is text."""
    raw = bytearray()
    for term in terms:
        if "_" in term and not re.search(r"\s", term):
            yield as_token(term, text).split("_")
        else:
            raw += f"{term}\n".encode()
    tokens = tokenize(Piece(raw, (), False, False, Cursor(), 0), text)
    words = list(tokens.words)
    for is_end, ids in itertools.groupby(tokens.ids.tolist(), LINE_END.__eq__):
        if not is_end:
            yield [words[k] for k in ids]
