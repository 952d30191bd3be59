"""One file of a corpus as text, with a warning for a file that is probably misread."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from glove_ooc.corpus.bad_lines import blank_bad_lines
from glove_ooc.corpus.open_files import CorpusFile, OpenFile
from glove_ooc.corpus.pieces import LineBatch, Section, batch_sections
from glove_ooc.corpus.ranges import range_sections
from glove_ooc.corpus.table_text import table_text
from glove_ooc.corpus.tokenizers.segmenters import segmenter_of
from glove_ooc.corpus.unwrapping import unwrapped
from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.storage.buffers import without_first
from glove_ooc.storage.decoding import needs_transcoding, utf8_blocks
from glove_ooc.tabular import Batch, ReaderMemory, Wanted, table_batches
from glove_ooc.tabular.dialects import is_numeral
from glove_ooc.tabular.formats import TableKind, named_kind, table_kind
from glove_ooc.tabular.frames import PythonTable
from glove_ooc.tabular.rows import MISSING_ADVICE

_HDF5, _NPY = b"\x89HDF\r\n", b"\x93NUMPY"
_WIKI_PAGE = re.compile(rb'\s*<doc id="')
_WIKI_DUMP = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<mediawiki")


def refuse_unread_json(name: str, settings: TextSettings) -> None:
    if not settings.columns and named_kind(name) is TableKind.JSON:
        raise InputError(f"{name} is JSON: name the field that holds the text, as in --column text")


class Documents:
    """Reads the files of one corpus. With `one_line_each`, every row of a table is exactly one line."""

    def __init__(
        self, settings: TextSettings, one_line_each: bool, labels: Sequence[str], memory: ReaderMemory
    ) -> None:
        self._settings, self._one_line_each = settings, one_line_each
        self.warn: Callable[[str], None] = lambda _: None
        every_row, columns = one_line_each and not settings.group_by, [*settings.columns, *labels]
        self.wanted = Wanted(columns, settings, every_row, require=memory.require, warn=self._warn)
        self._warned: set[str] = set()
        self._missing_names = 0

    def batches(self, file: CorpusFile, scratch: Path | None) -> Iterator[Batch]:
        if isinstance(file, PythonTable):
            return file.batches()
        self._refuse_table(file)
        return table_batches(file, self.wanted, scratch)

    def sections(
        self, opened: OpenFile, scratch: Path | None, decoders: Runtime, piece_bytes: int = 0
    ) -> Iterator[Section]:
        """Yield a file's text from its start on. Only a plain UTF-8 file can go there without reading.

        Such a file is also read on threads, if `decoders` have room for some pieces of `piece_bytes`.
        """
        file, start, settings, skipped = opened.file, opened.start, self._settings, 0
        if isinstance(file, PythonTable) or settings.reads_tables:
            lines = self._table_lines(file, scratch, decoders)
            yield from batch_sections(file.name, lines, start, opened.after, opened.position)
            return
        self.check_text(file)
        if not needs_transcoding(file, settings):
            looks_back = settings.errors == "skip" or settings.document != "line"
            cut_at_spaces = not (looks_back or segmenter_of(settings))
            if file.plain_path and cut_at_spaces and 0 < 2 * piece_bytes < decoders.room:
                start = yield from range_sections(opened, file, piece_bytes, settings, decoders)
            skipped = file.skip_to(start.line_offset if looks_back else start.offset)
        blocks = utf8_blocks(file, settings)
        if settings.errors == "skip":
            blocks = blank_bad_lines(blocks, scratch, decoders)
        if settings.document != "line":
            blocks = unwrapped(blocks, settings)
        blocks = without_first(start.offset - skipped, blocks)
        yield Section(file.name, blocks, start, opened.after, opened.position, opened.token_lists)

    def _table_lines(self, file: CorpusFile, scratch: Path | None, decoders: Runtime) -> Iterator[LineBatch]:
        parse = functools.partial(table_text, one_line_each=self._one_line_each)
        for text in decoders.map(parse, self.batches(file, scratch), lambda batch: batch.nbytes):
            if self._settings.tokenizer == "whitespace" and text.has_written_lists:
                self._warn(
                    file.name,
                    "seems to hold lists written as text, whose brackets and quotes stay in"
                    " the tokens: add --tokenizer words, or save the table as Parquet or JSON Lines",
                )
            self._missing_names += text.lines.left_out.missing
            yield text.lines

    def report_missing(self) -> None:
        if self._missing_names:
            self.warn(f"left out {self._missing_names:,} missing names: {MISSING_ADVICE}")
        self._missing_names = 0

    def _refuse_table(self, content: Content) -> None:
        """Refuse a file that cannot be read without --column."""
        refuse_unread_json(content.name, self._settings)
        if not self._settings.columns and (kind := table_kind(content, self._settings)) and kind.is_binary:
            raise InputError(
                f"{content.name} is a table in {kind.value}: name its column of text, as in --column text"
            )

    def check_text(self, content: Content) -> None:
        """Refuse a file that cannot be text, and warn of one that is seldom meant as text."""
        if content.as_it_is:
            return
        self._refuse_table(content)
        if content.prefix.startswith(_HDF5):
            raise InputError(
                f"{content.name} is an HDF5 file, and no corpus: if it holds counts, give it to `train`"
            )
        if content.prefix.startswith(_NPY):
            raise InputError(f"{content.name} is a NumPy array, and no corpus: give text or a table")
        kind = table_kind(content, self._settings)
        if kind is TableKind.JSON:
            problem = "seems to be JSON Lines, and its keys become words: name the field, as in --column text"
        elif kind or _seems_tabular(content.prefix) or separated_lines(content.prefix):
            problem = (
                "seems to be a table, and all its columns become words: name one with --column,"
                " or give --delimiter if each line is a list of names"
            )
        elif _WIKI_PAGE.match(content.prefix):
            problem = (
                "has wikiextractor's <doc> tags, which become words: extract with its JSON option and give"
                " --column text, or pipe it through grep -v '^</\\?doc'"
            )
        elif _WIKI_DUMP.match(content.prefix):
            problem = (
                "is a wiki's XML dump, whose markup becomes words: run wikiextractor on it with its JSON"
                " option, and read the result with --column text"
            )
        else:
            return
        self._warn(content.name, problem)

    def _warn(self, name: str, problem: str) -> None:
        """Warn only of the first file that has each kind of trouble, since a corpus may have thousands."""
        if problem not in self._warned:
            self._warned.add(problem)
            self.warn(f"{name} {problem}")


def _seems_tabular(prefix: bytes) -> bool:
    """Check whether lines have equally many tabs, between a column of numbers and one with spaces."""
    rows = [line.split(b"\t") for line in prefix.splitlines()[1:-1]]
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return False
    columns = list(zip(*rows, strict=True))
    numbered = any(all(map(is_numeral, cells)) for cells in columns)
    return numbered and any(b" " in cell for cells in columns for cell in cells)


def separated_lines(prefix: bytes) -> tuple[str, bool] | None:
    """Find a mark that joins names on most lines, as in `milk,rye`, and tell whether all have as many."""
    lines = list(filter(bytes.strip, prefix[: prefix.rfind(b"\n")].splitlines()))
    for mark in (b",", b";", b"|", b"::"):
        counts = [line.count(mark) for line in lines]
        on_most = len(lines) > 2 and 3 * sum(map(bool, counts)) >= 2 * len(lines)
        # A token such as walks|VERB has one mark, and a space comes before the next.
        joins = 2 * sum(counts) >= prefix.count(b" ") and (
            mark == b"," or sum(counts) > prefix.count(b" ") + len(lines)
        )
        if on_most and joins and mark + b" " not in prefix:
            return mark.decode(), len(set(counts)) == 1
    return None
