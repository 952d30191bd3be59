"""Files, pipes and iterables to tokens.

`Corpus.pieces` cuts the text on one thread; `tokenize` turns each piece into local ids on any thread.
"""

from glove_ooc.text.corpus import Corpus, file_identity
from glove_ooc.text.folding import normalize_word
from glove_ooc.text.iterables import CorpusSource
from glove_ooc.text.numbering import LINE_END
from glove_ooc.text.pieces import Cursor, Piece
from glove_ooc.text.tokens import PEAK_BYTES_PER_BYTE, Tokens, tokenize

__all__ = [
    "LINE_END",
    "PEAK_BYTES_PER_BYTE",
    "Corpus",
    "CorpusSource",
    "Cursor",
    "Piece",
    "Tokens",
    "file_identity",
    "normalize_word",
    "tokenize",
]
