"""`train`, `export`, and `fit`, which is `count` and those two."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Unpack

from glove_ooc import vectors
from glove_ooc.api.call import Call, output_path, stored_path
from glove_ooc.api.counting import Counting
from glove_ooc.api.donors import open_donor
from glove_ooc.api.options import ExportOptions, FitOptions, PathName, TrainOptions
from glove_ooc.cooccurrence.counts import CountsFile
from glove_ooc.settings import ExportSettings, TrainSettings
from glove_ooc.system import files
from glove_ooc.system.errors import InputError, UsageError
from glove_ooc.system.limits import return_freed_memory
from glove_ooc.system.units import show_size
from glove_ooc.system.workspace import locked, own_folder
from glove_ooc.text import CorpusSource
from glove_ooc.training.filling import Donor, model_ranges
from glove_ooc.training.model import model_files, open_model
from glove_ooc.training.plan import Shape
from glove_ooc.training.run import Training


def train(counts: PathName, output: PathName, **options: Unpack[TrainOptions]) -> Path:
    """Train a model folder from a counts file, and return its path.

    The same call carries on from the last checkpoint. With more `epochs`, a finished model trains on.
    """
    call, folder = Call(options, TrainOptions), stored_path(output)
    files.check_writable(folder, folder=True)
    work = call.work_folder(folder)
    with call.reading(), _trainer(call, folder, work) as trainer:
        source = CountsFile(Path(counts))
        if call.dry_run:
            trainer.prepare(source)
            return folder
        with call.running(folders=[folder, work]):
            if not trainer.run(source):
                with open_model(folder) as model:  # no work was left, so nothing has checked the files
                    for span in model_ranges(model):
                        model.state(*span)
    return folder


def export(model: PathName, output: PathName, **options: Unpack[ExportOptions]) -> None:
    """Write the word vectors of a model's latest checkpoint, the most frequent word first."""
    call = Call(options, ExportOptions)
    exporter = _Exporter(call, output, model_files(Path(model)))
    with call.reading(), open_model(Path(model)) as opened:
        needs = exporter.disk_needs(opened.words, opened.dim)
        files.require_disk(needs)
    if call.dry_run:
        call.runtime.report.say(f"plan: disk needed up to {show_size(sum(needs.values()))}")
        return
    with call.running(exporter.paths):
        exporter.run(Path(model))


def fit(corpus: CorpusSource, output: PathName, **options: Unpack[FitOptions]) -> Path:
    """Count, train and export. Returns the work folder, which keeps `counts.h5` and `model`.

    `corpus` is a path, a list of paths, or any iterable of lines or of token lists. The same call
    carries on after an interruption at any stage.
    """
    call = Call(options, FitOptions)
    work, report = call.work_folder(output_path(output)), call.runtime.report
    counts_path, folder = work / "counts.h5", work / "model"
    inputs = [call.path("vocab"), call.path("init_from"), counts_path, *model_files(folder)]
    exporter = _Exporter(call, output, inputs)
    with call.reading(), _trainer(call, folder, work) as trainer:
        counting = Counting(call, corpus, counts_path, work, exporter.paths)
        dim = trainer.settings.dim
        if call.dry_run:
            if counts := counting.announce():
                trainer.prepare(counts, exporter.disk_needs(counts.words, dim))
            else:
                state = show_size(Shape.of(trainer.settings).word_bytes * 1_000_000)
                report.say(f"plan: state {state} a million kept words; partitions follow from the counts")
            return work
        with call.running(exporter.paths, [work]), locked(counts_path), own_folder(folder):
            counts = counting.run()
            del counting  # its list of files and words would take room from training
            trainer.run(counts, exporter.disk_needs(counts.words, dim))
            exporter.run(folder)
    report.say(f"the counts and the model are kept in {work}")
    return work


class _Trainer:
    def __init__(self, call: Call, folder: Path, work: Path, donor: Donor | None) -> None:
        self._call, self._folder, self._work, self._donor = call, folder, work, donor
        self.settings, self._every = TrainSettings.pick(call.options), call.seconds("checkpoint_every")
        if donor and donor.path.resolve() == folder.resolve():
            raise UsageError(f"--init-from {donor.path} is the model being written: choose another output")
        if donor and donor.dim != self.settings.dim:
            raise InputError(
                f"--init-from {donor.path} has {donor.dim} dimensions and --dim is {self.settings.dim}:"
                " they must be the same"
            )

    def prepare(self, counts: CountsFile, also_needed: dict[Path, int] | None = None) -> Training:
        call = self._call
        training = Training.prepare(
            counts, self._folder, self._work, self.settings, self._donor, call.overwrite, call.runtime
        )
        training.announce(call.runtime, also_needed or {})
        return training

    def run(self, counts: CountsFile, also_needed: dict[Path, int] | None = None) -> bool:
        """Returns whether there was anything left to do."""
        return_freed_memory()
        training = self.prepare(counts, also_needed)
        training.run(self._every, self._call.runtime)
        return_freed_memory()
        return not training.manifest.finished


@contextlib.contextmanager
def _trainer(call: Call, folder: Path, work: Path) -> Iterator[_Trainer]:
    with open_donor(call.path("init_from"), call.runtime) as donor:
        yield _Trainer(call, folder, work, donor)


class _Exporter:
    def __init__(self, call: Call, output: PathName, inputs: Iterable[Path | None]) -> None:
        self._call, self._output, self._biases = call, output_path(output), call.path("biases")
        self._settings = ExportSettings.pick(call.options)
        self.paths = vectors.export_paths(self._output, self._settings)
        self.paths += [self._biases] if self._biases else []
        call.check_outputs(self.paths, inputs)

    def disk_needs(self, words: int, dim: int) -> dict[Path, int]:
        return (
            {self._output: vectors.export_bytes(words, dim, self._output, self._settings)}
            if self._output
            else {}
        )

    def run(self, folder: Path) -> None:
        report = self._call.runtime.report
        with open_model(folder) as model:
            if not model.manifest.finished:
                done, epochs = len(model.history), model.manifest.epochs
                report.warn(
                    f"{folder} is unfinished: exporting its checkpoint after {done} of {epochs} epochs"
                )
            rows = vectors.export(model, self._output, self._settings, self._call.runtime, self._biases)
        report.say(f"wrote {rows:,} vectors to {self._output or 'standard output'}")
