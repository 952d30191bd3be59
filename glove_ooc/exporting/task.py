"""The task of `export` for a model, which is also the last stage of `fit`."""

import contextlib
from pathlib import Path

from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import GloveError, InputError, UsageError
from glove_ooc.exporting.borrowing.run import Borrowing
from glove_ooc.exporting.output import Output
from glove_ooc.exporting.transforms import centring
from glove_ooc.exporting.writing import Written
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.model.manifest import INITIAL_VECTORS, Manifest
from glove_ooc.model.reader import model_files, open_model
from glove_ooc.model.unpaired import as_bits, unpaired_in
from glove_ooc.runtime.progress import clauses
from glove_ooc.settings import CountOptions, ExportOptions, ExportSettings, TextSettings
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import export_bytes, serves_unknown_words
from glove_ooc.vectors.model_source import ModelSource
from glove_ooc.vectors.ngrams import ngram_buckets


def exporting_model(job: Job, model: Path) -> "Exporting":
    """Set up the export of a model folder, under the preset that it was trained with."""
    manifest = Manifest.read(model)
    job.follow(manifest.recipe)
    counts = _counts_of(model, manifest, job)
    job.reads(*model_files(model), counts.path if counts else None)
    return Exporting(Exporter(job), model, counts)


def _counts_of(model: Path, manifest: Manifest, job: Job) -> CountsFile | None:
    """Find the counts that trained a model, if --smooth needs them: those named, or else those beside it."""
    if not job.settings(ExportSettings).smooth:
        return None
    if named := job.settings(ExportOptions).counts:
        if (counts := CountsFile(Path(named))).identity() != manifest.recipe["counts"]:
            raise InputError(f"{model} was not trained on {named}: give --counts the file that it was")
        return counts
    for path in sorted(model.resolve().parent.glob("*.h5")):
        with contextlib.suppress(GloveError):
            if (counts := CountsFile(path)).identity() == manifest.recipe["counts"]:
                return counts
    asker = "--smooth" if "smooth" in job.choices.given else f"--preset {job.choices.preset} smooths, and so"
    raise UsageError(
        f"{asker} needs the counts that trained {model}: name them with --counts, or give --no-smooth"
    )


class Exporter:
    """The export that a job asks for. It is checked before the model need exist."""

    def __init__(self, job: Job) -> None:
        self.job, self.settings, self.output = job, job.settings(ExportSettings), Output(job)
        counting = job.settings(CountOptions)  # for `fit`
        self.output.require_text(job.settings(TextSettings), bool(counting.phrases or counting.phrase_list))
        job.note_preset(job.choices.chosen(ExportSettings))
        self.borrowing = Borrowing(self.settings, serves_unknown_words(job.output, self.settings))
        self.scratch_folder = job.work_folder() / "borrowing" if self.borrowing else None

    def needs(self, words: int, dim: int) -> dict[Path, int]:
        """Return the disk that the export of such a model takes. A budget that is too small is refused."""
        runtime, output, needs = self.job.runtime, self.job.output, {}
        self.output.require_room(dim)
        self.borrowing.require(words, dim, runtime)
        if self.scratch_folder:
            needs[self.scratch_folder] = self.borrowing.scratch_bytes(words, dim)
        if output:
            buckets = ngram_buckets(words, self.settings) * self.borrowing.keeps_ngrams
            needs[output] = export_bytes(words, dim, buckets, output, self.settings)
        return needs


class Exporting:
    """Write the vectors of a model's latest checkpoint."""

    def __init__(self, exporter: Exporter, folder: Path, counts: CountsFile | None) -> None:
        self._exporter, self._job, self._counts = exporter, exporter.job, counts
        self._model = self._job.hold(open_model(folder))
        exporter.output.require_text(self._model.text, bool(self._model.stored_vocabulary.phrase_bytes))

    def plan(self) -> Plan:
        exporter, model = self._exporter, self._model
        if not model.manifest.finished:
            self._job.runtime.report.warn(
                f"{model.path} is unfinished: exporting its checkpoint after"
                f" {len(model.history)} of {model.manifest.epochs} epochs"
            )
        needs, folder = exporter.needs(model.words, model.dim), exporter.scratch_folder
        scratch = exporter.borrowing.scratch(model, folder) if folder else None
        return Plan([f"disk needed up to {show_size(sum(needs.values()))}"], [needs], scratch)

    def run(self) -> Written:
        exporter, model, settings = self._exporter, self._model, self._exporter.settings
        self._find_unpaired()
        source, whole = ModelSource(model, settings), ModelSource.whole(model, settings)
        if folder := exporter.scratch_folder:
            borrowed = exporter.borrowing.run(model, self._counts, folder, self._job.runtime)
            source = borrowed.source(model, settings, bool(exporter.output.biases))
            self._job.runtime = self._job.runtime.less(borrowed.nbytes)  # they stay until all is written
        if settings.smooth or settings.subwords:  # what they leave is centred already
            return exporter.output.write(source, whole)
        return exporter.output.write(source, whole, centring(whole, settings, exporter.output.runtime))

    def _find_unpaired(self) -> None:
        """Ask the counts which words are in no pair, if the model is too old to say.

        Only --unseen-weight moves such words, which hides them. --init-from may have given them vectors.
        """
        manifest = self._model.manifest
        hidden = manifest.settings.unseen_weight and not manifest.recipe[INITIAL_VECTORS]
        if self._counts and hidden and self._model.unpaired_bits is None:
            self._model.unpaired_bits = as_bits(unpaired_in(self._counts, self._job.runtime))

    def summary(self, result: Written) -> str:
        return clauses(
            f"wrote {result.rows:,} vectors to {self._job.destination}",
            result.zeros and f"{result.zeros:,} are zeros, for words that are in no pair",
        )
