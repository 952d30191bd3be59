"""What every export does last, whether of a model or of finished vectors: it shrinks them and writes them."""

import copy
from collections.abc import Sequence
from pathlib import Path

from glove_ooc.exporting.fewer_ngrams import fewer_ngrams
from glove_ooc.exporting.groups import GROUP_BYTES
from glove_ooc.exporting.model2vec.folder import refuse_other_files
from glove_ooc.exporting.model2vec.tokenizer import require_tokenizer
from glove_ooc.exporting.reducing import Reduced
from glove_ooc.exporting.tables import PARQUET_BYTES
from glove_ooc.exporting.transforms import Transform, require_transforms, scaling
from glove_ooc.exporting.writing import Written, write_vectors
from glove_ooc.jobs.job import Job
from glove_ooc.runtime.budget import SMALLEST_ROOM
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings, OutputOptions, TextSettings
from glove_ooc.storage.devices import names_file
from glove_ooc.storage.outputs import compressor_bytes
from glove_ooc.vectors.formats.names import NGRAM_FORMATS, export_paths, format_of
from glove_ooc.vectors.ngrams import kept_buckets
from glove_ooc.vectors.source import Source

# A group of rows is there several times: in parts, whole, narrowed, and as the library or JSON has it.
_WRITER_BYTES = {"parquet": PARQUET_BYTES + 10 * GROUP_BYTES, "model2vec": 10 * GROUP_BYTES}


class Output:
    """The files of an export. Making this declares them to the job."""

    def __init__(self, job: Job) -> None:
        self._job, self._settings = job, job.settings(ExportSettings)
        self.format, biases = format_of(job.output, self._settings), job.settings(OutputOptions).biases
        self.biases = Path(biases) if biases else None
        paths = [*export_paths(job.output, self._settings), *filter(None, [self.biases])]
        if self.format == "model2vec":
            refuse_other_files(job.writes_folder(paths[0].parent))
        job.writes(*paths)
        self._held = compressor_bytes(paths) + _WRITER_BYTES.get(self.format, 0)

    @property
    def runtime(self) -> Runtime:
        """Return the runtime that the writers leave."""
        return self._job.runtime.less(self._held)

    def require_text(self, text: TextSettings | None, has_phrases: bool) -> None:
        """Refuse a format that could not cut text as the vectors' corpus was cut."""
        if text and self.format == "model2vec":
            require_tokenizer(text, has_phrases)

    def require_room(self, dim: int) -> None:
        """Refuse what cannot be done with vectors of this dimension within the budget."""
        if self.format in _WRITER_BYTES:
            self._job.runtime.require(self._held + SMALLEST_ROOM // 2, f"--format {self.format}")
        require_transforms(dim, self._settings, self._held, self._job.runtime)

    def write(self, source: Source, whole: Source, centring: Sequence[Transform] = ()) -> Written:
        """Write `source`, which is `whole` as --top cuts it."""
        settings, output, runtime = self._settings, self._job.output, self.runtime
        if (ngrams := source.ngrams) and self.format in NGRAM_FORMATS:
            buckets = kept_buckets(ngrams.scheme.buckets, whole.likely_rows(), settings)
            if buckets < ngrams.scheme.buckets:
                source, folder = copy.copy(source), output.parent if names_file(output) else None
                source.ngrams = fewer_ngrams(ngrams, buckets, whole, folder, runtime)
        if self.format == "model2vec" and (source.ngrams or settings.subwords):
            runtime.report.say("Model2Vec cannot hold n-grams, so unknown words will add nothing to a text")
        if settings.reduce:
            source, centring = Reduced(source, centring, settings.reduce, runtime), []
        transforms = [*centring, *scaling(settings)]
        return write_vectors(source, transforms, output, settings, runtime, self.biases)
