"""A corpus: its sources, its identity, and its text in pieces."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import xxhash

from glove_ooc.corpus.decoders import NO_DECODERS, Decoders
from glove_ooc.corpus.documents import Documents, refuse_unread_json
from glove_ooc.corpus.events.grouping import SHELVES, EventLog, LoggedRows
from glove_ooc.corpus.files import File, Stream
from glove_ooc.corpus.first_look import FirstLook
from glove_ooc.corpus.iterables import CorpusSource, TokenLists, find_sources
from glove_ooc.corpus.open_files import Turn, file_turns
from glove_ooc.corpus.pieces import Cursor, Passage, Piece, cut_pieces
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.corpus.samples import SAMPLE_BYTES, text_samples
from glove_ooc.corpus.tokenizers.segmenters import segmenter_of
from glove_ooc.errors import InputError
from glove_ooc.jobs.scratch import InputFiles
from glove_ooc.runtime.budget import SMALLEST_ROOM
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import formats
from glove_ooc.tabular.arrays import pyarrow
from glove_ooc.tabular.frames import PythonTable
from glove_ooc.units import GIB

_HASHED_WHOLE = 2 * GIB
_SOURCE_BYTES = 400
_START, _NONE_AHEAD = Cursor(), Ahead()


class Corpus:
    def __init__(
        self,
        source: CorpusSource,
        settings: TextSettings,
        exclude: Sequence[Path] = (),
        one_line_each: bool = False,
    ) -> None:
        """Find the files without reading them. Folders are searched without the paths in `exclude`.

        With `one_line_each`, the tokens have a line end for each line or record, even for an empty one.
        """
        found = find_sources(source, settings, exclude, one_line_each)
        self._table = found if isinstance(found, PythonTable) else None
        self._sources = [] if isinstance(found, PythonTable) else found
        self._already_split = bool(settings.group_by) or any(isinstance(s, TokenLists) for s in self._sources)
        self.settings = replace(settings, tokenizer="whitespace") if self._already_split else settings
        self._one_line_each, self._documents = one_line_each, Documents(settings, one_line_each)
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
        settings, self._documents.report = self.settings, runtime.report
        files = [source for source in self._sources if isinstance(source, File)]
        first_look = FirstLook(files, self._documents, settings)
        listed = self.nbytes + first_look.listing_bytes()
        runtime.require(2 * listed, "listing the corpus's files")
        look, segmenter = first_look.check(), segmenter_of(settings)
        if settings.group_by:
            pyarrow()  # refuses if it is missing
        # A pipe cannot be looked into, and may hold Parquet.
        unseen = self._table.needs_pyarrow if self._table else settings.column and not self.rereadable
        self.library_bytes = formats.PYARROW_BYTES if settings.group_by or look.needs_pyarrow or unseen else 0
        self.library_bytes += segmenter.library_bytes(runtime.threads) if segmenter else 0
        reader = max(formats.BATCHES_BYTES, look.reader_bytes) if settings.column else 0
        if self.library_bytes or reader:
            needed = self.library_bytes + max(SMALLEST_ROOM, listed + reader + SMALLEST_ROOM // 2)
            runtime.require(
                needed, f"--tokenizer {settings.tokenizer}" if segmenter else "reading this table"
            )
        if settings.group_by:
            self.sorting_disk = int(self._stored * first_look.sorted_share())
        return runtime.less(listed + self.library_bytes + reader)

    def show_samples(self, examine: Callable[[list[str]], None]) -> None:
        """Call `examine` with samples of the text: now, or for a stream when its first piece is read."""
        if self._already_split:
            return
        if self.rereadable:
            examine(text_samples(self._sources, self.settings))
        else:
            self._examine = examine

    def identity(self) -> str:
        """A digest that tells a changed corpus, whatever its paths. It reads any stream to its end."""
        kind = b"tokens" if self._already_split else b"text"
        return xxhash.xxh3_128_hexdigest(kind + b"".join(self._digests))

    @functools.cached_property
    def _digests(self) -> list[bytes]:
        sources: Sequence[PythonTable | File | Stream] = [self._table] if self._table else self._sources
        return [source.digest(whole=self._stored <= _HASHED_WHOLE) for source in sources]

    def input_files(self, rewind: Callable[[int], None]) -> InputFiles | None:
        """Describe the files to a `Scratch`, whose recipe has `identity` under "corpus"."""
        return InputFiles("corpus", self._digests, rewind) if self.rereadable else None

    def _require_unchanged(self, start: Cursor, stop: Cursor) -> None:
        """Refuse what was read between two places if its files have changed, before any of it is stored."""
        for source in self._sources[start.source : stop.source + 1]:
            if isinstance(source, File):
                source.require_unchanged()

    def ahead(self, runtime: Runtime) -> Ahead:
        """What threads may do ahead of `pieces`. The caller sets its `nbytes` aside."""
        settings = self.settings
        if settings.group_by:
            return Ahead(stop=runtime.stop)
        decodes = settings.columns or settings.errors == "skip"
        return Ahead.within(runtime, self._sources, Decoders.within(runtime) if decodes else NO_DECODERS)

    def _turns(self, start: Cursor, scratch: Path | None, ahead: Ahead) -> Generator[Turn]:
        if not self._table:
            yield from file_turns(self._sources, start, self.settings.include or (), scratch, ahead)
        elif not start.source:
            yield Turn(self._table, start, Cursor(1), lambda: 0)

    @contextlib.contextmanager
    def grouped(self, start: Cursor, scratch: Path, runtime: Runtime) -> Iterator[Runtime]:
        """Sort an event log in `scratch`, for `pieces` to read. Yields the runtime that this leaves."""
        if not self.settings.group_by:
            yield runtime
            return
        log = EventLog(scratch, self._one_line_each)
        if not self.rereadable:
            log.clear()
        if start.source < SHELVES:
            log.sort(functools.partial(self._logged_rows, scratch), self.size, runtime)
        yield runtime.less(log.merge_bytes())
        log.clear()

    def _logged_rows(self, scratch: Path, start: Cursor) -> Iterator[LoggedRows]:
        earlier = sum(source.size for source in self._sources[: start.source] if isinstance(source, File))
        for turn in self._turns(start, scratch, _NONE_AHEAD):
            done = 0
            for rows in self._documents.batches(turn.file, scratch):
                first, done = max(0, turn.start.offset - done), done + len(rows)
                self._require_unchanged(turn.start, turn.start)
                if first < len(rows):
                    yield LoggedRows(rows, first, replace(turn.start, offset=done), earlier + turn.position())
            self._require_unchanged(turn.start, turn.start)

    def pieces(
        self,
        piece_bytes: int,
        start: Cursor = _START,
        scratch: Path | None = None,
        ahead: Ahead = _NONE_AHEAD,
    ) -> Generator[Piece]:
        """The text from `start` on, about `piece_bytes` at a time. The tokens never depend on that size.

        `scratch` takes what must wait on disk, such as a very long line until it is validated.
        """
        if segmenter := segmenter_of(self.settings):
            piece_bytes = min(piece_bytes, segmenter.largest_piece)
        with contextlib.closing(self._passages(start, scratch, ahead)) as passages:
            cut = cut_pieces(passages, piece_bytes, self.settings, self._one_line_each)
            # A signal must not raise among the locks of threads, so open archives heed it between blocks.
            for piece in cut if ahead.sources else ahead.stop.awaited(cut):
                if not self.settings.group_by:
                    self._require_unchanged(start, piece.after)
                if self._examine and not piece.already_split:
                    self._examine([piece.text[:SAMPLE_BYTES].decode(errors="ignore")])
                start, self._examine = piece.after, None
                yield piece
                del piece

    def _passages(self, start: Cursor, scratch: Path | None, ahead: Ahead) -> Generator[Passage]:
        if self.settings.group_by:
            assert scratch, "an event log is read from the folder in which it was grouped"
            yield from EventLog(scratch, self._one_line_each).passages(start, self.size)
            return
        with contextlib.closing(self._turns(start, scratch, ahead)) as turns:
            for turn in turns:
                blocks, listed = self._documents.text(turn.file, turn.start, scratch, ahead.decoders)
                yield Passage(
                    turn.file.name,
                    blocks,
                    turn.start,
                    turn.after,
                    turn.position,
                    listed or self._already_split,
                )


def file_identity(path: Path) -> str:
    """A digest that tells a changed input of another kind, by the same rule as for a corpus."""
    if not path.is_file():
        raise InputError(f"{path} is {'not a regular file' if path.exists() else 'missing'}")
    size = path.stat().st_size
    return File(str(path), size, 0).digest(whole=size <= _HASHED_WHOLE).hex()
