"""`export` of vectors that are already finished: a vector file, or a `.gvt`."""

from pathlib import Path

from glove_ooc.errors import UsageError
from glove_ooc.exporting.output import Output
from glove_ooc.exporting.writing import Written
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.settings import ExportOptions, ExportSettings, RunOptions, flag
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import NGRAM_FORMATS, export_bytes
from glove_ooc.vectors.open import open_source, vector_files

_WITHOUT_A_MODEL = {
    "format",
    "dtype",
    "top",
    "reduce",
    "buckets",
    "unit_length",
    "errors",
    *RunOptions.options,
}


class Converting:
    """Write finished vectors in another format."""

    def __init__(self, job: Job, path: Path) -> None:
        for name, value in job.choices.given.items():
            negation = value is False and ExportOptions.options[name].negatable  # it cannot undo a step
            if name not in _WITHOUT_A_MODEL and (value is not False or negation):
                typed = flag(f"no_{name}" if negation else name)
                raise UsageError(f"{typed} needs a model folder, and {path} holds finished vectors")
        self._job, self._settings = job, job.settings(ExportSettings)
        job.reads(*vector_files(path))
        self._output = Output(job)
        self._source = job.hold(open_source(path, job.settings(ExportOptions).errors))
        self._output.require_text(self._source.text, len(self._source.phrases()) > 0)
        self._output.require_room(self._source.dim)
        self._check_ngrams(path)

    def _check_ngrams(self, path: Path) -> None:
        ngrams, format, buckets = self._source.ngrams, self._output.format, self._settings.buckets
        if not ngrams and (buckets or format == "fasttext"):
            asker = "--buckets" if buckets else "--format fasttext"
            raise UsageError(f"{asker} needs a model folder, and {path} holds vectors without n-grams")
        if buckets and format not in NGRAM_FORMATS:
            raise UsageError(f"--format {format} holds no n-grams: leave out --buckets")
        if ngrams and (buckets or 0) > ngrams.scheme.buckets:
            raise UsageError(f"{path} has only {ngrams.scheme.buckets:,} --buckets: more need a model folder")

    def plan(self) -> Plan:
        source, output = self._source, self._job.output
        buckets = source.ngrams.scheme.buckets if source.ngrams else 0
        size = export_bytes(source.likely_rows(), source.dim, buckets, output, self._settings)
        return Plan([f"disk needed about {show_size(size)}"], [{output: size} if output else {}])

    def run(self) -> Written:
        return self._output.write(self._source.first(self._settings.top), self._source)

    def summary(self, result: Written) -> str:
        return f"wrote {result.rows:,} vectors to {self._job.destination}"
