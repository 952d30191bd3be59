"""Messages and progress: a bar on a terminal, occasional lines in a log, and a status for `info`."""

import contextlib
import itertools
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from glove_ooc.errors import GloveWarning, as_keywords
from glove_ooc.native.clock import WORK_CLOCK
from glove_ooc.runtime.status import Status, posted
from glove_ooc.runtime.streams import printable, tell

_FIRST_LINE_SECONDS = 5
_LONGEST_SILENCE = 300
_STATUS_SECONDS = 1.0


def _tqdm() -> Any:
    """Import tqdm at its first use: it would take a twentieth of a single question's time."""
    from tqdm import tqdm

    return tqdm


def _on_terminal() -> bool:
    return bool(sys.stderr) and not sys.stderr.closed and sys.stderr.isatty()


def _levels_to_caller() -> int:
    """Count the frames from a warning up to the code that called glove-ooc, which the warning names."""
    frames = traceback.walk_stack(sys._getframe(1))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    return 1 + len(list(itertools.takewhile({"glove_ooc", "contextlib"}.__contains__, packages)))


def clauses(*parts: object) -> str:
    """Join the parts of a report. A part may be `count and "text"`, which is left out if the count is 0."""
    return "; ".join(part for part in parts if part and isinstance(part, str))


class Reporter:
    """What a command tells its user while it works."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self._folders: Sequence[Path] = ()  # that have a status

    def say(self, message: str) -> None:
        if self.quiet:
            return
        if _on_terminal():
            with _tqdm().external_write_mode(sys.stderr):
                tell(printable(message))
        else:
            tell(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {printable(message)}")

    def warn(self, message: str) -> None:
        """Put a warning in the log or, if there is none, issue it as a `GloveWarning`."""
        if self.quiet:
            warnings.warn(printable(as_keywords(message)), GloveWarning, stacklevel=_levels_to_caller())
        else:
            self.say(f"warning: {message}")

    @contextlib.contextmanager
    def posting(self, folders: Sequence[Path]) -> Iterator[None]:
        """Also keep the progress in a file in each of these folders."""
        with posted(folders):
            try:
                self._folders = folders
                yield
            finally:
                self._folders = ()

    @contextlib.contextmanager
    def progress(
        self, label: str, total: int | None, unit: str, done: int = 0
    ) -> Iterator[Callable[[int], object]]:
        """Yield a function that takes the amount just finished. `total` is None if unknown."""
        drawn = not self.quiet and _on_terminal()
        step = _Step(label, total, unit, done, None if drawn else self.say, self._folders)
        if not drawn:
            yield step.advance
            return
        with _tqdm()(
            desc=label, total=total, initial=done, unit=f" {unit}", unit_scale=True, leave=False, delay=0.3
        ) as bar:
            paused = time.monotonic() - WORK_CLOCK.seconds()

            def advance(amount: int) -> None:
                nonlocal paused
                earlier, paused = paused, time.monotonic() - WORK_CLOCK.seconds()
                bar.start_t += paused - earlier
                bar.last_print_t += paused - earlier
                bar.update(amount)
                step.advance(amount)

            yield advance


class _Step:
    """The progress of one step. Its lines come ever more rarely, so that a log of days stays short."""

    def __init__(
        self,
        label: str,
        total: int | None,
        unit: str,
        done: int,
        say: Callable[[str], None] | None,
        folders: Sequence[Path],
    ) -> None:
        self._label, self._total, self._unit, self._say, self._folders = label, total, unit, say, folders
        self._started, self._before, self._done = WORK_CLOCK.seconds(), done, done
        self._line_due, self._status_due = float(_FIRST_LINE_SECONDS), _STATUS_SECONDS

    def advance(self, amount: int) -> None:
        self._done += amount
        elapsed = WORK_CLOCK.seconds() - self._started
        if elapsed <= min(self._line_due, self._status_due) or self._done == self._before:
            return
        rate = (self._done - self._before) / elapsed
        fraction = self._done / self._total if self._total else None
        left = max(0, self._total - self._done) / rate if self._total else None
        if elapsed > self._status_due:
            self._status_due = elapsed + _STATUS_SECONDS
            Status(self._label, fraction, left).post(self._folders)
        if elapsed > self._line_due:
            self._line_due = elapsed + min(elapsed, _LONGEST_SILENCE)
            unit, tqdm = self._unit, _tqdm()
            line = (
                f"{self._label}: {tqdm.format_sizeof(self._done)} {unit}, {tqdm.format_sizeof(rate)} {unit}/s"
            )
            if self._say:
                self._say(
                    line if left is None else f"{line}, {fraction:.0%}, {tqdm.format_interval(left)} left"
                )
