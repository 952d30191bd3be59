"""The options that say what a command may use. They are stored nowhere, and may differ when it resumes."""

import math
import numbers
from typing import Any, cast

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import PathName, Settings, option, whole_number
from glove_ooc.units import parse_duration, parse_size

_MOST_THREADS = 1024


def _bytes(value: object, flag: str) -> int:
    return parse_size(value, flag) if isinstance(value, str) else whole_number("memory", value, 0)


def seconds(value: object, flag: str) -> float:
    """Parse an option that takes a duration as text, or from Python as a number of seconds."""
    if isinstance(value, str):
        return parse_duration(value, flag)
    if not (isinstance(value, numbers.Real) and float(value) >= 0):
        raise UsageError(f"{flag} must be a duration such as '30s', or seconds, not {value!r}")
    return float(value)


def seed_option() -> Any:
    """Counting and training share this option, and each stores it."""
    return option(1, "Seeds subsampling, starting values and the order of training.", least=0)


class ResourceOptions(Settings, stage="Running"):
    memory: str | int | None = option(
        None,
        "Peak memory of the whole command, such as 512M or 6G.",
        metavar="SIZE",
        shown="3/4 of the limit",
        parse=_bytes,
    )
    threads: int | None = option(None, "Threads to compute on.", most=_MOST_THREADS, shown="all allowed")
    quiet: bool | None = option(None, "Print no progress or messages, only errors.")

    @property
    def budget(self) -> int | None:
        """`memory` in bytes."""
        return cast(int | None, self.memory)


class RunOptions(ResourceOptions):
    work_dir: PathName | None = option(None, "Where scratch files go.", metavar="FOLDER", shown="OUTPUT.work")
    max_time: str | float | None = option(
        None,
        "Store the work and exit with status 75 by then, such as 30m or 23h.",
        metavar="DURATION",
        parse=seconds,
    )
    dry_run: bool = option(False, "Say the plan and stop.")
    overwrite: bool = option(False, "Redo the stages whose inputs or settings differ from the stored ones.")

    @property
    def seconds(self) -> float:
        """`max_time` in seconds."""
        return math.inf if self.max_time is None else float(self.max_time)
