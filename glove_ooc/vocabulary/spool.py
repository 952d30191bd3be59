"""The corpus, read once and kept as pieces: local ids, with a dictionary that is also a sorted run.

An id is stored in two bytes. Words are numbered as they first appear, so few tokens of a piece have an id
too large for that. Those are stored apart, in four.
"""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.corpus import PEAK_BYTES_PER_BYTE, Corpus, Cursor, Piece, Tokens, tokenize
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel, signed
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.sort.packed import FileRun, write_run
from glove_ooc.sort.records import Records
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.units import MIB
from glove_ooc.vocabulary import dictionary
from glove_ooc.vocabulary.lookup import Find
from glove_ooc.vocabulary.vocabulary import Vocabulary
from glove_ooc.words import Words

_PEAK_BYTES_PER_BYTE = max(PEAK_BYTES_PER_BYTE, 24)  # a dictionary of all short words, as records
LARGEST_PIECE = 16 * MIB
RUN_KINDS = ("words", "neighbours")
_APART = 2**16 - 1  # in place of an id that is stored apart


@dataclass(frozen=True)
class PieceSummary:
    ids: int  # tokens and line ends
    tokens: int
    words: int
    long_tokens: int
    bad_lines: int
    dictionary_bytes: int
    consumed: int
    after: dict[str, Any]  # what its writer needs to carry on: for text, a Cursor
    replaced_bytes: int = 0
    ungrouped_events: int = 0
    missing_ids: int = 0

    @property
    def nbytes(self) -> int:
        """The most memory that the piece takes while it is loaded."""
        return int(loaded_bytes(self.ids, self.dictionary_bytes))


def loaded_bytes(ids: int | Array, dictionary_bytes: int | Array) -> Array:
    """Return the most memory that pieces of these sizes take while they are loaded."""
    return np.asarray(7 * ids + 5 * dictionary_bytes)


class SpooledPiece:
    def __init__(self, path: Path) -> None:
        self._run = FileRun(path)
        self._file = self._run.file
        self.summary = PieceSummary(**self._file.header["summary"])

    def ids(self) -> Array:
        short = self._file.read("ids")
        _widen(short, self._file.read("large_ids"), ids := np.empty(len(short), np.uint32))
        return ids

    def dictionary(self) -> tuple[Vocabulary, Array]:
        """Read the piece's words, and the local id of each."""
        return dictionary.from_records(self._run.between(0, None)), self._file.read("local_ids")

    def extra(self, name: str) -> Array:
        """Read a further array that was stored with the piece."""
        return self._file.read(name)

    def word_ids(self, find: Find, before: int) -> Array:
        """Find the id of each of the piece's words, by its local id. Earlier pieces list `before` words."""
        stored, local_ids = self.dictionary()
        word_ids = np.empty(len(local_ids), np.int32)
        word_ids[local_ids] = find(stored.words, before)
        return word_ids

    def tokens(self) -> Tokens:
        """Read the piece as it was stored."""
        stored, local_ids = self.dictionary()
        places = np.empty(len(local_ids), np.int64)
        places[local_ids] = np.arange(len(places))
        by_id, summary = stored.take(places), self.summary
        return Tokens(
            self.ids(),
            by_id.words,
            by_id.counts,
            summary.long_tokens,
            summary.bad_lines,
            summary.replaced_bytes,
        )


@dataclass(frozen=True)
class Spool:
    """The pieces in a scratch folder: the corpus as it was read, or with phrases joined."""

    folder: Path
    name: str = "piece"

    def path(self, number: int) -> Path:
        return RunFolder(self.folder, self.name).path((number, number + 1))

    def runs(self, kind: str) -> RunFolder:
        """Name the sorted runs that are made from these pieces. `kind` is one of RUN_KINDS."""
        return RunFolder(self.folder, f"{kind}-{self.name}")

    def summaries(self) -> list[PieceSummary]:
        """Read the summaries of the pieces up to the first gap. Any pieces beyond it are removed."""
        pieces = RunFolder(self.folder, self.name).reached()
        return [SpooledPiece(self.path(number)).summary for number in range(pieces)]

    def store(
        self, number: int, tokens: Tokens, consumed: int, after: dict[str, Any], **extras: Array
    ) -> PieceSummary:
        summary, records, arrays = _packed(tokens, consumed, after)
        return _write(self.path(number), summary, records, arrays | extras)

    def read(self, summaries: list[PieceSummary], first: int, runtime: Runtime) -> Iterator[Tokens]:
        """Yield the pieces from number `first` on."""
        paths = map(self.path, range(first, len(summaries)))
        bytes_each = max(summary.nbytes for summary in summaries)
        return runtime.map(lambda path: SpooledPiece(path).tokens(), paths, bytes_each)

    def words(self, pieces: int, bytes_each: int, runtime: Runtime) -> Iterator[Words]:
        """Yield each piece's words, in the order in which `SpooledPiece.word_ids` asks for them."""
        paths = map(self.path, range(pieces))
        return runtime.map(lambda path: SpooledPiece(path).dictionary()[0].words, paths, bytes_each)

    def totals(self, pieces: int, runtime: Runtime) -> Iterator[Vocabulary]:
        """Yield every distinct token of the pieces with its count, in no useful order."""
        sources = [self.path(number) for number in range(pieces)]
        for batch in self.runs("words").merged(dictionary.add_counts, runtime, "vocabulary", sources):
            total = dictionary.from_records(batch)  # a word may have gone into phrases everywhere
            yield total if total.counts.all() else total.take(np.flatnonzero(total.counts))

    def cursors(self) -> list[Cursor]:
        """Return where in the corpus each piece ends."""
        return [Cursor(**summary.after) for summary in self.summaries()]

    def truncate(self, pieces: int) -> None:
        """Keep only the first so many pieces."""
        files.remove_all(map(self.path, range(pieces, RunFolder(self.folder, self.name).reached())))

    def clear_runs(self) -> None:
        for kind in RUN_KINDS:
            self.runs(kind).clear()

    def clear(self) -> None:
        self.clear_runs()
        RunFolder(self.folder, self.name).clear()


def pass_progress(
    label: str, summaries: list[PieceSummary], first: int, runtime: Runtime
) -> AbstractContextManager[Callable[[int], object]]:
    """Report on a pass over the pieces' tokens that starts at number `first`."""
    sizes = [summary.tokens for summary in summaries]
    return runtime.report.progress(label, sum(sizes), "tokens", sum(sizes[:first]))


def piece_bytes(runtime: Runtime, corpus_bytes: int | None) -> int:
    """Choose the largest size that leaves a piece for every thread.

    Dictionaries then repeat little, and few files are written and opened, which takes the GIL.
    """
    share = runtime.room // (runtime.threads + 2) // _PEAK_BYTES_PER_BYTE
    spread = (corpus_bytes or 2**62) // runtime.threads
    return max(1, min(Share.PIECE.of(runtime.room), LARGEST_PIECE, max(MIB, min(share, spread))))


def spool(corpus: Corpus, settings: TextSettings, folder: Path, runtime: Runtime) -> list[PieceSummary]:
    """Read the corpus on from its last finished piece."""
    summaries = Spool(folder).summaries()
    start = Cursor(**summaries[-1].after) if summaries else Cursor()
    with corpus.grouped(start, folder, runtime) as left:
        return _spool_from(start, summaries, corpus, settings, folder, left)


def _spool_from(
    start: Cursor,
    summaries: list[PieceSummary],
    corpus: Corpus,
    settings: TextSettings,
    folder: Path,
    runtime: Runtime,
) -> list[PieceSummary]:
    ahead = corpus.ahead(runtime)
    runtime = runtime.less(ahead.nbytes)
    size = piece_bytes(runtime, corpus.size)
    cut = corpus.pieces(size, start, folder, ahead)
    pieces = enumerate(cut, len(summaries))
    if runtime.cluster:
        store = functools.partial(_store_piece, folder, settings, contextlib.nullcontext())
        results = runtime.cluster.map(store, pieces, runtime.stop, runtime.room // (3 * size))
    else:  # further threads keep the cores at work while a piece is synced
        store = functools.partial(_store_piece, folder, settings, threading.Semaphore(runtime.threads))
        results = dataclasses.replace(runtime, threads=2 * runtime.threads).map(
            store, pieces, size * _PEAK_BYTES_PER_BYTE
        )
    done = sum(summary.consumed for summary in summaries)
    with contextlib.closing(cut), runtime.report.progress("reading", corpus.size, "B", done) as advance:
        for summary in results:
            summaries.append(summary)
            runtime.stop.progressed = True
            advance(summary.consumed)
    return summaries


def _store_piece(
    folder: Path, settings: TextSettings, core: AbstractContextManager[Any], numbered: tuple[int, Piece]
) -> PieceSummary:
    number, piece = numbered
    with core:
        summary, records, arrays = _packed(
            tokenize(piece, settings), piece.consumed, dataclasses.asdict(piece.after)
        )
    left_out = piece.left_out
    summary = dataclasses.replace(
        summary,
        bad_lines=summary.bad_lines + left_out.bad,
        ungrouped_events=left_out.ungrouped,
        missing_ids=left_out.missing,
    )
    return _write(Spool(folder).path(number), summary, records, arrays)


def _packed(
    tokens: Tokens, consumed: int, after: dict[str, Any]
) -> tuple[PieceSummary, Records, dict[str, Array]]:
    records, order = dictionary.to_records(Vocabulary(tokens.words, tokens.counts))
    summary = PieceSummary(
        ids=len(tokens.ids),
        tokens=int(tokens.counts.sum()),
        words=len(order),
        long_tokens=int(tokens.long_tokens),
        bad_lines=int(tokens.bad_lines),
        dictionary_bytes=records.values.nbytes,
        consumed=consumed,
        after=after,
        replaced_bytes=int(tokens.replaced_bytes),
    )
    short, apart = np.empty(len(tokens.ids), np.uint16), np.empty_like(tokens.ids)  # few pages are touched
    arrays = {
        "large_ids": apart[: _narrow(tokens.ids, short, apart)],
        "ids": short,
        "local_ids": order.astype(np.min_scalar_type(len(order))),
    }
    return summary, records, arrays


def _write(path: Path, summary: PieceSummary, records: Records, arrays: dict[str, Array]) -> PieceSummary:
    write_run(path, [records], {"summary": dataclasses.asdict(summary)}, **arrays)
    return summary


@kernel
def _narrow(ids: Array, short: Array, apart: Array) -> int:
    """Store each id plus one, which makes a line end 0. Returns how many went `apart`."""
    filled = np.uint64(0)
    for k in range(len(ids)):
        raised = np.uint32(ids[k] + 1)
        short[k] = min(raised, _APART)
        if raised >= _APART:
            apart[filled] = ids[k]
            filled += np.uint64(1)
    return signed(filled)


@kernel
def _widen(short: Array, apart: Array, ids: Array) -> None:
    taken = np.uint64(0)
    for k in range(len(ids)):
        ids[k] = short[k] - 1
        if short[k] == _APART:
            ids[k] = apart[taken]
            taken += np.uint64(1)
