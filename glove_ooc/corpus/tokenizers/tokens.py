"""A piece to its tokens."""

from dataclasses import dataclass, replace

from glove_ooc.corpus.pieces import Piece
from glove_ooc.corpus.tokenizers.folding import fold
from glove_ooc.corpus.tokenizers.numbering import number_tokens
from glove_ooc.corpus.tokenizers.segmenters import segmenter_of
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.settings import TextSettings
from glove_ooc.storage.decoding import bad_byte
from glove_ooc.words import Words

# The worst text is distinct words of three letters, one a line. Each four bytes then take an entry, its
# share of the table or its count and offset (32 bytes), two ids (8) and three copies of the text (12).
PEAK_BYTES_PER_BYTE = 16


@dataclass(frozen=True)
class Tokens:
    ids: Array  # uint32 local ids in text order, with a LINE_END for each run of line ends, or for each one
    words: Words  # the distinct cleaned tokens, by local id
    counts: Array  # int64, by local id
    long_tokens: int  # skipped for exceeding MAX_TOKEN_BYTES
    bad_lines: int  # lines or records dropped by errors="skip"
    replaced_bytes: int = 0  # by errors="replace"


def tokenize(piece: Piece, settings: TextSettings) -> Tokens:
    """Turn a piece into tokens. Many threads may do so at once, and the heavy work holds no GIL."""
    if piece.already_split:
        settings = replace(settings, tokenizer="whitespace")
    text = piece.text
    if piece.one_line_each and b"\r" in text:  # looking holds the GIL far less long than replacing
        text = text.replace(b"\r\n", b" \n")
    folded = fold(text, settings, piece.inside_token)
    if folded.bad_bytes and settings.errors == "strict":
        at = folded.first_bad
        raise InputError(bad_byte(piece.place(at, settings), piece.text, at, settings))
    if piece.inside_token:  # an earlier piece has counted it as too long
        folded.drop_first_token()
    bad_lines = folded.bad_bytes if settings.errors == "skip" else 0  # the reader left one NUL for each
    replaced = folded.bad_bytes if settings.errors == "replace" else 0
    if segmenter := segmenter_of(settings):
        folded = fold(segmenter.spaced(piece.text, settings), settings, False)
    clean = folded.cleaned(settings)
    del folded, text
    return Tokens(*number_tokens(clean, piece.one_line_each), bad_lines, replaced)
