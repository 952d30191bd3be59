"""A training run as a whole: what the model folder holds, what is still to do, and doing it."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import ConflictError, DamagedFileError, InputError
from glove_ooc.jobs.recipes import resuming, reusable
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.model import partitions
from glove_ooc.model.manifest import DONOR, MANIFEST_NAME, Manifest, Origin, Position
from glove_ooc.model.partitioning import LAYOUT_BYTES_PER_PAIR, Plan
from glove_ooc.model.ramps import extended
from glove_ooc.model.reader import VOCABULARY, VOCABULARY_NAME, stored_vocabulary
from glove_ooc.model.shape import Shape
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Choices, PresetSettings, TrainSettings
from glove_ooc.sort.runs import RunFolder, disk_to_sort
from glove_ooc.storage import files
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import damaged
from glove_ooc.storage.files import remove_matching
from glove_ooc.training import filling
from glove_ooc.training.duration import training_seconds
from glove_ooc.training.epochs import run_epochs
from glove_ooc.training.layout import lay_out
from glove_ooc.training.plan import fits, make_plan
from glove_ooc.training.store import remove_unnamed
from glove_ooc.training.tiling import Dealing
from glove_ooc.training.warm_start import Donor, gather, warm_start
from glove_ooc.training.watch import Watch
from glove_ooc.units import show_duration, show_size
from glove_ooc.vocabulary.lookup import LOOKUP_NAMES

_SCRATCH_NAMES = (r"(layout|start)\.h5", RunFolder.names("pairs"), *LOOKUP_NAMES)
_PARTIALS = re.compile(rf"\.(manifest\.json|vocabulary\.h5)\.\w+{re.escape(files.PARTIAL)}")


@dataclass(frozen=True)
class Training:
    """A run that is ready to start. Preparing it writes nothing, so every refusal comes before any work."""

    counts: CountsFile
    folder: Path
    scratch: Scratch
    manifest: Manifest  # the checkpoint to carry on from, or what a new model starts as
    plan: Plan  # differs from the manifest's if that no longer fits
    resuming: bool
    donor: Donor | None

    @staticmethod
    def prepare(
        counts: CountsFile,
        folder: Path,
        work: Path,
        choices: Choices,
        donor: Donor | None,
        overwrite: bool,
        runtime: Runtime,
        origin: Origin | None = None,
    ) -> "Training":
        settings, scratch = choices.settings(TrainSettings), Scratch(work / "layout", _SCRATCH_NAMES)
        recipe = _recipe(choices) | {"counts": counts.identity(), DONOR: donor and donor.identity()}
        stored = _stored_manifest(folder, overwrite)
        if stored and stored.files:  # without a checkpoint there is nothing to lose
            if not donor and not overwrite:  # a warm start has taken all it needs from its donor
                recipe[DONOR] = stored.recipe[DONOR]
            if donor and str(recipe[DONOR]).partition("+")[0] == stored.recipe[DONOR]:
                recipe[DONOR] = stored.recipe[DONOR]  # release 0.1.0 took no digest of the words
            lowered = {"--epochs": settings.epochs} if settings.epochs < stored.epochs else {}
            stored_recipe = stored.recipe | dict.fromkeys(lowered, stored.epochs)
            work_done = f"{folder} ({stored.epochs_done:.3g} epochs trained)"
            if reusable(work_done, stored_recipe, recipe | lowered, overwrite, runtime.report):
                manifest = dataclasses.replace(stored, ramps=extended(stored.ramps, settings.epochs))
                plan = manifest.plan
                if not manifest.finished and not fits(plan, runtime.room):
                    plan = make_plan(counts.words, counts.stored, plan.shape, runtime.room)
                return Training(counts, folder, scratch, manifest, plan, True, donor)
        plan = make_plan(counts.words, counts.stored, Shape.of(settings), runtime.room)
        ramps = extended((), settings.epochs)
        manifest = Manifest(
            recipe, counts.header.recipe, "", counts.pairs, plan, plan.schedule, ramps, origin=origin
        )
        return Training(counts, folder, scratch, manifest, plan, False, donor)

    def announce(self, runtime: Runtime, also_needed: dict[Path, int]) -> None:
        """Say the plan, and refuse it if the disk is too small for it and for `also_needed`."""
        plan, stored = self.plan, self.counts.stored
        if self.manifest.finished:
            runtime.report.say(f"{self.folder} has finished its {self.manifest.epochs} epochs")
            files.require_disk(also_needed)
            return
        if not self.manifest.settings.unseen_weight and (value := self.counts.sole_value()):
            runtime.report.warn(
                f"nearly every count in {self.counts.path} is {value:g}, which leaves nothing to learn:"
                " add --unseen-weight 3 to learn from the pairs that never occur"
            )
        laid_out = (self.scratch.folder / "layout.h5").exists() and plan == self.manifest.plan
        layout = 0 if laid_out else plan.layout_bytes(stored)
        sorting = 0 if laid_out else disk_to_sort(stored, runtime.room)
        state = plan.state_bytes + self.counts.vocabulary.nbytes
        if self.donor and not self.resuming:  # its copy and the first checkpoint are there before the layout
            layout, sorting = layout + plan.state_bytes, max(sorting, plan.state_bytes)
        runtime.report.say(
            f"plan: {plan.words:,} words and {self.counts.pairs:,} pairs at {plan.shape.dim} dimensions;"
            f" state {show_size(plan.state_bytes)}; partitions {plan.partitions:,}, resident {plan.resident}"
        )
        last = self.manifest.ramps[-1]
        swapped = plan.swapped_bytes(last.stop - last.start)
        runtime.report.say(
            f"plan: disk needed {show_size(layout + max(sorting, state))}"
            f" ({show_size(layout + max(sorting, 2 * state))} with checkpoints on the way); I/O per epoch"
            f" {show_size(LAYOUT_BYTES_PER_PAIR * stored + swapped)} read,"
            f" {show_size(swapped)} written"
        )
        left = self.manifest.epochs - self.manifest.epochs_done
        seconds = training_seconds(
            plan, stored, self.counts.pairs, self.manifest.settings, left, runtime.threads
        )
        runtime.report.say(
            f"plan: training takes about {show_duration(seconds)}, give or take a factor of two"
        )
        ours = partitions.partition_files(self.folder)
        named = {file.name for file in self.manifest.files}
        state -= sum(path.stat().st_size for path in ours if path.name not in named)  # those go first
        files.require_disk({self.scratch.folder: layout + sorting})
        files.require_disk({self.scratch.folder: layout, self.folder: state})
        files.require_disk({self.folder: state, **also_needed})
        if not self.resuming and files.free_disk(self.folder) < layout + 2 * state:
            runtime.report.warn("the disk has room for one checkpoint only: a second one would stop the run")

    def run(self, watch: Watch, runtime: Runtime) -> None:
        """Train to the last epoch. The caller must hold the model folder's lock."""
        remove_matching(self.folder, _PARTIALS)
        if self.manifest.finished:
            self._resume()
            self.scratch.clear()
            return
        recipe = {"counts": self.counts.identity(), "--strata": list(Dealing.of(self.plan))}
        with self.scratch.making(recipe, True, runtime.report, cheap=True) as folder:
            manifest = self._carry_on(runtime) if self.resuming else self._begin(folder, runtime)
            return_freed_memory()
            layout = lay_out(self.counts, self.plan, folder, runtime)
            return_freed_memory()
            run_epochs(self.folder, manifest, self.counts, layout, watch, runtime)

    def _begin(self, scratch: Path, runtime: Runtime) -> Manifest:
        if not self.donor:
            return self._create()
        gather(self.donor, self.counts, self.manifest, scratch / "start.h5", runtime)
        manifest = warm_start(self.folder, self._create(), scratch / "start.h5", runtime)
        files.remove(scratch / "start.h5")
        return manifest

    def _carry_on(self, runtime: Runtime) -> Manifest:
        manifest = self._resume()
        runtime.report.say(f"resuming after {manifest.epochs_done:.2f} of {manifest.epochs} epochs")
        if manifest.schedule != manifest.plan.schedule:
            runtime.report.warn(
                f"the model was trained in another order ({manifest.schedule:.40}): its epoch starts again in"
                " this release's, so the bytes will differ from an undisturbed run's"
            )
            manifest = dataclasses.replace(manifest, schedule=manifest.plan.schedule, position=Position())
        if manifest.plan == self.plan:
            return manifest
        again = " and repeating the unfinished epoch" * (manifest.position != Position())
        runtime.report.warn(
            f"the stored plan does not fit this --memory: re-partitioning{again},"
            " so the bytes will differ from an undisturbed run's"
        )
        return filling.repartition(self.folder, manifest, self.plan, runtime)

    def _resume(self) -> Manifest:
        stored_vocabulary(self.folder, self.manifest)
        if (self.manifest.plan.words, self.manifest.pairs) != (self.counts.words, self.counts.pairs):
            raise damaged(self.folder / MANIFEST_NAME, f"its sizes are not those of {self.counts.path}")
        for file in self.manifest.files:
            partitions.require_whole(self.folder / file.name, self.manifest.plan.partition(file.partition))
        remove_unnamed(self.folder, self.manifest)
        if Manifest.read(self.folder) != self.manifest:  # it has more epochs now
            self.manifest.write(self.folder)
        return self.manifest

    def _create(self) -> Manifest:
        """Start the folder anew. The manifest comes first, so no partition file ever stands without one."""
        self.manifest.write(self.folder)
        remove_unnamed(self.folder, self.manifest)
        with write_arrays(self.folder / VOCABULARY_NAME, VOCABULARY, self.counts.vocabulary.dtypes) as writer:
            self.counts.vocabulary.store(writer)
        digest = ArrayFile(self.folder / VOCABULARY_NAME, VOCABULARY).content_digest()
        return dataclasses.replace(self.manifest, vocabulary=digest)


def resumed_choices(choices: Choices, folder: Path) -> Choices:
    """The choices under which the model in `folder` carries on, although defaults have changed since."""
    if not (folder / MANIFEST_NAME).exists() or not (stored := Manifest.read(folder)).files:
        return choices
    return resuming(choices, stored.recipe | {"--epochs": stored.ramps[0].stop}, _recipe)


def _recipe(choices: Choices) -> dict[str, Any]:
    """The settings that identify a model. Its epochs are not among them, since it can train on."""
    recipe = choices.recipe(TrainSettings, PresetSettings)
    return {key: value for key, value in recipe.items() if key != "--epochs"}


def _stored_manifest(folder: Path, overwrite: bool) -> Manifest | None:
    if (folder / MANIFEST_NAME).exists():
        return Manifest.read(folder)
    if (folder / VOCABULARY_NAME).exists():
        try:
            ArrayFile(folder / VOCABULARY_NAME, VOCABULARY)
        except (DamagedFileError, InputError):
            raise ConflictError(
                f"{folder / VOCABULARY_NAME} is not a model's: choose another output"
            ) from None
    if not overwrite and partitions.partition_files(folder):
        raise DamagedFileError(
            f"{folder / MANIFEST_NAME} is missing: add --overwrite to start the model again"
        )
    return None
