"""The tasks of `count` and `vocab`: from a corpus to a counts file, or only as far as its words."""

import contextlib
import dataclasses
from pathlib import Path

from glove_ooc.corpus import CorpusSource
from glove_ooc.counts.counting import count_pairs
from glove_ooc.counts.file import CountsFile
from glove_ooc.counts.finished import describe_counts, finished_counts
from glove_ooc.counts.forecast import Forecast, forecast
from glove_ooc.counts.reader import CorpusReader
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.runtime import cluster
from glove_ooc.settings import CountOptions, WindowSettings
from glove_ooc.storage.outputs import writing
from glove_ooc.units import MIB
from glove_ooc.vocabulary.joining import dropped_phrases
from glove_ooc.vocabulary.lists import write_list

_WORTH_A_SAMPLE = 128 * MIB  # for each thread: less text is counted too soon for a forecast to matter


class Counting:
    """Count a corpus into a counts file. If that is finished already, `verify` checks all its data."""

    def __init__(self, job: Job, corpus: CorpusSource, output: Path, *, verify: bool) -> None:
        job.writes(output)
        self._job, self._output, self._verify = job, output, verify
        self._reader = CorpusReader(job, corpus, output)
        self._window = self._reader.choices.settings(WindowSettings)
        self.library_bytes = self._reader.corpus.library_bytes
        self.finished: CountsFile | None = None  # `plan` finds out
        self.expected: Forecast | None = None  # likewise, if it reads a sample
        job.note_preset(self._reader.choices.chosen(WindowSettings))
        if self._window.unordered and "window" in job.choices.given:
            job.runtime.report.warn("--unordered pairs the whole line: --window is ignored")

    def plan(self) -> Plan:
        """Plan the count. This reads no stream."""
        job, reader, report = self._job, self._reader, self._job.runtime.report
        counts = finished_counts(self._output, reader.recipe, job.overwrite, report)
        if counts and (reader.corpus.rereadable or not job.overwrite):
            self.finished = counts
            report.say(f"already counted {describe_counts(counts)}")
            return Plan()
        if counts:
            report.warn(f"--overwrite discards {self._output}, unless the stream is the one counted there")
        if not report.quiet and (
            job.dry_run or (reader.corpus.size or 0) >= _WORTH_A_SAMPLE * job.runtime.threads
        ):
            self.expected = forecast(reader.corpus, reader.keep, self._window, reader.runtime)
        return reader.plan(self.expected)

    def run(self) -> CountsFile:
        reader, runtime = self._reader, self._reader.runtime
        if self.finished:
            if not reader.corpus.rereadable:
                finished_counts(self._output, reader.recipe | reader.stream_identity(), overwrite=False)
            if self._verify:
                self.finished.file.verify()
            reader.scratch.clear_leftovers()
            return self.finished
        address = self._job.settings(CountOptions).scheduler
        with cluster.connect(address) if address else contextlib.nullcontext() as dask:
            if dask:
                runtime = dataclasses.replace(runtime, cluster=dask(reader.scratch.attempt()))
            reading = reader.read(runtime)
            # Under --overwrite, only now is it known whether a stream is the one that was counted.
            if not finished_counts(self._output, reader.recipe | {"corpus": reading.corpus}, overwrite=True):
                count_pairs(reading, self._window, reader.recorded_recipe(), self._output, runtime)
        return CountsFile(self._output)

    def summary(self, result: CountsFile) -> str:
        return "" if self.finished else f"counted {describe_counts(result)}"


class Listing:
    """Write the vocabulary of a corpus as a word list."""

    def __init__(self, job: Job, corpus: CorpusSource) -> None:
        job.writes(job.output)
        self._job, self._reader = job, CorpusReader(job, corpus)

    def plan(self) -> Plan:
        return self._reader.plan()

    def run(self) -> int:
        vocabulary = self._reader.read(self._reader.runtime).vocabulary
        with writing([self._job.output]) as (write,):
            for part in vocabulary.parts():
                write_list(part, write)
            if vocabulary.phrase_bytes:
                write_list(dropped_phrases(vocabulary, self._reader.runtime), write)
        return len(vocabulary)

    def summary(self, result: int) -> str:
        return f"wrote {result:,} words to {self._job.destination}"
