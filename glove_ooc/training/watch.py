"""How a run is watched. None of this changes what is trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from glove_ooc.errors import InputError, ResourceError
from glove_ooc.model.manifest import EpochScore
from glove_ooc.model.reader import Model
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.runtime.streams import printable
from glove_ooc.scoring.evaluation import Evaluation
from glove_ooc.scoring.sets import read_set
from glove_ooc.settings import ExportSettings, ScoreSettings, TrainOptions
from glove_ooc.vectors.model_source import ModelSource


@dataclass(frozen=True)
class Watch:
    """What a caller wants of a run, beside the model."""

    checkpoint_every: float | None = None  # in seconds; None leaves it to the trainer
    test_sets: Sequence[Path] = ()  # scored after each epoch
    on_epoch: Callable[[dict[str, Any]], object] | None = None  # called after that
    state_io: str | None = None  # "mapped", or else direct I/O where there is any

    @staticmethod
    def of(options: TrainOptions, runtime: Runtime) -> "Watch":
        """Take the options. A test set that cannot be read is refused here, before any work."""
        for path in options.test_sets:
            read_set(path, runtime)
        every = None if options.checkpoint_every is None else float(options.checkpoint_every)
        return Watch(every, options.test_sets, options.on_epoch, options.state_io)

    def score(self, model: Model, runtime: Runtime) -> tuple[EpochScore, ...]:
        """Score a checkpoint. The sets are read again each time, since training needs their room."""
        silent, scores = replace(runtime, report=Reporter(quiet=True)), []
        for path in self.test_sets:
            try:
                evaluation = Evaluation([read_set(path, silent)], ScoreSettings(resamples=0))
                (found,) = evaluation.scores(ModelSource(model, ExportSettings()), silent, model.path)
            except (InputError, ResourceError) as error:  # no reason to end a run of days
                runtime.report.warn(f"{path} is not scored beside the model's state: {error.message}")
                continue
            scores.append(
                EpochScore(printable(found.set), found.kind, found.score, found.covered, found.total)
            )
            runtime.report.say(f"epoch {len(model.history)}: {scores[-1]} on {path}")
        return tuple(scores)
