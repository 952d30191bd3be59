"""The task of `embed`, which gives each document of a corpus a vector."""

import contextlib
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.corpus import Corpus, CorpusSource, Cursor, tokenizer_versions
from glove_ooc.corpus.events.grouping import RUN_NAME, EventLog
from glove_ooc.embedding.embedder import Bookmark, Embedded, Embedder
from glove_ooc.errors import InputError, Stopped, UsageError
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import clauses
from glove_ooc.settings import EmbedSettings, TextSettings
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files
from glove_ooc.storage.checked_json import parsed
from glove_ooc.storage.devices import names_file
from glove_ooc.storage.growing import GROWING_NAMES, GrowingMatrix, growing_matrix, rewind_matrix
from glove_ooc.storage.inputs import plain_name
from glove_ooc.storage.outputs import compressor_bytes, writing
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import word_list_path
from glove_ooc.vectors.indexing import copy_bytes, indexed
from glove_ooc.vectors.lookup import settled
from glove_ooc.vectors.open import open_source, vector_files
from glove_ooc.vectors.source import Source
from glove_ooc.vectors.store import VectorStore

_STORE_SECONDS = 10.0  # the most work that a kill can cost
_MANY_UNKNOWN = 0.2  # of the tokens: the text is then likely to be read otherwise than the model's was


class Embedding:
    """Embed a corpus into a `.npy` file, storing progress so that it can resume."""

    def __init__(self, job: Job, vectors: Path, corpus: CorpusSource) -> None:
        self._job, self._work, text = job, job.work_folder(), job.settings(TextSettings)
        outputs = _outputs(job.output, bool(text.group_by))
        job.reads(*vector_files(vectors))
        job.writes(*outputs)
        self._source = source = job.hold(open_source(vectors, text.errors))
        self._corpus = Corpus(
            corpus, source.text_settings(job.choices.given), job.written, one_line_each=True
        )
        self._settings = _checked(job.settings(EmbedSettings), source)
        self._runtime = self._corpus.prepare(job.runtime.less(compressor_bytes(outputs[:1])))
        recipe = _recipe(source, self._corpus) | self._settings.recipe()
        names, inputs = [*GROWING_NAMES, RunFolder.names(RUN_NAME)], self._corpus.input_files(self._rewind)
        self._scratch = Scratch(self._work / "embedding", names, recipe, inputs)

    def _rewind(self, sources: int) -> None:
        folder, grouped = self._scratch.folder, bool(self._corpus.settings.group_by)
        # Each row of an event log draws on all the files.
        rewind_matrix(folder, lambda note: not grouped and Cursor(**note["cursor"]).is_within(sources))
        if grouped:
            EventLog(folder).rewind(sources)

    def plan(self) -> Plan:
        line = f"disk needed {show_size(4_000_000 * self._source.dim)} a million documents"
        return Plan([line], [{self._work: copy_bytes(self._source, self._runtime)}], self._scratch)

    def run(self) -> Embedded:
        store = indexed(self._source, self._runtime, self._work)
        runtime = self._runtime.less(store.nbytes)
        filling = _Filling(
            Embedder(store, self._corpus.settings, self._settings, runtime), self._corpus, store.dim
        )
        found = filling.run(self._scratch.folder, self._job.output, runtime)
        if found.unknown_tokens > _MANY_UNKNOWN * found.tokens:
            examples = ", ".join(repr(word[:40]) for word in found.unknown_examples)
            runtime.report.warn(
                f"many tokens are unknown, such as {examples}: check --tokenizer and --lowercase"
            )
        return found

    def summary(self, result: Embedded) -> str:
        return clauses(
            f"wrote {result.documents:,} rows to {self._job.destination}",
            result.empty
            and f"{result.empty:,} are zeros, for documents that are empty or have no known word",
            result.bad_lines and f"skipped {result.bad_lines:,} bad lines or records",
            f"{result.unknown_tokens:,} of {result.tokens:,} tokens are unknown",
            result.spelled_tokens and f"spelling gave vectors to {result.spelled_tokens:,} of those",
        )


def embed_texts(
    store: VectorStore, texts: Iterable[Any], options: Mapping[str, Any], runtime: Runtime
) -> Array:
    """Return the rows of `embed` for some strings or lists of tokens, in memory."""
    if "group_by" in options:
        raise UsageError("rows in memory have no names, so --group-by needs glove_ooc.embed and a file")
    # A list of strings is texts here, even if one of them is also the name of a file.
    documents = Corpus(
        iter(texts) if isinstance(texts, list | tuple) else texts,
        store.text_settings(options),
        one_line_each=True,
    )
    runtime = documents.prepare(runtime)
    embedder = Embedder(store, documents.settings, _checked(EmbedSettings.pick(options), store), runtime)
    values = bytearray()  # it grows without being copied
    for rows, _ in embedder.rows(documents.pieces(embedder.piece_bytes(runtime)), Bookmark(), runtime):
        values += rows.reshape(-1).data
    return np.frombuffer(values, np.float32).reshape(-1, store.dim)


def _outputs(path: Path | None, grouped: bool) -> list[Path]:
    if grouped and not names_file(path):
        raise UsageError("with --group-by the rows' names go to a second file: give -o a name")
    if names_file(path) and not plain_name(path).endswith(".npy"):
        raise UsageError(f"embed writes NumPy's format, so -o must end in .npy, not {path.name}")
    if names_file(path) and (grouped or word_list_path(path).is_file()):  # an earlier list is set aside
        return [path, word_list_path(path)]
    return [path] if path else []


def _set_aside(names: Path, runtime: Runtime) -> None:
    """Rename a list that would be taken for the names of the new rows. It may be the user's own."""
    old = names.with_name(f"{names.name}.old")
    runtime.report.say(f"renaming {names} to {old.name}, since it may not name the new rows")
    files.move(names, old)


def _recipe(source: Source, corpus: Corpus) -> dict[str, Any]:
    """Return what the rows depend on. A stream needs no identity, since it is never carried on."""
    recipe = corpus.settings.recipe() | tokenizer_versions(corpus.settings)
    recipe["vectors"] = source.identity()
    return recipe | {"corpus": corpus.identity() if corpus.rereadable else "a stream"}


def _checked(settings: EmbedSettings, source: Source) -> EmbedSettings:
    """Decide in the settings what becomes of unknown words."""
    spells = settings.unknown != "skip" and settled(source, settings.unknown) == "spelling"
    return replace(settings, unknown="spelling" if spells else "skip")


class _Filling:
    """Append a corpus's rows to a growing matrix, and publish that."""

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
                elif names_file(output) and word_list_path(output).is_file():
                    _set_aside(word_list_path(output), runtime)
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
                    if at.cursor.is_within(after.cursor.source):  # they reach into a further file
                        matrix.mark(asdict(at))
                    matrix.append(rows)
                    advance(after.consumed - at.consumed)
                    at, runtime.stop.progressed = after, True
                    del rows
                    if time.monotonic() >= due + _STORE_SECONDS:
                        matrix.store(asdict(at))
                        due = time.monotonic()
        except (Stopped, InputError) as error:
            if isinstance(error, Stopped) and not corpus.rereadable:
                runtime.report.warn("stopped within a stream, which the next run must read from its start")
            matrix.store(asdict(at))
            raise
        matrix.store(asdict(at))
        return at
