"""Keeping an eye on a training run: scores after each epoch, a checkpoint on request, and its origin."""

import functools
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeGuard

from glove_ooc.api.call import Call
from glove_ooc.errors import InputError, ResourceError
from glove_ooc.model.manifest import EpochScore, Origin
from glove_ooc.model.reader import Model
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.runtime.streams import printable
from glove_ooc.scoring.evaluation import Evaluation
from glove_ooc.scoring.sets import read_set
from glove_ooc.settings import ExportSettings, FitOptions, PathName, RunOptions, ScoreSettings, flag
from glove_ooc.training.checkpoints import request_checkpoint
from glove_ooc.training.watch import Watch
from glove_ooc.vectors.transforms import ModelSource

_MOST_INPUTS = 100  # whose names a model records


def checkpoint(path: PathName) -> None:
    """Ask the run in a model folder, or in the work folder of `fit`, for a checkpoint, and wait for it."""
    inner = Path(path, "model")
    request_checkpoint(inner if inner.is_dir() else Path(path))


def watch_of(call: Call) -> Watch:
    """What a call wants of its run. A test set that cannot be read is refused here, before any work."""
    sets = [Path(name) for name in call.options.get("eval", ())]
    for path in sets:
        read_set(path, call.runtime)
    score = functools.partial(_score, sets) if sets else None
    return Watch(
        call.options.get("checkpoint_every"),
        score,
        call.options.get("on_epoch"),
        call.options.get("state_io"),
    )


def _score(sets: Sequence[Path], model: Model, runtime: Runtime) -> tuple[EpochScore, ...]:
    """The sets are read again each time, since between two epochs their room is the trainer's."""
    silent, scores = replace(runtime, report=Reporter(quiet=True)), []
    for path in sets:
        try:
            evaluation = Evaluation([read_set(path, silent)], ScoreSettings(resamples=0))
            (found,) = evaluation.scores(ModelSource(model, ExportSettings(), silent), silent)
        except (InputError, ResourceError) as error:  # no reason to end a run of days
            runtime.report.warn(f"{path} is not scored beside the model's state: {error.message}")
            continue
        scores.append(EpochScore(printable(found.set), found.kind, found.score, found.covered, found.total))
        runtime.report.say(f"epoch {len(model.history)}: {scores[-1]} on {path}")
    return tuple(scores)


def origin_of(call: Call, command: str, source: object, output: PathName) -> Origin:
    """The record of a call, as the command that would repeat it. `source` is its counts file or corpus."""
    sources = source if isinstance(source, list | tuple) else [source]
    names = [os.fspath(each) for each in sources[:_MOST_INPUTS] if _is_path(each)] or ["-"]
    words = ["glove-ooc", command, *names, "-o", os.fspath(output)]
    for name, value in call.options.items():
        if name not in RunOptions.options or name == "memory":  # the budget shapes the plan
            words += _as_typed(name, value)
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return Origin(version("glove-ooc"), date, printable(shlex.join(words)), tuple(map(printable, names)))


def _is_path(source: object) -> TypeGuard[PathName]:
    """From Python, a string may also be a line of text, which a model has no business to record."""
    return isinstance(source, str | os.PathLike) and os.path.exists(source)  # noqa: PTH110 - never raises


def _as_typed(name: str, value: Any) -> list[str]:
    option = FitOptions.options[name]
    if isinstance(value, bool):
        return [flag(name)] if value else [flag(f"no_{name}")] * option.negatable
    if name == "memory":
        return [flag(name), f"{value / 2**20:.0f}M"]
    values = [] if option.python_only else value if option.repeated else [value]
    return [word for each in values for word in (flag(name), f"{each}{'s' * (name == 'checkpoint_every')}")]
