"""A corpus: its sources, its identity, and its text in pieces."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import xxhash

from glove_ooc.corpus.documents import Documents, refuse_unread_json
from glove_ooc.corpus.events.grouping import BUCKETS, EventLog
from glove_ooc.corpus.events.logged import LoggedBatch, logged_batches
from glove_ooc.corpus.files import File, with_partitions
from glove_ooc.corpus.first_look import FirstLook, holds_lists
from glove_ooc.corpus.iterables import CorpusSource, TokenLists, find_sources
from glove_ooc.corpus.open_files import OpenFile, open_files
from glove_ooc.corpus.pieces import Cursor, Piece, Section, cut_pieces
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.corpus.samples import SAMPLE_BYTES, text_samples
from glove_ooc.corpus.tokenizers.segmenters import segmenter_of
from glove_ooc.errors import InputError
from glove_ooc.jobs.scratch import InputFiles
from glove_ooc.runtime.budget import SMALLEST_ROOM
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import ReaderMemory
from glove_ooc.tabular.frames import PythonTable
from glove_ooc.tabular.memory import PYARROW_BYTES
from glove_ooc.units import GIB
from glove_ooc.words import Words

_HASHED_WHOLE = 2 * GIB
_SOURCE_BYTES = 400
_START = Cursor()


class Corpus:
    def __init__(
        self,
        source: CorpusSource,
        settings: TextSettings,
        exclude: Sequence[Path] = (),
        one_line_each: bool = False,
        labels: Sequence[str] = (),
    ) -> None:
        """Find the files without reading them. Folders are searched without the paths in `exclude`.

        With `one_line_each`, the tokens have a line end for each line or record, even for an empty one. Each
        piece then also has the `labels` of its lines: the ids in these further columns of a table. In an
        event log, the name of the line's group comes before them.
        """
        assert not labels or (one_line_each and settings.column), "labels belong to the rows of a table"
        self._one_line_each, self._memory = one_line_each, ReaderMemory()
        self._documents = Documents(settings, one_line_each, labels, self._memory)
        found = find_sources(source, self._documents.wanted, exclude)
        self._table = found if isinstance(found, PythonTable) else None
        self._sources = [] if isinstance(found, PythonTable) else found
        names = settings.group_by or (settings.delimiter and not settings.column)
        self._already_split = bool(names) or any(isinstance(each, TokenLists) for each in self._sources)
        self.settings = replace(settings, tokenizer="whitespace") if self._already_split else settings
        self.is_tokenised = not self._already_split  # as far as `prepare` can see, which looks for lists
        sizes = [source.size for source in self._sources if isinstance(source, File)]
        self._stored = sum(sizes)
        self.nbytes = sum(_SOURCE_BYTES + len(source.name) for source in self._sources)  # held in memory
        self.library_bytes = 0  # what the libraries that read it hold for good, once `prepare` has run
        self.sorting_disk = 0  # about what an event log takes while it is grouped, likewise
        self.rereadable = len(sizes) == len(self._sources) and not self._table
        self.size = self._stored if self.rereadable else None
        self._examine: Callable[[list[str]], None] | None = None  # awaits the start of a stream
        for each in self._sources:
            refuse_unread_json(each.name, settings)

    def prepare(self, runtime: Runtime) -> Runtime:
        """Refuse or warn of all that a first look shows, and return the runtime that the readers leave."""
        settings, self._documents.warn = self.settings, runtime.report.warn
        files = [source for source in self._sources if isinstance(source, File)]
        first_look = FirstLook(files, self._documents, settings)
        listed = self.nbytes + first_look.listing_bytes()
        runtime.require(2 * listed, "listing the corpus's files")
        if segmenter := segmenter_of(settings):
            self.library_bytes = segmenter.library_bytes(runtime.threads)
            needed = self.library_bytes + max(SMALLEST_ROOM, listed + SMALLEST_ROOM // 2)
            runtime.require(
                needed + PYARROW_BYTES * settings.reads_tables, f"--tokenizer {settings.tokenizer}"
            )
        runtime = runtime.less(listed + self.library_bytes)
        if not settings.reads_tables:
            first_look.check_text()
            return runtime
        self._memory.begin(runtime, listed)
        if settings.group_by:
            self.sorting_disk = int(self._stored * first_look.check_log())
        elif holds_lists(iter(self._table.first_batches())) if self._table else first_look.check_tables():
            self.is_tokenised = False
        self.library_bytes += PYARROW_BYTES
        return runtime.less(PYARROW_BYTES + self._memory.settle())

    def show_samples(self, examine: Callable[[list[str]], None]) -> None:
        """Call `examine` with samples of the text: now, or for a stream when its first piece is read."""
        if self._already_split:
            return
        if self.rereadable:
            examine(text_samples(self._sources, self.settings, self._memory))
        else:
            self._examine = examine

    def identity(self) -> str:
        """Return a digest that tells a changed corpus, whatever its paths. It reads any stream to its end."""
        kind = b"tokens" if self._already_split else b"text"
        return xxhash.xxh3_128_hexdigest(kind + b"".join(self._digests))

    @functools.cached_property
    def _digests(self) -> list[bytes]:
        if self._table:
            return [self._table.digest()]
        whole, columns = self._stored <= _HASHED_WHOLE, self._documents.wanted.columns or ()
        return [with_partitions(each.digest(whole), each.name, columns) for each in self._sources]

    def input_files(self, rewind: Callable[[int], None]) -> InputFiles | None:
        """Describe the files to a `Scratch`, whose recipe has `identity` under "corpus"."""
        return InputFiles("corpus", self._digests, rewind) if self.rereadable else None

    def _require_unchanged(self, start: Cursor, stop: Cursor) -> None:
        """Refuse what was read between two places if its files have changed, before any of it is stored."""
        for source in self._sources[start.source : stop.source + 1]:
            if isinstance(source, File):
                source.require_unchanged()

    def ahead(self, runtime: Runtime) -> Ahead:
        """Plan what threads may do ahead of `pieces`. The caller sets its `nbytes` aside."""
        settings = self.settings
        sources = [] if settings.group_by else self._sources  # a log has been read by then
        return Ahead.within(runtime, sources, decodes=settings.reads_tables or settings.errors == "skip")

    def _open_files(self, start: Cursor, scratch: Path | None, ahead: Ahead) -> Generator[OpenFile]:
        if not self._table:
            yield from open_files(self._sources, start, self.settings, scratch, ahead)
        elif not start.source:
            yield OpenFile(self._table, self._table, start, Cursor(1), lambda: 0)

    def _log(self, scratch: Path) -> EventLog:
        gap = self.settings.session_gap
        return EventLog(scratch, self._one_line_each, float(gap) if gap else None)

    def group_names(self, scratch: Path, runtime: Runtime) -> Iterator[Words]:
        """Yield the name of each line's group, while the log is `grouped` in `scratch`."""
        return self._log(scratch).names(runtime)

    @contextlib.contextmanager
    def grouped(self, start: Cursor, scratch: Path, runtime: Runtime) -> Iterator[Runtime]:
        """Sort an event log in `scratch`, for `pieces` to read. Yields the runtime that this leaves."""
        if not self.settings.group_by:
            yield runtime
            return
        log = self._log(scratch)
        if not self.rereadable:
            log.clear()
        if start.source < BUCKETS:
            log.sort(functools.partial(self._logged_batches, scratch), self.size, runtime)
        yield runtime.less(log.merge_bytes())
        log.clear()

    def _logged_batches(self, scratch: Path, start: Cursor) -> Iterator[LoggedBatch]:
        earlier = sum(source.size for source in self._sources[: start.source] if isinstance(source, File))
        for opened in self._open_files(start, scratch, Ahead()):
            for batch in logged_batches(opened, self._documents, scratch):
                self._require_unchanged(opened.start, opened.start)
                yield replace(batch, position=earlier + batch.position)
            self._require_unchanged(opened.start, opened.start)

    def pieces(
        self,
        piece_bytes: int,
        start: Cursor = _START,
        scratch: Path | None = None,
        ahead: Ahead | None = None,
    ) -> Generator[Piece]:
        """Yield the text from `start` on, about `piece_bytes` at a time, which never changes the tokens.

        `scratch` takes what must wait on disk, such as a very long line until it is validated.
        """
        ahead = ahead or Ahead()
        if segmenter := segmenter_of(self.settings):
            piece_bytes = min(piece_bytes, segmenter.largest_piece)
        with contextlib.closing(self._sections(start, scratch, ahead, piece_bytes)) as sections:
            cut = cut_pieces(sections, piece_bytes, self.settings, self._one_line_each)
            # A signal must not raise among the locks of threads, so open archives heed it between blocks.
            for piece in cut if ahead.sources else ahead.decoders.stop.awaited(cut):
                if not self.settings.group_by:
                    self._require_unchanged(start, piece.after)
                if self._examine and not piece.already_split:
                    self._examine([piece.text[:SAMPLE_BYTES].decode(errors="ignore")])
                start, self._examine = piece.after, None
                yield piece
                del piece

    def _sections(
        self, start: Cursor, scratch: Path | None, ahead: Ahead, piece_bytes: int
    ) -> Generator[Section]:
        if self.settings.group_by:
            assert scratch, "an event log is read from the folder in which it was grouped"
            yield from self._log(scratch).sections(start, self.size, ahead.decoders)
            return
        with contextlib.closing(self._open_files(start, scratch, ahead)) as files:
            for opened in files:
                yield from self._documents.sections(opened, scratch, ahead.decoders, piece_bytes)
        self._documents.report_missing()


def file_identity(path: Path) -> str:
    """Return a digest that tells a changed input of another kind, by the same rule as for a corpus."""
    if not path.is_file():
        raise InputError(f"{path} is {'not a regular file' if path.exists() else 'missing'}")
    size = path.stat().st_size
    return File(str(path), size, 0).digest(whole=size <= _HASHED_WHOLE).hex()
