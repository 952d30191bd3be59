"""One file of a corpus to its text, or to rows if it is a table; with a word for a file that is misread."""

import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np

from glove_ooc.corpus.bad_lines import blank_bad_lines
from glove_ooc.corpus.decoders import NO_DECODERS, Decoders
from glove_ooc.corpus.decoding import needs_transcoding, utf8_blocks
from glove_ooc.corpus.pieces import Cursor
from glove_ooc.corpus.unwrapping import unwrapped
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.storage.buffers import BLOCK_BYTES, without_first
from glove_ooc.tabular.formats import TableKind, named_kind, table_batches, table_kind
from glove_ooc.tabular.frames import PythonTable
from glove_ooc.tabular.rows import TableRows, each_cell, on_one_line
from glove_ooc.words import Words

CorpusFile: TypeAlias = Content | PythonTable

_WIKI_PAGE = re.compile(rb'\s*<doc id="')
_WIKI_DUMP = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<mediawiki")
_WRITTEN_LIST = re.compile(rb"""\[\s*(['"].*['"]|\d+(,? +\d+|,\d+)+)\s*\]\n""")
_NUMBER = re.compile(rb"-?\d+(\.\d+)?")


def refuse_unread_json(name: str, settings: TextSettings) -> None:
    if not settings.columns and named_kind(name) is TableKind.JSON:
        raise InputError(f"{name} is JSON: name the field that holds the text, as in --column text")


class Documents:
    """Reads the files of one corpus. With `one_line_each`, line ends inside a table's cell become spaces."""

    def __init__(self, settings: TextSettings, one_line_each: bool) -> None:
        self._settings, self._one_line_each = settings, one_line_each
        self.report = Reporter(quiet=True)
        self._warned: set[str] = set()

    def batches(
        self, file: CorpusFile, scratch: Path | None, decoders: Decoders = NO_DECODERS
    ) -> Iterator[TableRows]:
        if isinstance(file, PythonTable):
            return file.batches()
        warn = functools.partial(self._warn, file.name)
        return table_batches(file, self._settings.columns, self._settings, scratch, warn, decoders)

    def text(
        self, file: CorpusFile, start: Cursor, scratch: Path | None, decoders: Decoders
    ) -> tuple[Iterator[bytes], bool]:
        """A file's text from `start` on, and whether it comes from lists of tokens.

        Only a plain UTF-8 file can go to `start` without reading.
        """
        settings, skipped = self._settings, 0
        if isinstance(file, PythonTable) or settings.columns:
            batches = self.batches(file, scratch, decoders)
            first = list(itertools.islice(batches, 1))
            listed = any(rows.listed for rows in first)
            blocks = self._cell_text(itertools.chain(iter(first), batches), file.name)  # `iter` lets it go
            return without_first(start.offset, blocks), listed
        self.check_text(file)
        if not needs_transcoding(file, settings):
            looks_back = settings.errors == "skip" or settings.document != "line"
            skipped = file.skip_to(start.line_offset if looks_back else start.offset)
        blocks = utf8_blocks(file, settings)
        if settings.errors == "skip":
            blocks = blank_bad_lines(blocks, scratch, decoders)
        if settings.document != "line":
            blocks = unwrapped(blocks, settings)
        return without_first(start.offset - skipped, blocks), False

    def _cell_text(self, batches: Iterator[TableRows], name: str) -> Iterator[bytes]:
        for rows in batches:
            text = self._as_lines(rows.cells(0))
            if self._settings.tokenizer == "whitespace" and _WRITTEN_LIST.match(text[:4096].tobytes()):
                self._warn(
                    name,
                    "seems to hold lists written as text, whose brackets and quotes stay in"
                    " the tokens: add --tokenizer words, or save the table as Parquet or JSON Lines",
                )
            for start in range(0, len(text), BLOCK_BYTES):
                yield text[start : start + BLOCK_BYTES].tobytes()

    def _as_lines(self, cells: Words) -> Array:
        """Return the cells' text with a line for each document. To --document, a cell is a file."""
        if self._settings.document == "line":
            return (on_one_line(cells) if self._one_line_each else cells).text
        parts = (part for cell in each_cell(cells) for part in unwrapped([cell], self._settings))
        return np.frombuffer(b"".join(parts), np.uint8)

    def check_text(self, content: Content) -> None:
        """Refuse a file that cannot be text, and warn of one that is seldom meant as text."""
        if content.as_it_is:
            return
        name, kind = content.name, table_kind(content, self._settings)
        refuse_unread_json(name, self._settings)
        if kind and kind.is_binary:
            raise InputError(
                f"{name} is a table in {kind.value}: name its column of text, as in --column text"
            )
        if kind is TableKind.JSON:
            problem = "seems to be JSON Lines, and its keys become words: name the field, as in --column text"
        elif kind or _seems_tabular(content.head):
            problem = "seems to be a table, and all its columns become words: name one with --column"
        elif _WIKI_PAGE.match(content.head):
            problem = (
                "has wikiextractor's <doc> tags, which become words: extract with its JSON option and give"
                " --column text, or pipe it through grep -v '^</\\?doc'"
            )
        elif _WIKI_DUMP.match(content.head):
            problem = (
                "is a wiki's XML dump, whose markup becomes words: run wikiextractor on it with its JSON"
                " option, and read the result with --column text"
            )
        else:
            return
        self._warn(name, problem)

    def _warn(self, name: str, problem: str) -> None:
        """Warn only of the first file that has each kind of trouble, since a corpus may have thousands."""
        if problem not in self._warned:
            self._warned.add(problem)
            self.report.warn(f"{name} {problem}")


def _seems_tabular(head: bytes) -> bool:
    """Whether the first lines have equally many tabs, between a column of numbers and one with spaces."""
    rows = [line.split(b"\t") for line in head.splitlines()[1:-1]]
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return False
    columns = list(zip(*rows, strict=True))
    numbered = any(all(map(_NUMBER.fullmatch, cells)) for cells in columns)
    return numbered and any(b" " in cell for cells in columns for cell in cells)
