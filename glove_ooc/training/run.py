"""A training run as a whole: what the model folder holds, what is still to do, and doing it."""

import dataclasses
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import ConflictError, DamagedFileError, InputError
from glove_ooc.jobs.recipes import resuming, reusable
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.model import partitions
from glove_ooc.model.manifest import INITIAL_VECTORS, MANIFEST_NAME, Manifest, Origin, Position
from glove_ooc.model.partitioning import Plan
from glove_ooc.model.ramps import extended
from glove_ooc.model.reader import VOCABULARY, VOCABULARY_NAME, stored_vocabulary
from glove_ooc.model.shape import Shape
from glove_ooc.model.unpaired import UNPAIRED, as_bits, unpaired_in
from glove_ooc.native import Array
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Choices, PresetSettings, TrainSettings
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage import files, migrations
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import damaged
from glove_ooc.storage.files import remove_matching
from glove_ooc.training import filling
from glove_ooc.training.epochs import run_epochs
from glove_ooc.training.layout import lay_out
from glove_ooc.training.plan import fits, make_plan
from glove_ooc.training.store import remove_unnamed
from glove_ooc.training.tiling import Dealing
from glove_ooc.training.warm_start import InitialVectors, gather, gathered_ids, warm_start
from glove_ooc.training.watch import Watch
from glove_ooc.vocabulary.lookup import LOOKUP_NAMES

_SCRATCH_NAMES = (r"(layout|start)\.h5", RunFolder.names("pairs"), *LOOKUP_NAMES)
_PARTIALS = re.compile(rf"\.(manifest\.json|vocabulary\.h5)\.\w+{re.escape(files.PARTIAL)}")


@dataclass(frozen=True)
class Run:
    """A run that is ready to start. Preparing it writes nothing, so every refusal comes before any work."""

    counts: CountsFile
    folder: Path
    work: Path
    manifest: Manifest  # the checkpoint to carry on from, or what a new model starts as
    plan: Plan  # differs from the manifest's if that no longer fits
    resuming: bool
    initial: InitialVectors | None

    @functools.cached_property
    def scratch(self) -> Scratch:
        recipe = {"counts": self.counts.identity(), "--strata": list(Dealing.of(self.plan))}
        return Scratch(self.work / "layout", _SCRATCH_NAMES, recipe, cheap=True)

    @staticmethod
    def prepare(
        counts: CountsFile,
        folder: Path,
        work: Path,
        choices: Choices,
        initial: InitialVectors | None,
        overwrite: bool,
        runtime: Runtime,
        origin: Origin | None = None,
    ) -> "Run":
        settings = choices.settings(TrainSettings)
        recipe = _recipe(choices) | {
            "counts": counts.identity(),
            INITIAL_VECTORS: initial and initial.identity(),
        }
        stored = _stored_manifest(folder, overwrite)
        if stored and stored.files:  # without a checkpoint there is nothing to lose
            # A warm start has taken all that it needs, so --init-from may be left out when it resumes.
            if (
                migrations.started_from(stored.recipe[INITIAL_VECTORS], str(recipe[INITIAL_VECTORS]))
                if initial
                else not overwrite
            ):
                recipe[INITIAL_VECTORS] = stored.recipe[INITIAL_VECTORS]
            lowered = {"--epochs": settings.epochs} if settings.epochs < stored.epochs else {}
            stored_recipe = stored.recipe | dict.fromkeys(lowered, stored.epochs)
            work_done = f"{folder} ({stored.epochs_done:.3g} epochs trained)"
            if reusable(work_done, stored_recipe, recipe | lowered, overwrite, runtime.report):
                manifest = dataclasses.replace(stored, ramps=extended(stored.ramps, settings.epochs))
                plan = manifest.plan
                if not manifest.finished and not fits(plan, runtime.room):
                    plan = make_plan(counts.words, counts.stored, plan.shape, runtime.room)
                return Run(counts, folder, work, manifest, plan, True, initial)
        plan = make_plan(counts.words, counts.stored, Shape.of(settings), runtime.room)
        ramps = extended((), settings.epochs)
        manifest = Manifest(
            recipe, counts.header.recipe, "", counts.pairs, plan, plan.schedule, ramps, origin=origin
        )
        return Run(counts, folder, work, manifest, plan, False, initial)

    def run(self, watch: Watch, runtime: Runtime) -> None:
        """Train to the last epoch. The caller holds the lock, and has made the scratch folder."""
        remove_matching(self.folder, _PARTIALS)
        if self.manifest.finished:
            self._resume()
            self.scratch.clear()
            return
        manifest = self._carry_on(runtime) if self.resuming else self._begin(self.scratch.folder, runtime)
        return_freed_memory()
        layout = lay_out(self.counts, self.plan, self.scratch.folder, runtime)
        return_freed_memory()
        run_epochs(self.folder, manifest, self.counts, layout, watch, runtime.less(layout.nbytes))

    def _begin(self, scratch: Path, runtime: Runtime) -> Manifest:
        unpaired = unpaired_in(self.counts, runtime)
        if not self.initial:
            return self._create(unpaired)
        gather(self.initial, self.counts, self.manifest, scratch / "start.h5", runtime)
        for ids in gathered_ids(scratch / "start.h5"):
            unpaired[ids] = False  # they keep the vectors that they bring
        manifest = self._create(unpaired)
        del unpaired
        manifest = warm_start(self.folder, manifest, scratch / "start.h5", runtime)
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

    def _create(self, unpaired: Array) -> Manifest:
        """Start the folder anew. The manifest comes first, so no partition file ever stands without one."""
        self.manifest.write(self.folder)
        remove_unnamed(self.folder, self.manifest)
        dtypes = {**self.counts.vocabulary.dtypes, UNPAIRED: "u1"}
        with write_arrays(self.folder / VOCABULARY_NAME, VOCABULARY, dtypes) as writer:
            self.counts.vocabulary.store(writer)
            writer.append(**{UNPAIRED: as_bits(unpaired)})
        digest = ArrayFile(self.folder / VOCABULARY_NAME, VOCABULARY).content_digest()
        return dataclasses.replace(self.manifest, vocabulary=digest)


def resumed_choices(choices: Choices, folder: Path) -> Choices:
    """Return the choices under which the model in `folder` carries on, whatever the defaults are now."""
    if not (folder / MANIFEST_NAME).exists() or not (stored := Manifest.read(folder)).files:
        return choices
    return resuming(choices, stored.recipe | {"--epochs": stored.ramps[0].stop}, _recipe)


def _recipe(choices: Choices) -> dict[str, Any]:
    """Return the settings that identify a model. Its epochs are not among them, since it can train on."""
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
