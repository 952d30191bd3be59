"""`count` and `vocab`."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from glove_ooc.api.call import Call, output_path, stored_path
from glove_ooc.api.options import CountOptions, PathName, VocabOptions
from glove_ooc.cooccurrence.counting import count_pairs
from glove_ooc.cooccurrence.counts import LISTED, CountsFile
from glove_ooc.settings import TextSettings, VocabularySettings, WindowSettings
from glove_ooc.system import cluster, files
from glove_ooc.system.arrays import digest
from glove_ooc.system.errors import ConflictError, DamagedFileError, InputError
from glove_ooc.system.records import reusable
from glove_ooc.system.runtime import RESERVE, Runtime
from glove_ooc.system.units import show_size
from glove_ooc.system.words import Words
from glove_ooc.system.workspace import Scratch
from glove_ooc.text import Corpus, CorpusSource, normalize_word
from glove_ooc.vocabulary.lists import read_list, write_list
from glove_ooc.vocabulary.reading import Reading, read_corpus

_DISK_PER_BYTE = 0.5  # of text, at the least: its spooled ids
_USUAL_DISK_PER_WINDOW = 0.5  # for each byte of text and step of the window: sorted runs and counts


def count(corpus: CorpusSource, output: PathName, **options: Unpack[CountOptions]) -> Path:
    """Count the co-occurrences of a corpus into a counts file, and return its path.

    `corpus` is a path, a list of paths, or any iterable of lines or of token lists. The same call
    carries on after an interruption, and does nothing once the file is finished.
    """
    call, path = Call(options, CountOptions), stored_path(output)
    work = call.work_folder(path)
    call.check_outputs([path], [call.path("vocab")])
    with call.reading():
        counting = Counting(call, corpus, path, work)
        if call.dry_run:
            counting.announce()
            return path
    with call.running([path], [work]):
        counting.run(verify=True)
    return path


def vocab(corpus: CorpusSource, output: PathName, **options: Unpack[VocabOptions]) -> None:
    """Write the vocabulary of a corpus as lines of a word and its count, the most frequent first."""
    call, path = Call(options, VocabOptions), output_path(output)
    outputs, work = [path] if path else [], call.work_folder(path)
    call.check_outputs(outputs)
    reader = _Reader(call, corpus, work, outputs)
    reader.announce(reader.corpus.size or 0)
    if call.dry_run:
        return
    with call.running(outputs, [work]), reader.making(reader.recipe):
        reading = reader.read(reader.runtime)
        with files.publishing(path) if path else contextlib.nullcontext(sys.stdout.buffer) as file:
            for part in reading.vocabulary.parts():
                write_list(part, file)


def finished_counts(path: Path, recipe: Mapping[str, Any], overwrite: bool) -> CountsFile | None:
    """The counts at `path`, if they were made by `recipe`. Keys that only they have are not compared."""
    if not path.exists():
        return None
    try:
        counts = CountsFile(path)
    except (DamagedFileError, InputError) as error:
        raise ConflictError(f"{error}; remove it yourself, or choose another output") from error
    stored = {key: counts.header.recipe.get(key) for key in recipe}
    return counts if reusable(path, stored, recipe, overwrite) else None


def report_counts(counts: CountsFile, call: Call, verb: str) -> None:
    call.runtime.report.say(f"{verb} {counts.path}: {counts.words:,} words, {counts.pairs:,} pairs")


class _Reader:
    """A corpus, and the scratch folder in which it becomes pieces and a vocabulary."""

    def __init__(self, call: Call, corpus: CorpusSource, work: Path, outputs: Sequence[Path]) -> None:
        self.call, self.scratch = call, Scratch(work / "counting")
        self.text, limits = TextSettings.pick(call.options), VocabularySettings.pick(call.options)
        self.corpus = Corpus(corpus, self.text, [work, *outputs])
        call.runtime.require(2 * self.corpus.nbytes, "listing the corpus's files")
        self.runtime = call.runtime.less(self.corpus.nbytes)
        self.keep: VocabularySettings | Words = limits
        self.recipe = self.text.recipe() | limits.recipe() | {LISTED: None}
        if listed := call.path("vocab"):
            self.keep = read_list(listed, call.runtime, self._as_token).words
            if call.options.keys() & {"min_count", "max_vocab"}:
                call.runtime.report.warn("--vocab is taken whole: --min-count and --max-vocab are ignored")
            self.recipe |= dict.fromkeys(limits.recipe()) | {LISTED: f"{digest(self.keep.text):016x}"}
        if self.corpus.rereadable:  # a stream can only be compared once it has been read
            self.recipe["corpus"] = self.corpus.identity()

    def _as_token(self, word: str) -> str:
        return normalize_word(word.replace("\ufeff", "").strip() or word, self.text)

    def stream_identity(self) -> dict[str, str]:
        self.call.runtime.report.say("reading the stream, to check that it is the one that was counted")
        with self.call.runtime.stop.waiting():
            return {"corpus": self.corpus.identity()}

    def announce(self, usual_disk: float) -> None:
        runtime, size = self.call.runtime, self.corpus.size
        disk = f"; disk needed about {show_size(usual_disk)} for plain text" if size else ""
        runtime.report.say(
            f"plan: read {'a stream' if size is None else show_size(size)} within"
            f" {show_size(RESERVE + runtime.room)} of memory on {runtime.threads} threads{disk}"
        )
        if size and not self.scratch.folder.exists():
            files.require_disk({self.scratch.folder: int(_DISK_PER_BYTE * size)})

    @contextlib.contextmanager
    def making(self, recipe: Mapping[str, Any]) -> Iterator[None]:
        stream_was_read = not self.corpus.rereadable and Reading.path(self.scratch.folder).exists()
        if stream_was_read and self.call.overwrite:
            self.scratch.clear()  # comparing would use the stream up
        with self.scratch.making(recipe, self.call.overwrite) as folder:
            if stream_was_read and Reading.path(folder).exists():
                reusable(folder, {"corpus": Reading(folder).corpus}, self.stream_identity(), False)
            yield

    def read(self, runtime: Runtime) -> Reading:
        keep, self.keep = (
            self.keep,
            VocabularySettings(),
        )  # a list is large, and the next stage has no room for it
        return read_corpus(self.corpus, self.text, keep, self.scratch.folder.absolute(), runtime)


class Counting:
    """Making one checks the settings and finds the corpus, and writes nothing."""

    def __init__(
        self, call: Call, corpus: CorpusSource, output: Path, work: Path, other_outputs: Sequence[Path] = ()
    ) -> None:
        self._call, self._output = call, output
        self._window = WindowSettings.pick(call.options)
        self._reader = _Reader(call, corpus, work, [output, *other_outputs])
        self._recipe = self._reader.recipe | self._window.recipe()
        if not self._window.subsample:
            self._recipe["--seed"] = None  # it changes nothing, so another must not cause a recount

    def announce(self) -> CountsFile | None:
        """Say the plan, or return the counts if they are finished. This reads no stream."""
        counts = finished_counts(self._output, self._recipe, self._call.overwrite)
        if counts and (self._reader.corpus.rereadable or not self._call.overwrite):
            report_counts(counts, self._call, "already counted")
            return counts
        size = self._reader.corpus.size or 0
        self._reader.announce(size * (1 + _USUAL_DISK_PER_WINDOW * self._window.window))
        return None

    def run(self, verify: bool = False) -> CountsFile:
        reader, runtime = self._reader, self._reader.runtime
        if counts := self.announce():
            if not reader.corpus.rereadable:
                finished_counts(self._output, reader.stream_identity(), overwrite=False)
            if verify:
                counts.file.verify()
            reader.scratch.clear()
            return counts
        with contextlib.ExitStack() as stack:
            address = self._call.options.get("scheduler")
            dask = stack.enter_context(cluster.connect(address)) if address else None
            stack.enter_context(reader.making(self._recipe))
            if dask:
                dask.require_shared(reader.scratch.folder.absolute())
                runtime = dataclasses.replace(runtime, cluster=dask)
            reading = reader.read(runtime)
            # Under --overwrite, only now is it known whether a stream is the one that was counted.
            if not finished_counts(self._output, self._recipe | {"corpus": reading.corpus}, overwrite=True):
                count_pairs(reading, self._window, self._recipe, self._output, runtime)
        counts = CountsFile(self._output)
        report_counts(counts, self._call, "counted")
        return counts
