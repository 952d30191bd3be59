"""Anyone's vector file as a source: its words are valid and distinct, and as many as its header says."""

import contextlib
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.corpus import file_identity
from glove_ooc.corpus.tokenizers.characters import REPLACEMENT
from glove_ooc.errors import InputError, ResourceError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import SMALLEST_ROOM, Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Errors
from glove_ooc.tabular.memory import BATCHES_BYTES, PYARROW_BYTES
from glove_ooc.vectors.formats.parsing import is_utf8
from glove_ooc.vectors.formats.recognition import recognise
from glove_ooc.vectors.formats.repeats import SEEN_BYTES, Seen, repeated
from glove_ooc.vectors.source import UNKNOWN, Batch, Source
from glove_ooc.words import Words


class FileSource(Source):
    """A vector file. `errors` says what becomes of a row whose word is empty or is not UTF-8."""

    def __init__(self, path: Path, errors: Errors = "strict") -> None:
        self._file, self._errors = recognise(path), errors
        self.path, self.dim, self.rows = path, self._file.dim, self._file.rows
        self.word_list, self.exact = self._file.word_list, False
        if parquet := self._file.parquet:
            self.text, self.reader_bytes = parquet.text, PYARROW_BYTES + BATCHES_BYTES + SMALLEST_ROOM // 4
        self._warned_of_repeats, self._reported_bad = False, 0
        self._repeats: Array | None = None  # known only once the file has proved too large to do without

    def batches(self, runtime: Runtime) -> Generator[Batch]:
        if self._file.parquet:
            runtime.require(self.reader_bytes, f"reading {self.path}")
            runtime = runtime.less(PYARROW_BYTES + BATCHES_BYTES)
        seen, rows, room = Seen(), 0, Share.SEEN_WORDS.of(runtime.room)
        with contextlib.closing(self._valid_rows(runtime.within(Share.VECTOR_BATCHES))) as batches:
            for batch in batches:
                rows += len(batch.words)
                if self._repeats is None and SEEN_BYTES * rows > room:
                    self._repeats = self._survey(runtime)
                if self._repeats is not None and not seen.is_selective:
                    seen.watch_only(self._repeats)
                if not (new := seen.add(batch.words.hashes())).all():
                    self._warn_of_repeats(batch.words[int(new.argmin())], runtime)
                    batch = batch.only(np.flatnonzero(new))
                if len(batch.words):
                    yield batch

    def identity(self) -> str:
        return "+".join(
            [*(file_identity(path) for path in (self.path, self.word_list) if path), self._errors]
        )

    def phrases(self) -> Words:
        return self._file.parquet.phrases if self._file.parquet else super().phrases()

    def origin(self) -> dict[str, Any]:
        return dict(self._file.parquet.origin) if self._file.parquet else {}

    def _survey(self, runtime: Runtime) -> Array:
        """Find the hashes of the words that come more than once, by a pass of its own."""

        def hashes() -> Generator[Array]:
            with runtime.report.progress("looking for duplicate words", self.rows, "words") as advance:
                for batch in self._valid_rows(runtime.within(Share.SURVEY)):
                    yield batch.words.hashes()
                    advance(len(batch.words))

        room = Share.SURVEY.of(runtime.room)
        repeats = repeated(hashes(), room, most := room // 8)
        if len(repeats) > most:
            raise ResourceError(
                f"{self.path} has over {most:,} words that come more than once: remove the duplicates,"
                " or raise --memory"
            )
        return repeats

    def _valid_rows(self, runtime: Runtime) -> Generator[Batch]:
        """Yield the file's rows, with bad words dealt with as `errors` says."""
        bad = 0
        try:
            with contextlib.closing(self._declared_rows(runtime)) as batches:
                for batch in batches:
                    if self._errors != "strict":
                        batch, count = _mended(batch, self._errors)
                        bad += count
                    yield batch
        finally:  # a pass may end early
            if bad > self._reported_bad:
                self._reported_bad = bad
                done = "skipped" if self._errors == "skip" else f"put {REPLACEMENT} in"
                runtime.report.warn(f"{self.path}: {done} {bad:,} of its words, empty or not UTF-8")

    def _declared_rows(self, runtime: Runtime) -> Generator[Batch]:
        """Yield the file's rows, which must be as many as a header says."""
        reader, rows, last = self._file.read(runtime, self._errors == "strict"), 0, b""
        with contextlib.closing(reader) as batches:
            for batch in batches:
                runtime.stop.check()
                size = len(batch.words)
                wanted = size if self.rows is None else max(0, min(size, self.rows - rows))
                rows += size
                if wanted < size:
                    last = batch.words.slice(size - 1, size).text.tobytes()
                yield batch if wanted == size else batch.only(np.arange(wanted))
        # Stanford's GloVe writes one more row than its header says, and gensim leaves that one out.
        if self.rows is None or rows == self.rows + (last == f"{UNKNOWN}\n".encode()):
            return
        remedy = f"change its first line to '{rows} {self.dim}'"
        if rows < self.rows:
            remedy = f"if it was cut on purpose, {remedy}, and otherwise copy it again"
        raise InputError(f"{self.path}: the header says {self.rows:,} rows and it has {rows:,}; {remedy}")

    def _warn_of_repeats(self, word: str, runtime: Runtime) -> None:
        if not self._warned_of_repeats:
            runtime.report.warn(f"{self.path} has duplicate words, such as {word!r}: the first wins")
        self._warned_of_repeats = True


def _mended(batch: Batch, errors: Errors) -> tuple[Batch, int]:
    """Skip or replace a batch's bad words, and count them."""
    text = batch.words.text.tobytes()
    if is_utf8(text) and b"\n\n" not in b"\n" + text:
        return batch, 0
    words = text.split(b"\n")[:-1]
    valid = np.array([bool(word) and is_utf8(word) for word in words])
    bad = int((~valid).sum())
    if errors == "skip":
        return batch.only(np.flatnonzero(valid)), bad
    return replace(batch, words=Words.of(word.decode(errors="replace") or REPLACEMENT for word in words)), bad
