"""Files, pipes and iterables to tokens.

    sources -> open files -> sections -> pieces -> tokens

A *source* is a path or an iterable, and may hold many files. `documents` makes UTF-8 of each: it is
transcoded, or taken from a table's column. An event log is sorted first. `Corpus.pieces` cuts this text on
one thread. On any thread, `tokenize` then cleans a piece and gives its tokens local ids.
"""

from glove_ooc.corpus.corpus import Corpus, file_identity
from glove_ooc.corpus.iterables import CorpusSource
from glove_ooc.corpus.pieces import Cursor, Piece
from glove_ooc.corpus.tokenizers.numbering import LINE_END
from glove_ooc.corpus.tokenizers.segmenters import tokenizer_versions
from glove_ooc.corpus.tokenizers.tokens import PEAK_BYTES_PER_BYTE, Tokens, tokenize

__all__ = [
    "LINE_END",
    "PEAK_BYTES_PER_BYTE",
    "Corpus",
    "CorpusSource",
    "Cursor",
    "Piece",
    "Tokens",
    "file_identity",
    "tokenize",
    "tokenizer_versions",
]
