"""The first stage of counting: read the corpus into pieces, and settle the vocabulary."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError, Stopped
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES, TextSettings, VocabularySettings
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage.arrays import ArrayFile, Format, write_arrays
from glove_ooc.text import Corpus
from glove_ooc.text.words import Words
from glove_ooc.vocabulary import selection, spool
from glove_ooc.vocabulary.vocabulary import STORED_ARRAYS, StoredVocabulary

SCRATCH_NAMES = (r"vocabulary\.h5", RunFolder.names("piece"), RunFolder.names("words"))
_READING = Format("reading", 1)
_PIECE = np.dtype([("ids", "<i8"), ("tokens", "<i8"), ("dictionary_bytes", "<i8")])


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

    def describe(self, other_limit: str) -> str:
        other_words = self.distinct - self.rare_words - self.kept_words
        other_tokens = self.tokens - self.rare_tokens - self.kept_tokens
        parts = [
            f"read {self.tokens:,} tokens, {self.distinct:,} distinct",
            f"kept {self.kept_words:,} words ({self.kept_tokens:,} tokens)",
            self.rare_words
            and f"--min-count dropped {self.rare_words:,} words ({self.rare_tokens:,} tokens)",
            other_tokens and f"{other_limit} dropped {other_words:,} words ({other_tokens:,} tokens)",
            self.long_tokens and f"skipped {self.long_tokens:,} tokens over {MAX_TOKEN_BYTES:,} bytes",
            self.bad_lines and f"skipped {self.bad_lines:,} bad lines or records",
        ]
        return "; ".join(part for part in parts if isinstance(part, str))


class Reading:
    """A finished first stage, in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        file = ArrayFile(self.path(folder), _READING)
        self.vocabulary = StoredVocabulary(file)
        self.pieces = file.read("pieces")  # with the fields of _PIECE
        self.corpus: str = file.header["corpus"]
        self.summary = Summary(**file.header["summary"])

    @staticmethod
    def path(folder: Path) -> Path:
        return folder / "vocabulary.h5"


def read_corpus(
    corpus: Corpus, text: TextSettings, keep: VocabularySettings | Words, folder: Path, runtime: Runtime
) -> Reading:
    """Carry on from whatever `folder` holds. `keep` is the limits on the vocabulary, or the very words."""
    word_runs = RunFolder(folder, "words")
    if not Reading.path(folder).exists():
        if not corpus.rereadable and spool.finished_pieces(folder):
            runtime.report.say("a stream cannot be taken up where it broke off: reading it from the start")
            word_runs.clear()
            spool.remove_pieces(folder)
        try:
            pieces = spool.spool(corpus, text, folder, runtime)
        except Stopped:
            if not corpus.rereadable:
                runtime.report.warn("stopped within a stream, which the next run must read from its start")
            raise
        totals = spool.totals(folder, len(pieces), runtime.beside(Share.KEPT_WORDS))
        if isinstance(keep, Words):
            vocabulary, census = selection.recount(totals, keep, runtime)
        else:
            vocabulary, census = selection.select(totals, keep.min_count, keep.max_vocab, runtime)
        summary = Summary(
            **dataclasses.asdict(census),
            kept_words=int(np.count_nonzero(vocabulary.counts)),
            kept_tokens=int(vocabulary.counts.sum()),
            long_tokens=sum(piece.long_tokens for piece in pieces),
            bad_lines=sum(piece.bad_lines for piece in pieces),
        )
        _require_words(summary, keep)
        if unseen := len(vocabulary) - summary.kept_words:
            example = vocabulary.words[int(vocabulary.counts.argmin())]
            runtime.report.warn(f"{unseen:,} words of --vocab never occur, such as {example!r}")
        with write_arrays(Reading.path(folder), _READING, {**STORED_ARRAYS, "pieces": _PIECE}) as writer:
            vocabulary.store(writer)
            writer.append(pieces=np.array([(p.ids, p.tokens, p.dictionary_bytes) for p in pieces], _PIECE))
            writer.header = {"corpus": corpus.identity(), "summary": dataclasses.asdict(summary)}
        runtime.stop.progressed = True
    word_runs.clear()
    return_freed_memory()
    reading = Reading(folder)
    runtime.report.say(reading.summary.describe("--vocab" if isinstance(keep, Words) else "--max-vocab"))
    return reading


def _require_words(summary: Summary, keep: VocabularySettings | Words) -> None:
    if not summary.tokens:
        skipped = summary.long_tokens or summary.bad_lines
        raise InputError(f"the corpus is empty: {summary.describe('') if skipped else 'it holds no tokens'}")
    if not summary.kept_words and isinstance(keep, Words):
        raise InputError(f"none of the corpus's {summary.tokens:,} tokens is in the --vocab list")
    if not summary.kept_words and not isinstance(keep, Words):
        raise InputError(
            f"no word occurs {keep.min_count:,} times in the corpus's {summary.tokens:,} tokens,"
            " so there are no pairs: lower --min-count"
        )
