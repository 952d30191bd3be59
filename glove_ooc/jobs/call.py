"""What every public function and object starts from: checked options, and a runtime."""

import contextlib
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from glove_ooc.errors import GloveError, ResourceError, UsageError
from glove_ooc.native import on_compile
from glove_ooc.runtime.allowance import Allowance, fitting_stacks
from glove_ooc.runtime.budget import RESERVE, SMALLEST_ROOM
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.runtime.stop import Stop
from glove_ooc.settings import Choices, RunOptions
from glove_ooc.settings.choices import Group
from glove_ooc.settings.declaration import Settings

_COMPILING = "compiling kernels for this machine: later runs will find them in the cache"


def checked_options(options: Mapping[str, Any], group: type[Settings]) -> dict[str, Any]:
    """Check the options that are given, and return them in their plain forms."""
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
        self.choices = Choices(checked_options(options, group))
        run = self.settings(RunOptions)
        report = Reporter(not run.dry_run if run.quiet is None else run.quiet)
        self._allowance = Allowance.settle(run.budget, run.threads, report)
        stop = Stop(time.monotonic() + run.seconds)
        self.runtime = Runtime(self._allowance.budget - RESERVE, self._allowance.threads, report, stop)
        self.runtime.require(SMALLEST_ROOM, "glove-ooc")
        self._allowance.tune_allocator()
        self._compiling = False

    def _note_compiling(self) -> None:
        if not self._compiling:
            self._compiling = True
            self.runtime.report.say(_COMPILING)
            self._allowance.tune_allocator(compiling=True)

    def settings(self, group: type[Group]) -> Group:
        """Return the values of a group of options: those given, else the preset's, else the defaults."""
        return self.choices.settings(group)

    @contextlib.contextmanager
    def reading(self) -> Iterator[Runtime]:
        """Say when kernels are compiled, and turn the machine's refusals into `ResourceError`."""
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
