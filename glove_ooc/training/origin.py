"""The record in a model of the command that started it."""

import os
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, TypeGuard

from glove_ooc.model.manifest import Origin
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import FitOptions, PathName, RunOptions, flag

_MOST_INPUTS = 100  # whose names a model records


def origin_of(command: str, source: object, output: PathName, options: Mapping[str, Any]) -> Origin:
    """Record a call as the command that would repeat it. `source` is its counts file or corpus."""
    sources = source if isinstance(source, list | tuple) else [source]
    names = [os.fspath(each) for each in sources[:_MOST_INPUTS] if _is_path(each)] or ["-"]
    words = ["glove-ooc", command, *names, "-o", os.fspath(output)]
    for name, value in options.items():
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
