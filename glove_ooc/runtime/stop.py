"""Stopping early, on a signal or at a deadline."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from glove_ooc.errors import Stopped

Item = TypeVar("Item")

RESUME_ADVICE = "finished work is kept; run the same command again to continue"
_listening: list["Stop"] = []  # those whose handlers are installed: signals belong to the whole process


def check_signals() -> None:
    """Raise `Stopped` if a signal has asked the running command to stop."""
    for stop in _listening:
        if stop.signal:
            raise stop.error()


@dataclass
class Stop:
    """Whether to stop early: on a signal, or at a deadline."""

    deadline: float = math.inf  # on the monotonic clock
    signal: int = 0
    # The deadline waits for the first stored step, so that repeating a command always gets further.
    progressed: bool = False
    _blocked: bool = False

    def due(self, margin: float = 0.0) -> bool:
        """`margin` is the time that stopping will take."""
        return bool(self.signal) or (self.progressed and time.monotonic() + margin >= self.deadline)

    def error(self) -> Stopped:
        if self.signal:
            return Stopped(f"stopped by signal {self.signal}: {RESUME_ADVICE}", 128 + self.signal)
        return Stopped(f"stopped by --max-time: {RESUME_ADVICE}")

    def check(self) -> None:
        if self.due():
            raise self.error()

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Make Ctrl-C and SIGTERM ask for a stop. A second Ctrl-C does what it did before."""
        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        earlier = {n: signal.getsignal(n) for n in numbers if signal.getsignal(n) is not None}

        def handle(number: int, _: object) -> None:
            self.signal = self.signal or number
            signal.signal(signal.SIGINT, earlier.get(signal.SIGINT, signal.SIG_DFL))
            if self._blocked:
                raise self.error()

        for number in earlier:
            signal.signal(number, handle)
        if earlier:
            _listening.append(self)
        try:
            yield
        finally:
            if earlier:
                _listening.pop()
            for number, handler in earlier.items():
                signal.signal(number, handler)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """For input that may never come, as from a pipe: a signal raises `Stopped` out of the wait."""
        try:
            self._blocked = True
            self.check()
            yield
        finally:
            self._blocked = False

    def awaited(self, items: Iterator[Item]) -> Iterator[Item]:
        """The same items, none of which is None, with `waiting` in effect while each is drawn."""

        def draw() -> Item | None:
            with self.waiting():
                return next(items, None)

        return iter(draw, None)

    @contextlib.contextmanager
    def sheltered(self) -> Iterator[None]:
        """Put off the effect of `waiting` until the end, since no error may come among threads' locks."""
        if threading.current_thread() is not threading.main_thread():  # which alone runs signal handlers
            yield
            return
        blocked, self._blocked = self._blocked, False
        try:
            yield
        finally:
            self._blocked = blocked
        if blocked:
            self.check()
