"""`train`, and `fit`, which counts, trains and exports."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glove_ooc.api.call import Call, output_path, stored_path
from glove_ooc.api.donors import open_donor
from glove_ooc.api.export import Exporter
from glove_ooc.api.public import takes
from glove_ooc.api.watching import origin_of, watch_of
from glove_ooc.corpus import CorpusSource
from glove_ooc.counts.file import CountsFile
from glove_ooc.counts.forecast import Forecast
from glove_ooc.counts.run import Counting
from glove_ooc.errors import InputError, UsageError
from glove_ooc.model.manifest import Origin
from glove_ooc.model.reader import model_files, model_ranges, open_model
from glove_ooc.model.shape import Shape
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.settings import (
    FitOptions,
    PathName,
    TrainOptions,
    TrainSettings,
)
from glove_ooc.storage import files
from glove_ooc.storage.locks import locked
from glove_ooc.training.duration import training_seconds
from glove_ooc.training.plan import make_plan
from glove_ooc.training.run import Training, resumed_choices
from glove_ooc.training.warm_start import Donor
from glove_ooc.units import show_duration, show_size


@takes(TrainOptions)
def train(counts: PathName, output: PathName, **options: Any) -> Path:
    """Train a model folder from a counts file, and return its path.

    The same call carries on from the last checkpoint. With more `epochs`, a finished model trains on.
    """
    call, folder = Call(options, TrainOptions), stored_path(output)
    files.check_writable(folder, folder=True)
    work = call.work_folder(folder)
    with call.reading():
        source = CountsFile(Path(counts))
    call.follow(source.header.recipe)
    with call.reading(), _trainer(call, folder, work, origin_of(call, "train", counts, output)) as trainer:
        call.announce_preset(trainer.chosen)
        if call.dry_run:
            trainer.prepare(source)
            return folder
        with call.running(folders=[folder, work]):
            if not trainer.run(source):
                with open_model(folder) as model:  # no work was left, so nothing has checked the files
                    for span in model_ranges(model):
                        model.state(*span)
    return folder


@takes(FitOptions)
def fit(corpus: CorpusSource, output: PathName, **options: Any) -> Path:
    """Count, train and export. Returns the work folder, which keeps `counts.h5` and `model`.

    `corpus` is a path, a list of paths, or any iterable of lines or of token lists. The same call
    carries on after an interruption at any stage.
    """
    call = Call(options, FitOptions)
    work, report = call.work_folder(output_path(output)), call.runtime.report
    counts_path, folder = work / "counts.h5", work / "model"
    inputs = [
        *map(call.path, ("vocab", "phrase_list", "init_from")),
        *map(Path, call.options.get("eval", ())),
        counts_path,
        *model_files(folder),
    ]
    exporter = Exporter(call, output, inputs)
    with call.reading(), _trainer(call, folder, work, origin_of(call, "fit", corpus, output)) as trainer:
        counting = Counting(call.request(work, [counts_path, *exporter.paths]), corpus, counts_path)
        call.announce_preset(counting.chosen + trainer.chosen + exporter.chosen)
        call.runtime = call.runtime.less(counting.library_bytes)  # a library cannot be unloaded
        dim = trainer.settings.dim
        exporter.needs(1, dim)  # what the dimension alone rules out is refused before counting
        if call.dry_run:
            if counts := counting.announce(dry_run=True):
                trainer.prepare(counts, exporter.needs(counts.words, dim))
            elif counting.expected:
                trainer.foresee(counting.expected)
            else:
                state = show_size(Shape.of(trainer.settings).word_bytes * 1_000_000)
                report.say(f"plan: state {state} a million kept words; partitions follow from the counts")
            return work
        with call.running(exporter.paths, [work, folder]), locked(counts_path):
            counts = counting.run()
            del counting  # its list of files and words would take room from training
            trainer.run(counts, exporter.needs(counts.words, dim))
            exporter.run(folder, counts)
    report.say(f"the counts and the model are kept in {work}")
    return work


class _Trainer:
    """The training that a call asks for, before its counts exist."""

    def __init__(self, call: Call, folder: Path, work: Path, donor: Donor | None, origin: Origin) -> None:
        self._call, self._folder, self._work, self._donor = call, folder, work, donor
        self._choices = resumed_choices(call.choices, folder)
        self.chosen = self._choices.chosen(TrainSettings)
        self.settings = self._choices.settings(TrainSettings)
        self._watch, self._origin = watch_of(call), origin
        if donor and donor.path.resolve() == folder.resolve():
            raise UsageError(f"--init-from {donor.path} is the model being written: choose another output")
        if donor and donor.dim != self.settings.dim:
            raise InputError(
                f"--init-from {donor.path} has {donor.dim} dimensions and --dim is {self.settings.dim}:"
                " they must be the same"
            )

    def foresee(self, expected: Forecast) -> None:
        """Say what training would take for counts that do not exist yet."""
        runtime, settings = self._call.runtime, self.settings
        plan = make_plan(expected.words, expected.stored, Shape.of(settings), runtime.room)
        seconds = training_seconds(
            plan, expected.stored, expected.pairs, settings, settings.epochs, runtime.threads
        )
        place = "streaming" if plan.streams else "in memory"
        runtime.report.say(
            f"plan: state about {show_size(plan.state_bytes)}, {place};"
            f" counting and training take about {show_duration(expected.seconds(runtime.threads) + seconds)}"
        )

    def prepare(self, counts: CountsFile, also_needed: dict[Path, int] | None = None) -> Training:
        call = self._call
        training = Training.prepare(
            counts,
            self._folder,
            self._work,
            self._choices,
            self._donor,
            call.overwrite,
            call.runtime,
            self._origin,
        )
        training.announce(call.runtime, also_needed or {})
        return training

    def run(self, counts: CountsFile, also_needed: dict[Path, int] | None = None) -> bool:
        """Returns whether there was anything left to do."""
        return_freed_memory()
        training = self.prepare(counts, also_needed)
        training.run(self._watch, self._call.runtime)
        return_freed_memory()
        return not training.manifest.finished


@contextlib.contextmanager
def _trainer(call: Call, folder: Path, work: Path, origin: Origin) -> Iterator[_Trainer]:
    with open_donor(call.path("init_from"), call.runtime, call.options.get("errors", "strict")) as donor:
        yield _Trainer(call, folder, work, donor, origin)
