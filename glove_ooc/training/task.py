"""The task of `train`: what it says before it starts, and the disk that it asks for."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from glove_ooc.counts.file import CountsFile
from glove_ooc.counts.forecast import Forecast
from glove_ooc.errors import InputError, UsageError
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.model import partitions
from glove_ooc.model.manifest import Origin
from glove_ooc.model.partitioning import LAYOUT_BYTES_PER_PAIR
from glove_ooc.model.reader import model_ranges, open_model
from glove_ooc.model.shape import Shape
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.settings import TrainOptions, TrainSettings
from glove_ooc.sort.runs import disk_to_sort
from glove_ooc.storage import files
from glove_ooc.training.duration import training_seconds
from glove_ooc.training.initial_vectors import open_initial
from glove_ooc.training.layout import stays_in_memory
from glove_ooc.training.plan import make_plan
from glove_ooc.training.run import Run, resumed_choices
from glove_ooc.training.watch import Watch
from glove_ooc.units import show_duration, show_size


class Trainer:
    """The training that a job asks for. It is checked before the counts need exist."""

    def __init__(self, job: Job, folder: Path, origin: Origin) -> None:
        self.job, self.folder, self._origin = job, job.writes_folder(folder), origin
        self._work, self._choices = job.work_folder(), resumed_choices(job.choices, folder)
        self.settings, options = self._choices.settings(TrainSettings), job.settings(TrainOptions)
        job.reads(options.init_from, *options.test_sets)
        job.note_preset(self._choices.chosen(TrainSettings))
        self._initial = initial = job.hold(open_initial(options.init_from, job.runtime, options.errors))
        self.watch = Watch.of(options, job.runtime)
        if initial and initial.path.resolve() == folder.resolve():
            raise UsageError(f"--init-from {initial.path} is the model being written: choose another output")
        if initial and initial.dim != self.settings.dim:
            raise InputError(
                f"--init-from {initial.path} has {initial.dim} dimensions and --dim is {self.settings.dim}:"
                " they must be the same"
            )

    def foresee(self, expected: Forecast | None) -> str:
        """Say what training would take for counts that do not exist yet."""
        runtime, settings, shape = self.job.runtime, self.settings, Shape.of(self.settings)
        if not expected:
            state = show_size(shape.word_bytes * 1_000_000)
            return f"state {state} a million kept words; partitions follow from the counts"
        plan = make_plan(expected.words, expected.stored, shape, runtime.room)
        seconds = training_seconds(plan, expected.stored, expected.pairs, settings, settings.epochs, runtime)
        return (
            f"state about {show_size(plan.state_bytes)}, {'streaming' if plan.streams else 'in memory'};"
            f" counting and training take about {show_duration(expected.seconds(runtime.threads) + seconds)}"
        )

    def prepare(self, counts: CountsFile) -> Run:
        job = self.job
        return Run.prepare(
            counts,
            self.folder,
            self._work,
            self._choices,
            self._initial,
            job.overwrite,
            job.runtime,
            self._origin,
        )


class Training:
    """Train a model on a counts file.

    `later` is the disk that a further stage will need beside the model. Where there is none, a model that
    is finished already has its files checked, since nothing else would read them.
    """

    def __init__(self, trainer: Trainer, counts: CountsFile, later: Mapping[Path, int] | None = None) -> None:
        self._trainer, self._runtime, self._counts, self._later = trainer, trainer.job.runtime, counts, later

    def plan(self) -> Plan:
        return_freed_memory()
        self._run = run = self._trainer.prepare(self._counts)
        report, later = self._runtime.report, self._later or {}
        if run.manifest.finished:
            report.say(f"{run.folder} has finished its {run.manifest.epochs} epochs")
            return Plan(disk=[later])
        if not run.manifest.settings.unseen_weight and (value := run.counts.sole_value()):
            report.warn(
                f"nearly every count in {run.counts.path} is {value:g}, which leaves nothing to learn:"
                " add --preset sessions, which also learns from the pairs that never occur"
            )
        layout, sorting, state = self._disk()
        lines = list(self._lines(layout, sorting, state))
        named = {file.name for file in run.manifest.files}  # the other partition files are removed first
        state -= sum(p.stat().st_size for p in partitions.partition_files(run.folder) if p.name not in named)
        if not run.resuming and state <= files.free_disk(run.folder) - layout < 2 * state:
            report.warn("the disk has room for one checkpoint only: a second one would stop the run")
        scratch = run.scratch.folder
        peaks = [
            {scratch: layout + sorting},
            {scratch: layout, run.folder: state},
            {run.folder: state, **later},
        ]
        return Plan(lines, peaks, run.scratch)

    @property
    def _held(self) -> bool:
        return stays_in_memory(self._counts.stored, self._run.plan, self._runtime)

    def _disk(self) -> tuple[int, int, int]:
        """Return the bytes of the layout, of the sort that makes it, and of a checkpoint."""
        run, plan, stored = self._run, self._run.plan, self._counts.stored
        laid_out = (run.scratch.folder / "layout.h5").exists() and plan == run.manifest.plan
        layout = 0 if laid_out or self._held else plan.layout_bytes(stored)
        sorting = 0 if laid_out or self._held else disk_to_sort(stored, self._runtime.room)
        if run.initial and not run.resuming:  # their copy and the first checkpoint come before the layout
            layout, sorting = layout + plan.state_bytes, max(sorting, plan.state_bytes)
        return layout, sorting, plan.state_bytes + self._counts.vocabulary.nbytes

    def _lines(self, layout: int, sorting: int, state: int) -> Iterator[str]:
        plan, manifest, counts = self._run.plan, self._run.manifest, self._counts
        yield (
            f"{plan.words:,} words and {counts.pairs:,} pairs at {plan.shape.dim} dimensions;"
            f" state {show_size(plan.state_bytes)}; partitions {plan.partitions:,}, resident {plan.resident}"
        )
        swapped = plan.swapped_bytes(manifest.ramps[-1].stop - manifest.ramps[-1].start)
        yield (
            f"disk needed {show_size(layout + max(sorting, state))}"
            f" ({show_size(layout + max(sorting, 2 * state))} with checkpoints on the way); I/O per epoch"
            f" {show_size(LAYOUT_BYTES_PER_PAIR * counts.stored * (not self._held) + swapped)} read,"
            f" {show_size(swapped)} written"
        )
        left = manifest.epochs - manifest.epochs_done
        seconds = training_seconds(plan, counts.stored, counts.pairs, manifest.settings, left, self._runtime)
        yield f"training takes about {show_duration(seconds)}, give or take a factor of two"

    def run(self) -> Path:
        run = self._run
        run.run(self._trainer.watch, self._runtime)
        return_freed_memory()
        if run.manifest.finished and self._later is None:
            with open_model(run.folder) as model:
                for rows in model_ranges(model):
                    model.state(*rows)
        return run.folder

    def summary(self, result: Path) -> str:
        return (
            "" if self._run.manifest.finished else f"trained {result} for {self._run.manifest.epochs} epochs"
        )
