"""Anyone's vector file as a source: its words are sound and distinct, and as many as its header says."""

import contextlib
from collections.abc import Generator
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Errors, TextSettings
from glove_ooc.text.characters import REPLACEMENT
from glove_ooc.text.words import Words
from glove_ooc.vectors.formats.parsing import is_utf8
from glove_ooc.vectors.formats.recognition import recognise
from glove_ooc.vectors.source import Batch
from glove_ooc.vectors.transforms import UNKNOWN

_SEEN_BYTES = 16  # a word's hash, and its copy while two runs merge


class FileSource:
    """A vector file. `errors` says what becomes of a row whose word is empty or is not UTF-8."""

    def __init__(self, path: Path, runtime: Runtime, errors: Errors = "strict") -> None:
        self._file, self._runtime, self._errors = recognise(path), runtime, errors
        self.path, self.dim, self.rows = path, self._file.dim, self._file.rows
        self.word_list = self._file.word_list
        self.text: TextSettings | None = None
        self._warned_of_repeats, self._reported_bad = False, 0

    def batches(self) -> Generator[Batch]:
        seen, bad = _Seen(), 0
        try:
            with contextlib.closing(self._declared_rows()) as batches:
                for batch in batches:
                    if self._errors != "strict":
                        batch, count = _mended(batch, self._errors)
                        bad += count
                    if not (new := seen.add(batch.words)).all():
                        self._warn_of_repeats(batch.words[int(new.argmin())])
                        batch = _only(batch, new)
                    if len(batch.words):
                        yield batch
        finally:  # a pass may end early
            if bad > self._reported_bad:
                self._reported_bad = bad
                done = "skipped" if self._errors == "skip" else f"put {REPLACEMENT} in"
                self._runtime.report.warn(f"{self.path}: {done} {bad:,} of its words, empty or not UTF-8")

    def phrases(self) -> Words:
        return Words.of([])

    def _declared_rows(self) -> Generator[Batch]:
        """The file's rows, which must be as many as a header says."""
        runtime, rows = self._runtime, 0
        reader = self._file.read(runtime.within(Share.VECTOR_BATCHES), self._errors == "strict")
        last = b""
        with contextlib.closing(reader) as batches:
            for batch in batches:
                runtime.stop.check()
                size = len(batch.words)
                wanted = size if self.rows is None else max(0, min(size, self.rows - rows))
                rows += size
                if _SEEN_BYTES * rows > Share.SEEN_WORDS.of(runtime.room):
                    words = max(rows + 1, self.rows or 0)
                    room = Share.SEEN_WORDS.room_for(_SEEN_BYTES * words)
                    runtime.require(room, f"reading {words:,} words of {self.path}")
                if wanted < size:
                    last = batch.words.slice(size - 1, size).text.tobytes()
                yield Batch(batch.words.slice(0, wanted), batch.values[:wanted])
        # Stanford's GloVe writes one more row than its header says, and gensim leaves that one out.
        if self.rows is None or rows == self.rows + (last == f"{UNKNOWN}\n".encode()):
            return
        remedy = f"change its first line to '{rows} {self.dim}'"
        if rows < self.rows:
            remedy = f"if it was cut on purpose, {remedy}, and otherwise copy it again"
        raise InputError(f"{self.path}: the header says {self.rows:,} rows and it has {rows:,}; {remedy}")

    def _warn_of_repeats(self, word: str) -> None:
        if not self._warned_of_repeats:
            self._runtime.report.warn(f"{self.path} has duplicate words, such as {word!r}: the first wins")
        self._warned_of_repeats = True


def _only(batch: Batch, kept: Array) -> Batch:
    return Batch(batch.words.take(np.flatnonzero(kept)), batch.values[kept])


def _mended(batch: Batch, errors: Errors) -> tuple[Batch, int]:
    """A batch whose bad words are skipped or replaced, and the number of those."""
    text = batch.words.text.tobytes()
    if is_utf8(text) and b"\n\n" not in b"\n" + text:
        return batch, 0
    words = text.split(b"\n")[:-1]
    sound = np.array([bool(word) and is_utf8(word) for word in words])
    bad = int((~sound).sum())
    if errors == "skip":
        return _only(batch, sound), bad
    return Batch(Words.of(word.decode(errors="replace") or REPLACEMENT for word in words), batch.values), bad


class _Seen:
    """The 64-bit hashes of the words so far, in sorted runs of falling size."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, words: Words) -> Array:
        """Whether each word is met here for the first time."""
        hashes, places = np.unique(words.hashes(), return_index=True)
        for run in self._runs:
            unseen = run.take(run.searchsorted(hashes), mode="clip") != hashes
            hashes, places = hashes[unseen], places[unseen]
        while self._runs and len(self._runs[-1]) <= 2 * len(hashes):
            hashes = np.concatenate([self._runs.pop(), hashes])
            hashes.sort()
        if len(hashes):
            self._runs.append(hashes)
        new = np.zeros(len(words), bool)
        new[places] = True
        return new
