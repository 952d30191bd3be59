"""`export` of vectors that are already finished: a vector file, or a table."""

from pathlib import Path

from glove_ooc.errors import UsageError
from glove_ooc.exporting.writing import convert_vectors
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.settings import ExportOptions, ExportSettings, RunOptions, flag
from glove_ooc.storage.outputs import compressor_bytes
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import (
    export_bytes,
    export_paths,
    format_of,
    metadata_path,
    word_list_path,
)
from glove_ooc.vectors.open import open_source
from glove_ooc.vectors.source import likely_rows

_WITHOUT_A_MODEL = {"format", "dtype", "top", "unit_length", "errors", *RunOptions.options}


class Converting:
    def __init__(self, job: Job, path: Path) -> None:
        for option in job.choices.changed(ExportOptions):
            if option.name not in _WITHOUT_A_MODEL:
                raise UsageError(
                    f"{flag(option.name)} needs a model folder, and {path} holds finished vectors"
                )
        self._job, self._settings = job, job.settings(ExportSettings)
        if format_of(job.output, self._settings) == "fasttext":
            raise UsageError(f"--format fasttext needs a model folder, and {path} holds finished vectors")
        self._paths, errors = export_paths(job.output, self._settings), job.settings(ExportOptions).errors
        job.reads(path, word_list_path(path), metadata_path(path))
        job.writes(*self._paths)
        self._source = job.hold(
            open_source(path, job.runtime.less(compressor_bytes(self._paths)), errors=errors)
        )

    def plan(self) -> Plan:
        size = export_bytes(likely_rows(self._source), self._source.dim, self._job.output, self._settings)
        return Plan([f"disk needed about {show_size(size)}"], [dict.fromkeys(self._paths[:1], size)])

    def run(self) -> int:
        return convert_vectors(self._source, self._job.output, self._settings, self._job.runtime)

    def summary(self, result: int) -> str:
        return f"wrote {result:,} vectors to {self._job.output or 'standard output'}"
