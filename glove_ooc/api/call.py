"""What all public functions share: checked options, a runtime, and the claim on their outputs."""

import contextlib
import math
import os
import threading
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from glove_ooc.errors import GloveError, ResourceError, UsageError
from glove_ooc.jobs.request import Request
from glove_ooc.native.jit import on_compile
from glove_ooc.runtime.allowance import Allowance, fitting_stacks
from glove_ooc.runtime.budget import RESERVE, SMALLEST_ROOM
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.runtime.stop import Stop
from glove_ooc.settings import Choices, PathName
from glove_ooc.settings.declaration import Settings
from glove_ooc.storage import files
from glove_ooc.storage.devices import descriptor_named, is_device, names_file
from glove_ooc.storage.locks import locked, own_folder

_COMPILING = "compiling kernels for this machine: later runs will find them in the cache"


def output_path(name: PathName) -> Path | None:
    """None is standard output."""
    if isinstance(name, str) and name.endswith("/") and not Path(name).is_dir():
        raise UsageError(f"there is no folder {name}: give -o a file name")
    return None if name == "-" or descriptor_named(Path(name)) == 1 else Path(name)


def stored_path(name: PathName) -> Path:
    if name == "-" or is_device(Path(name)):
        raise UsageError("this output cannot go to standard output, a pipe or a device: give -o a name")
    return Path(name)


def checked_options(options: Mapping[str, Any], group: type[Settings]) -> dict[str, Any]:
    """The options that are given, in their plain forms."""
    known = group.options
    for name in sorted(options.keys() - known.keys()):
        raise UsageError(f"there is no option {name!r} here: choose from {', '.join(known)}")
    return {name: known[name].checked(value) for name, value in options.items() if value is not None}


@contextlib.contextmanager
def _letting_go() -> Iterator[None]:
    """Keep an error from holding the failed work's arrays, open files and threads in its traceback."""
    try:
        yield
    except (GloveError, OSError) as error:
        link: BaseException | None = error
        while link:
            traceback.clear_frames(link.__traceback__)
            link = link.__context__
        raise


class Call:
    """One call of a public function. Making it checks the options, and writes nothing."""

    def __init__(self, options: Mapping[str, Any], group: type[Settings]) -> None:
        self.options = checked_options(options, group)
        self.choices = Choices(self.options)
        self.overwrite, self.dry_run = bool(options.get("overwrite")), bool(options.get("dry_run"))
        report = Reporter(self.options.get("quiet", not self.dry_run))
        self._allowance = Allowance.settle(self.options.get("memory"), self.options.get("threads"), report)
        stop = Stop(time.monotonic() + self.options.get("max_time", math.inf))
        self.runtime = Runtime(self._allowance.budget - RESERVE, self._allowance.threads, report, stop)
        self.runtime.require(SMALLEST_ROOM, "glove-ooc")
        self._allowance.tune_allocator()
        self._compiling = False

    def _note_compiling(self) -> None:
        if not self._compiling:
            self._compiling = True
            self.runtime.report.say(_COMPILING)
            self._allowance.tune_allocator(compiling=True)

    def follow(self, source: Mapping[str, Any]) -> None:
        """Take the preset in the recipe of the call's input, unless one is given."""
        self.choices = self.choices.following(source)

    def announce_preset(self, chosen: Sequence[str]) -> None:
        if chosen:
            self.runtime.report.say(f"preset {self.choices.preset}: {' '.join(chosen)}")

    def path(self, name: str) -> Path | None:
        return Path(self.options[name]) if name in self.options else None

    def work_folder(self, output: Path | None) -> Path:
        output = output if names_file(output) else None
        beside = output.resolve() if output and output.name in ("", "..") else output or Path("glove-ooc")
        work = self.path("work_dir") or beside.parent / f"{beside.name}.work"
        if not work.exists() and work.parent.is_dir() and not os.access(work.parent, os.W_OK):
            raise ResourceError(f"cannot create {work} in a read-only folder: change -o or --work-dir")
        if output and work.resolve() == output.resolve():
            raise UsageError(f"--work-dir cannot be the output {output} itself")
        return work

    def request(self, work: Path, outputs: Sequence[Path]) -> Request:
        return Request(self.choices, self.runtime, self.overwrite, work, outputs)

    def check_outputs(
        self, outputs: Iterable[Path], inputs: Iterable[Path | None] = (), *, devices: bool = False
    ) -> None:
        """Refuse outputs that could not be written. With `devices`, they may be pipes and devices."""
        sources = {path.resolve() for path in inputs if path}
        for path in outputs:
            if not is_device(path):
                files.check_writable(path)
            elif not devices:
                raise UsageError(f"cannot replace {path}: it is not a regular file")
            if path.resolve() in sources:
                raise UsageError(f"{path} is an input or another output of this command: choose another name")
            sources.add(path.resolve())

    @contextlib.contextmanager
    def running(self, outputs: Iterable[Path] = (), folders: Sequence[Path] = ()) -> Iterator[None]:
        """Heed signals, be the only writer of the outputs, and have the folders, which are created."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.runtime.stop.on_signals())
            stack.enter_context(self.reading())
            held = {path: stack.enter_context(locked(path)) for path in outputs if not is_device(path)}
            held |= {path: stack.enter_context(own_folder(path)) for path in folders}
            stack.enter_context(self.runtime.report.posting(folders))
            if unlocked := [path for path in held if not held[path]]:
                self.runtime.report.warn(
                    f"the file system of {unlocked[0]} has no locks: see that no other glove-ooc writes there"
                )
            yield

    @contextlib.contextmanager
    def reading(self) -> Iterator[Runtime]:
        """Say when kernels are compiled, and let no failure of the machine pass as anything but our error."""
        try:
            with on_compile(self._note_compiling), fitting_stacks(), _letting_go():
                yield self.runtime
        except OSError as error:
            raise ResourceError(f"{error.filename or 'a file'}: {error.strerror or error}") from error
        except MemoryError as error:
            raise ResourceError("the machine refused memory within the budget: lower --memory") from error
        except RuntimeError as error:
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            if frame.f_code is not threading.Thread.start.__code__:
                raise
            raise ResourceError("the machine refused another thread: lower --threads") from error
