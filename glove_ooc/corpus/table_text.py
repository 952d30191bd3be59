"""A table's column as lines of text, one for each row."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_ooc.corpus.pieces import Cursor, LeftOut, LineBatch, Piece, PieceSource
from glove_ooc.corpus.tokenizers.numbering import LINE_END
from glove_ooc.corpus.tokenizers.tokens import tokenize
from glove_ooc.corpus.unwrapping import unwrapped
from glove_ooc.native import Array
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import Batch
from glove_ooc.tabular.arrays import bytes_of, each_cell, lengths_of, offsets_of, replaced, strings, words_of
from glove_ooc.tabular.cells import as_labels
from glove_ooc.words import NEWLINE, Words

_WRITTEN_LIST = re.compile(rb"""\[\s*(['"].*['"]|\d+(,? +\d+|,\d+)+)\s*\]\n""")


@dataclass(frozen=True)
class TableText:
    lines: LineBatch
    blank: bool  # whether no row has any text
    only_lists: bool

    @property
    def has_written_lists(self) -> bool:
        return not self.lines.already_split and bool(_WRITTEN_LIST.match(self.lines.text[:4096].tobytes()))


def table_text(batch: Batch, one_line_each: bool) -> TableText:
    """Parse rows whose first column is the text, and whose others are labels. A bad record becomes a NUL."""
    rows = batch.parse()
    cells = rows.text(0)
    labels = tuple(words_of(as_labels(rows.ids(k).text)) for k in range(1, len(rows.columns)))
    filled = (lengths_of(cells.text) > 0) & ~rows.bad
    lines = words_of(written := replaced(cells.text, rows.bad, "\0"))
    if rows.settings.document != "line":  # to which a cell is a file, with any number of documents
        documents = [b"".join(unwrapped([cell], rows.settings)) for cell in each_cell(written)]
        lines = Words(bytes_of(ended := strings(documents)), offsets_of(ended))
        owners = np.arange(len(rows)).repeat([each.count(b"\n") for each in documents])
        labels = tuple(each.take(owners) for each in labels)
    elif one_line_each:
        lines.text[(lines.text == NEWLINE) | (lines.text == ord("\r"))] = ord(" ")
        lines.text[lines.offsets[1:] - 1] = NEWLINE
    text, listed, texts = lines.text, bool((filled & cells.lists).any()), filled & ~cells.lists
    if listed and texts.any() and rows.settings.tokenizer != "whitespace":
        text = np.frombuffer(b"".join(_all_split(lines, texts, rows.settings)), np.uint8)
    return TableText(
        LineBatch(text, listed, labels, LeftOut(missing=rows.missing_names)),
        not filled.any(),
        not texts.any(),
    )


def _all_split(lines: Words, texts: Array, settings: TextSettings) -> Iterator[bytes]:
    """Tokenise the rows of `texts`, which stand among lists. A piece is of one kind, and may not be tiny."""
    bounds = [0, *(np.flatnonzero(np.diff(texts)) + 1).tolist(), len(texts)]
    for start, stop in itertools.pairwise(bounds):
        text = lines.slice(start, stop).text.tobytes()
        if texts[start]:
            piece = Piece(bytearray(text), (PieceSource(0, "the table", 1),), False, False, Cursor(), 0, True)
            tokens = tokenize(piece, settings)
            words = [*tokens.words, "\n"]
            text = " ".join(words[-1 if k == LINE_END else k] for k in tokens.ids.tolist()).encode()
        yield text
