"""What all public functions share: checked options, a runtime, and the claim on their outputs."""

import contextlib
import math
import numbers
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from glove_ooc.api.options import PathName
from glove_ooc.settings import flag, whole_number
from glove_ooc.system import files, limits
from glove_ooc.system.errors import ResourceError, UsageError
from glove_ooc.system.jit import on_compile
from glove_ooc.system.progress import Reporter
from glove_ooc.system.runtime import RESERVE, SMALLEST_ROOM, Runtime, Stop
from glove_ooc.system.units import MIB, parse_duration, parse_size
from glove_ooc.system.workspace import locked, own_folder

_DEFAULT_SHARE = 0.75  # of the memory limit
_MOST_THREADS = 1024
_COMPILER_BYTES = 128 * MIB
_COMPILING = "compiling kernels for this machine: later runs will find them in the cache"


def output_path(name: PathName) -> Path | None:
    """None is standard output."""
    if isinstance(name, str) and name.endswith("/") and not Path(name).is_dir():
        raise UsageError(f"there is no folder {name}: give -o a file name")
    return None if name == "-" else Path(name)


def stored_path(name: PathName) -> Path:
    if name == "-":
        raise UsageError("this output cannot go to standard output: give -o a name")
    return Path(name)


class Call:
    def __init__(self, options: Mapping[str, Any], known: type) -> None:
        for name in sorted(options.keys() - known.__annotations__.keys()):
            raise UsageError(
                f"there is no option {name!r} here: choose from {', '.join(known.__annotations__)}"
            )
        self.options = {name: value for name, value in options.items() if value is not None}
        self.overwrite, self.dry_run = bool(options.get("overwrite")), bool(options.get("dry_run"))
        memory = self.options.get("memory") if "memory" in self.options else self._default_memory()
        budget = (
            parse_size(memory, "--memory") if isinstance(memory, str) else whole_number("memory", memory, 0)
        )
        threads = whole_number("threads", self.options.get("threads", limits.cpu_limit()), 1, _MOST_THREADS)
        report = Reporter(self.options.get("quiet", not self.dry_run))
        allowed = self.seconds("max_time")
        stop = Stop(math.inf if allowed is None else time.monotonic() + allowed)
        self.runtime = Runtime(budget - RESERVE, threads, report, stop)
        self.runtime.require(SMALLEST_ROOM, "glove-ooc")
        limits.limit_kept_memory(self.runtime.room, threads)
        self._compiling = False

    def _note_compiling(self) -> None:
        if not self._compiling:
            self._compiling = True
            self.runtime.report.say(_COMPILING)
            limits.limit_kept_memory(self.runtime.room - _COMPILER_BYTES, self.runtime.threads)

    @staticmethod
    def _default_memory() -> int:
        limit = limits.memory_limit()
        return min(limit, max(RESERVE + SMALLEST_ROOM, int(_DEFAULT_SHARE * limit)))

    def seconds(self, name: str) -> float | None:
        if isinstance(value := self.options.get(name), str):
            return parse_duration(value, flag(name))
        if value is not None and not (isinstance(value, numbers.Real) and float(value) >= 0):
            raise UsageError(f"{flag(name)} must be a duration such as '30s', or seconds, not {value!r}")
        return None if value is None else float(value)

    def path(self, name: str) -> Path | None:
        return Path(self.options[name]) if name in self.options else None

    def work_folder(self, output: Path | None) -> Path:
        beside = output.resolve() if output and output.name in ("", "..") else output or Path("glove-ooc")
        work = self.path("work_dir") or beside.parent / f"{beside.name}.work"
        if not work.exists() and work.parent.is_dir() and not os.access(work.parent, os.W_OK):
            raise ResourceError(f"cannot create {work} in a read-only folder: change -o or --work-dir")
        if output and work.resolve() == output.resolve():
            raise UsageError(f"--work-dir cannot be the output {output} itself")
        return work

    def check_outputs(self, outputs: Iterable[Path], inputs: Iterable[Path | None] = ()) -> None:
        sources = {path.resolve() for path in inputs if path}
        for path in outputs:
            files.check_writable(path)
            if path.resolve() in sources:
                raise UsageError(f"{path} is an input or another output of this command: choose another name")
            sources.add(path.resolve())

    @contextlib.contextmanager
    def running(self, outputs: Iterable[Path] = (), folders: Iterable[Path] = ()) -> Iterator[None]:
        """Heed signals, be the only writer of the outputs, and have the folders, which are created."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.runtime.stop.on_signals())
            stack.enter_context(self.reading())
            for path in outputs:
                stack.enter_context(locked(path))
            for path in folders:
                stack.enter_context(own_folder(path))
            yield

    @contextlib.contextmanager
    def reading(self) -> Iterator[Runtime]:
        """Say when kernels are compiled, and let no failure of the machine pass as anything but our error."""
        try:
            with on_compile(self._note_compiling):
                yield self.runtime
        except OSError as error:
            raise ResourceError(f"{error.filename or 'a file'}: {error.strerror or error}") from error
        except MemoryError as error:
            raise ResourceError("the machine refused memory within the budget: lower --memory") from error
