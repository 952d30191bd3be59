"""The task of `embed`, which gives each document of a corpus a vector."""

import contextlib
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.corpus import Corpus, CorpusSource, file_identity, tokenizer_versions
from glove_ooc.corpus.events.grouping import RUN_NAME
from glove_ooc.embedding.embedder import Bookmark, Embedded, Embedder, require_phrases
from glove_ooc.errors import Stopped, UsageError
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.model.reader import model_files
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import clauses
from glove_ooc.settings import EmbedSettings, TextSettings
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage.checked_json import digest, parsed
from glove_ooc.storage.devices import names_file
from glove_ooc.storage.growing import GROWING_NAMES, GrowingMatrix, growing_matrix
from glove_ooc.storage.inputs import plain_name
from glove_ooc.storage.outputs import compressor_bytes, writing
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import word_list_path
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.lookup import settled
from glove_ooc.vectors.open import copy_bytes, open_source, open_table
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.transforms import ModelSource

_STORE_SECONDS = 10.0  # the most work that a kill can cost
_MANY_UNKNOWN = 0.2  # of the tokens: the text is then likely to be read otherwise than the model's was


class Embedding:
    """Embed a corpus into a `.npy` file, storing progress so that it can resume."""

    def __init__(self, job: Job, vectors: Path, corpus: CorpusSource) -> None:
        self._job, self._vectors, self._work = job, vectors, job.work_folder()
        self._errors = job.settings(TextSettings).errors
        outputs = _outputs(job.output, bool(job.settings(TextSettings).group_by))
        job.reads(vectors, word_list_path(vectors))
        job.writes(*outputs)
        self._source = source = job.hold(open_source(vectors, job.runtime, self._errors))
        self._corpus = Corpus(
            corpus, _text_settings(source, job.choices.given), job.written, one_line_each=True
        )
        self._settings = _checked(job.settings(EmbedSettings), source)
        self._mapped = source.nbytes if isinstance(source, Table) else 0
        self._runtime = self._corpus.prepare(job.runtime.less(self._mapped + compressor_bytes(outputs[:1])))
        require_phrases(source.phrases(), source.path, self._runtime)
        recipe = _recipe(source, self._corpus) | self._settings.recipe()
        self._scratch = Scratch(self._work / "embedding", [*GROWING_NAMES, RunFolder.names(RUN_NAME)], recipe)

    def plan(self) -> Plan:
        source = self._source
        copied = not isinstance(source, Table) and copy_bytes(source) > Share.TABLE.of(self._runtime.room)
        line = f"disk needed {show_size(4_000_000 * source.dim)} a million documents"
        return Plan([line], [{self._work: copy_bytes(source)}] if copied else [], self._scratch)

    def run(self) -> Embedded:
        table = self._source
        if not isinstance(table, Table):
            table = self._job.hold(open_table(self._vectors, self._work, self._runtime, self._errors))
        runtime = self._runtime.less(table.nbytes - self._mapped)
        embedder = Embedder(table, self._corpus.settings, self._settings, runtime)
        found = _Filling(embedder, self._corpus, table.dim).run(
            self._scratch.folder, self._job.output, runtime
        )
        if found.unknown_tokens > _MANY_UNKNOWN * found.tokens:
            examples = ", ".join(repr(word[:40]) for word in found.unknown_examples)
            runtime.report.warn(
                f"many tokens are unknown, such as {examples}: check --tokenizer and --lowercase"
            )
        return found

    def summary(self, result: Embedded) -> str:
        return clauses(
            f"wrote {result.documents:,} rows to {self._job.output or 'standard output'}",
            result.empty
            and f"{result.empty:,} are zeros, for documents that are empty or have no known word",
            result.bad_lines and f"skipped {result.bad_lines:,} bad lines or records",
            f"{result.unknown_tokens:,} of {result.tokens:,} tokens are unknown",
            result.spelled_tokens and f"spelling gave vectors to {result.spelled_tokens:,} of those",
        )


def embed_texts(table: Table, texts: Iterable[Any], options: Mapping[str, Any], runtime: Runtime) -> Array:
    """The rows of `embed` for some strings or lists of tokens, in memory."""
    if "group_by" in options:
        raise UsageError("rows in memory have no names, so --group-by needs glove_ooc.embed and a file")
    # A list of strings is texts here, even if one of them is also the name of a file.
    documents = Corpus(
        iter(texts) if isinstance(texts, list | tuple) else texts,
        _text_settings(table, options),
        one_line_each=True,
    )
    runtime = documents.prepare(runtime)
    embedder = Embedder(table, documents.settings, _checked(EmbedSettings.pick(options), table), runtime)
    values = bytearray()  # it grows without being copied
    for rows, _ in embedder.rows(documents.pieces(embedder.piece_bytes(runtime)), Bookmark(), runtime):
        values += rows.reshape(-1).data
    return np.frombuffer(values, np.float32).reshape(-1, table.dim)


def _outputs(path: Path | None, grouped: bool) -> list[Path]:
    if grouped and not names_file(path):
        raise UsageError("with --group-by the rows' names go to a second file: give -o a name")
    if names_file(path) and not plain_name(path).endswith(".npy"):
        raise UsageError(f"embed writes NumPy's format, so -o must end in .npy, not {path.name}")
    return [path, word_list_path(path)][: 1 + grouped] if path else []


def _text_settings(source: Source, options: Mapping[str, Any]) -> TextSettings:
    """Tokens are made as the source's were, but the encoding and the columns are this corpus's own."""
    own = source.text or TextSettings()
    return TextSettings.pick(
        {"tokenizer": own.tokenizer, "lowercase": own.lowercase, "unicode": own.unicode, **options}
    )


def _recipe(source: Source, corpus: Corpus) -> dict[str, Any]:
    """What the rows depend on. A stream needs no identity, since it is never carried on."""
    recipe = corpus.settings.recipe() | tokenizer_versions(corpus.settings)
    if isinstance(source, Table):  # its header has a digest of its arrays
        recipe["vectors"] = f"{digest(json.dumps(source.header).encode()):016x}"
    else:
        paths = (
            model_files(source.path)[:2]
            if isinstance(source, ModelSource)
            else [source.path, word_list_path(source.path)]
        )
        recipe["vectors"] = [file_identity(path) for path in paths if path.is_file()]
    return recipe | {"corpus": corpus.identity() if corpus.rereadable else "a stream"}


def _checked(settings: EmbedSettings, source: Source) -> EmbedSettings:
    """The settings, with what becomes of unknown words decided."""
    spells = settings.unknown != "skip" and settled(source, settings.unknown) == "spelling"
    return replace(settings, unknown="spelling" if spells else "skip")


class _Filling:
    """One corpus on its way to one matrix."""

    def __init__(self, embedder: Embedder, corpus: Corpus, dim: int) -> None:
        self._embedder, self._corpus, self._dim = embedder, corpus, dim

    def run(self, folder: Path, output: Path | None, runtime: Runtime) -> Embedded:
        with growing_matrix(folder, self._dim, runtime, afresh=not self._corpus.rereadable) as matrix:
            at = parsed(Bookmark, matrix.note, folder / "rows.json") if matrix.note else Bookmark()
            if matrix.note:
                runtime.report.say(f"carrying on after {at.found.documents:,} documents")
            with self._corpus.grouped(at.cursor, folder, runtime) as left:
                at = self._fill(matrix, at, folder, left)
                runtime.stop.deadline = float("inf")  # what is left cannot be done in steps
                if output and self._corpus.settings.group_by:
                    with writing([word_list_path(output)]) as (write,):
                        for names in self._corpus.group_names(folder, runtime):
                            write(names.text)
                matrix.publish(output, runtime)
        return at.found

    def _fill(self, matrix: GrowingMatrix, at: Bookmark, folder: Path, runtime: Runtime) -> Bookmark:
        """Append the rows from `at` on. They are stored now and then, and when the work ends or stops."""
        corpus, ahead = self._corpus, self._corpus.ahead(runtime)
        runtime = runtime.less(ahead.nbytes)
        cut = corpus.pieces(self._embedder.piece_bytes(runtime), at.cursor, folder, ahead)
        batches = self._embedder.rows(cut, at, runtime)
        progress, due = runtime.report.progress("embedding", corpus.size, "B", at.consumed), time.monotonic()
        try:
            with contextlib.closing(cut), contextlib.closing(batches), progress as advance:
                for rows, after in batches:
                    matrix.append(rows)
                    advance(after.consumed - at.consumed)
                    at, runtime.stop.progressed = after, True
                    del rows
                    if time.monotonic() >= due + _STORE_SECONDS:
                        matrix.store(asdict(at))
                        due = time.monotonic()
        except Stopped:
            if not corpus.rereadable:
                runtime.report.warn("stopped within a stream, which the next run must read from its start")
            matrix.store(asdict(at))
            raise
        matrix.store(asdict(at))
        return at
