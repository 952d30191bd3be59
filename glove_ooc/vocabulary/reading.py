"""The first stage of counting: read the corpus into pieces, and settle the vocabulary."""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.corpus import Corpus
from glove_ooc.corpus.events import grouping
from glove_ooc.errors import InputError, Stopped
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import clauses
from glove_ooc.settings import MAX_TOKEN_BYTES, TextSettings, VocabularySettings
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.storage.checked_json import Format, damaged, read_record, write_record
from glove_ooc.vocabulary import selection, spool
from glove_ooc.vocabulary.holding_out import SHORTENED, hold_out
from glove_ooc.vocabulary.joining import JOINED, Phrasing, join_phrases
from glove_ooc.vocabulary.lists import WordList
from glove_ooc.vocabulary.lookup import Lookup
from glove_ooc.vocabulary.spool import PieceSummary, Spool, loaded_bytes
from glove_ooc.vocabulary.vocabulary import NO_PHRASES, StoredVocabulary, Vocabulary, writing_words
from glove_ooc.words import Words

_PIECE_NAMES = (r"corpus\.json", RunFolder.names("piece"), RunFolder.names(grouping.RUN_NAME))
# What is made from the pieces, and so depends on more than the text and how it is read.
DERIVED_NAMES = (
    r"vocabulary\.h5",
    r"phrases-\d\.h5",
    RunFolder.names(rf"({SHORTENED}|{JOINED}|round\d)"),
    RunFolder.names(rf"({'|'.join(spool.RUN_KINDS)})-\w+"),
    *selection.SELECTION_NAMES,
)
SCRATCH_NAMES = (*_PIECE_NAMES, *DERIVED_NAMES)
_CORPUS_NAME = "corpus.json"  # written when the last piece is
_CORPUS = Format("corpus digest", 1)
_PIECE_FIELDS = ("ids", "tokens", "words", "dictionary_bytes")
_PIECE = np.dtype([(name, "<i8") for name in _PIECE_FIELDS])


@dataclass(frozen=True)
class Summary:
    """Where the words went. Each token that was read is in exactly one of the kept and dropped counts."""

    tokens: int
    distinct: int
    kept_words: int
    kept_tokens: int
    rare_words: int
    rare_tokens: int
    long_tokens: int  # skipped before counting, and so not among `tokens`
    bad_lines: int
    replaced_bytes: int = 0
    ungrouped_events: int = 0
    missing_ids: int = 0

    def stored(self) -> dict[str, int]:
        """Return the fields for a file's header, where the last two stand only if they count something."""
        sparse = ("ungrouped_events", "missing_ids")
        return {
            name: value for name, value in dataclasses.asdict(self).items() if value or name not in sparse
        }

    def describe(self, other_limit: str) -> str:
        other_words = self.distinct - self.rare_words - self.kept_words
        other_tokens = self.tokens - self.rare_tokens - self.kept_tokens
        return clauses(
            f"read {self.tokens:,} tokens, {self.distinct:,} distinct",
            f"kept {self.kept_words:,} words ({self.kept_tokens:,} tokens)",
            self.rare_words
            and f"--min-count dropped {self.rare_words:,} words ({self.rare_tokens:,} tokens)",
            other_tokens and f"{other_limit} dropped {other_words:,} words ({other_tokens:,} tokens)",
            self.long_tokens and f"skipped {self.long_tokens:,} tokens over {MAX_TOKEN_BYTES:,} bytes",
            self.bad_lines and f"skipped {self.bad_lines:,} bad lines or records",
            self.replaced_bytes and f"replaced {self.replaced_bytes:,} bad bytes (is --encoding right?)",
        )


class Reading:
    """A finished first stage, in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.vocabulary = StoredVocabulary.at(self.path(folder))
        file = self.vocabulary.file
        self.pieces = file.read("pieces")  # with the fields of _PIECE
        self.lookup = Lookup(self.vocabulary, folder, "pieces")
        unjoined = file.header.get("spool", Spool.name)  # release 0.2 had no other pieces
        self.spool = Spool(folder, JOINED if self.vocabulary.phrase_bytes else unjoined)
        self.corpus: str = file.header["corpus"]
        self.summary = Summary(**file.header["summary"])

    @staticmethod
    def path(folder: Path) -> Path:
        return folder / "vocabulary.h5"

    def piece_bytes(self, start: int = 0, stop: int | None = None) -> int:
        """The most memory that one of these pieces takes."""
        pieces = self.pieces[start:stop]
        return int(loaded_bytes(pieces["ids"], pieces["dictionary_bytes"]).max())

    def look_up_pieces(self, runtime: Runtime) -> None:
        """Get `lookup` ready for the words of all the pieces."""
        self.lookup.announce(
            functools.partial(self.spool.words, len(self.pieces), self.piece_bytes()), runtime
        )


def holds_corpus(folder: Path) -> bool:
    """Whether the folder has the whole corpus: as pieces, or as their pairs."""
    return Reading.path(folder).exists() or (folder / _CORPUS_NAME).exists()


def corpus_read(folder: Path) -> str:
    """The identity of the corpus that the folder holds."""
    if Reading.path(folder).exists():
        return Reading(folder).corpus
    return str(read_record(folder / _CORPUS_NAME, _CORPUS)["corpus"])


def remove_pieces(folder: Path) -> None:
    files.remove(folder / _CORPUS_NAME)  # it vouches for them
    for each in (Spool(folder), Spool(folder, SHORTENED), Spool(folder, JOINED)):
        each.clear()
    selection.clear_selection(folder)


def keep_first_pieces(folder: Path, pieces: int) -> None:
    files.remove(folder / _CORPUS_NAME)
    Spool(folder).truncate(pieces)


def _spool_corpus(corpus: Corpus, text: TextSettings, folder: Path, runtime: Runtime) -> list[PieceSummary]:
    path, pieces = folder / _CORPUS_NAME, Spool(folder).summaries()
    if path.exists():
        if read_record(path, _CORPUS)["pieces"] != len(pieces):
            raise damaged(path, "some of the pieces that it lists are missing")
        return pieces
    if pieces and not corpus.rereadable:
        runtime.report.say("a stream cannot be taken up where it broke off: reading it from the start")
        remove_pieces(folder)
    try:
        pieces = spool.spool(corpus, text, folder, runtime)
    except Stopped:
        if not corpus.rereadable:
            runtime.report.warn("stopped within a stream, which the next run must read from its start")
        raise
    write_record(path, _CORPUS, {"corpus": corpus.identity(), "pieces": len(pieces)})
    return pieces


def read_corpus(
    corpus: Corpus,
    text: TextSettings,
    held_out: int,
    keep: VocabularySettings | WordList,
    phrasing: Phrasing,
    folder: Path,
    runtime: Runtime,
) -> Reading:
    """Carry on from whatever `folder` holds. `keep` is the limits on the vocabulary, or the very words."""
    if not Reading.path(folder).exists():
        given, limits = (keep.nbytes, None) if isinstance(keep, WordList) else (0, keep)
        pieces = _spool_corpus(corpus, text, folder, runtime.less(given + phrasing.listed.nbytes))
        source, phrases = Spool(folder), NO_PHRASES
        if held_out and any(piece.tokens for piece in pieces):
            source = hold_out(source, held_out, runtime.less(given + phrasing.listed.nbytes))
            pieces = source.summaries()
        if phrasing.wanted and any(piece.tokens for piece in pieces):
            source, phrases = join_phrases(source, phrasing, limits, runtime.less(given))
            pieces = source.summaries()
        return_freed_memory()
        runtime = runtime.less(phrases.nbytes + phrasing.listed.nbytes)
        _settle_words(source, pieces, keep, phrases, corpus.identity(), runtime)
        selection.clear_selection(folder)
        phrasing.report_listed(Reading(folder).vocabulary, runtime)
    return_freed_memory()
    reading = Reading(folder)
    reading.spool.clear_runs()
    runtime.report.say(reading.summary.describe("--vocab" if isinstance(keep, WordList) else "--max-vocab"))
    return reading


def _settle_words(
    source: Spool,
    pieces: list[PieceSummary],
    keep: VocabularySettings | WordList,
    phrases: Words,
    corpus: str,
    runtime: Runtime,
) -> None:
    """Write the file that `Reading` opens."""
    totals, folder, unseen = functools.partial(source.totals, len(pieces)), source.folder, list[str]()
    read = pieces if source == Spool(folder) else Spool(folder).summaries()  # others know only their tokens
    if isinstance(keep, WordList):
        parts, census = selection.recount(totals, keep, folder, runtime)
    else:
        parts, census = selection.select(totals, keep.min_count, keep.max_vocab, folder, runtime)

    def noting_unseen(parts: Iterable[Vocabulary]) -> Iterator[Vocabulary]:
        for part in parts:
            if not unseen and not part.counts.all():
                unseen.append(part.words[int(part.counts.argmin())])
            yield part

    with writing_words(Reading.path(folder), noting_unseen(parts), phrases, pieces=_PIECE) as writer:
        summary = Summary(
            **dataclasses.asdict(census),
            long_tokens=sum(piece.long_tokens for piece in pieces),
            bad_lines=sum(piece.bad_lines for piece in pieces),
            replaced_bytes=sum(piece.replaced_bytes for piece in pieces),
            ungrouped_events=sum(piece.ungrouped_events for piece in read),
            missing_ids=sum(piece.missing_ids for piece in read),
        )
        if not summary.tokens:
            remove_pieces(folder)  # they are worth nothing, and another stream would be held against them
        _require_words(summary, keep)
        if never := writer.length("word_counts") - summary.kept_words:
            runtime.report.warn(f"{never:,} words of --vocab never occur, such as {unseen[0]!r}")
        writer.append(pieces=np.array(list(map(operator.attrgetter(*_PIECE_FIELDS), pieces)), _PIECE))
        writer.header = {"corpus": corpus, "spool": source.name, "summary": dataclasses.asdict(summary)}
    runtime.stop.progressed = True


def _require_words(summary: Summary, keep: VocabularySettings | WordList) -> None:
    if not summary.tokens:
        skipped = summary.long_tokens or summary.bad_lines
        raise InputError(f"the corpus is empty: {summary.describe('') if skipped else 'it holds no tokens'}")
    if not summary.kept_words and isinstance(keep, WordList):
        raise InputError(
            f"none of the corpus's {summary.tokens:,} tokens is in the --vocab list,"
            f" whose first word was read as {keep.first()!r}"
        )
    if not summary.kept_words and not isinstance(keep, WordList):
        raise InputError(
            f"no word occurs {keep.min_count:,} times in the corpus's {summary.tokens:,} tokens,"
            " so there are no pairs: lower --min-count"
        )
