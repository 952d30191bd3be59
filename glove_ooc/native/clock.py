"""A clock that stands still while a kernel is compiled, so that rates and time left leave that out."""

import contextlib
import time
from collections.abc import Iterator


class WorkClock:
    """Any thread may read it, and one at a time may pause it."""

    def __init__(self) -> None:
        self._state: tuple[float, float | None] = 0.0, None  # the length of all pauses, and the start of one

    def seconds(self) -> float:
        paused, since = self._state
        return (time.monotonic() if since is None else since) - paused

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._state = earlier, since = self._state[0], time.monotonic()
        try:
            yield
        finally:
            self._state = earlier + time.monotonic() - since, None


WORK_CLOCK = WorkClock()
