"""When a checkpoint is due: after an interval, or because another process has asked for one."""

import time
from pathlib import Path

from glove_ooc.errors import InputError
from glove_ooc.runtime.status import Status
from glove_ooc.storage import files
from glove_ooc.units import MIB

_SHORTEST_INTERVAL, _INTERVAL_PER_WRITE = 600, 40
_CAUTIOUS_DISK_SPEED = 200 * MIB  # a second; assumed until a checkpoint has been timed
_REQUEST = ".checkpoint-wanted"  # a file, since a signal could not come from another host
_LOOK_SECONDS = 0.5


class CheckpointClock:
    """Says when a checkpoint is due, and how long one may take."""

    def __init__(self, folder: Path, every: float | None, resident_bytes: int) -> None:
        self._request, self._every = folder / _REQUEST, every
        self._last = self._looked = time.monotonic()
        self._took = 0.0
        self.margin = 0.25 + resident_bytes / _CAUTIOUS_DISK_SPEED  # what stopping may take

    def due(self) -> bool:
        now, default = time.monotonic(), max(_SHORTEST_INTERVAL, _INTERVAL_PER_WRITE * self._took)
        if now - self._looked >= _LOOK_SECONDS:
            self._looked = now
            if self._request.exists():
                return True
        return now - self._last >= (default if self._every is None else self._every)

    def written(self, started: float) -> None:
        files.remove(self._request)
        self._last = time.monotonic()
        self._took = self._last - started
        self.margin = 0.25 + 2 * self._took


def request_checkpoint(folder: Path) -> None:
    """Ask the run that trains the model in `folder` for a checkpoint, and wait until that is written."""
    request = folder / _REQUEST
    if not Status.read(folder):
        raise InputError(f"nothing is training {folder}")
    with files.explained("write", request):
        request.touch()
    try:
        while request.exists():
            if not Status.read(folder) and request.exists():
                raise InputError(f"the run in {folder} ended before it wrote another checkpoint")
            time.sleep(_LOOK_SECONDS / 5)
    finally:
        files.remove(request)
