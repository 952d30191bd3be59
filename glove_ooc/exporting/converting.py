"""`export` of vectors that are already finished: a vector file, or a `.gvt`."""

from pathlib import Path

from glove_ooc.errors import UsageError
from glove_ooc.exporting.transforms import scaling
from glove_ooc.exporting.writing import Written, write_vectors
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.settings import ExportOptions, ExportSettings, RunOptions, flag
from glove_ooc.storage.outputs import compressor_bytes
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import export_bytes, export_paths, format_of
from glove_ooc.vectors.open import open_source, vector_files

_WITHOUT_A_MODEL = {"format", "dtype", "top", "unit_length", "errors", *RunOptions.options}


class Converting:
    """Write finished vectors in another format."""

    def __init__(self, job: Job, path: Path) -> None:
        for name, value in job.choices.given.items():
            negation = value is False and ExportOptions.options[name].negatable  # it cannot undo a step
            if name not in _WITHOUT_A_MODEL and (value is not False or negation):
                typed = flag(f"no_{name}" if negation else name)
                raise UsageError(f"{typed} needs a model folder, and {path} holds finished vectors")
        self._job, self._settings = job, job.settings(ExportSettings)
        self._paths = export_paths(job.output, self._settings)
        job.reads(*vector_files(path))
        job.writes(*self._paths)
        self._source = job.hold(open_source(path, job.settings(ExportOptions).errors)).first(
            self._settings.top
        )
        if format_of(job.output, self._settings) == "fasttext" and not self._source.ngrams:
            raise UsageError(
                f"--format fasttext needs a model folder, and {path} holds vectors without n-grams"
            )

    def plan(self) -> Plan:
        size = export_bytes(self._source.likely_rows(), self._source.dim, self._job.output, self._settings)
        return Plan([f"disk needed about {show_size(size)}"], [dict.fromkeys(self._paths[:1], size)])

    def run(self) -> Written:
        runtime = self._job.runtime.less(compressor_bytes(self._paths))
        return write_vectors(self._source, scaling(self._settings), self._job.output, self._settings, runtime)

    def summary(self, result: Written) -> str:
        return f"wrote {result.rows:,} vectors to {self._job.output or 'standard output'}"
