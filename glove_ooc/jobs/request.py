"""What a stage is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import Choices


@dataclass(frozen=True)
class Request:
    """The options of a call, with what it may use and where it may write."""

    choices: Choices
    runtime: Runtime
    overwrite: bool
    work: Path  # the work folder, in which each stage has its scratch
    outputs: Sequence[Path]
