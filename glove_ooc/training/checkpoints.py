"""When a checkpoint is due: after an interval, or because another process has asked for one."""

import secrets
import time
from pathlib import Path

from glove_ooc.errors import InputError
from glove_ooc.runtime.status import Status
from glove_ooc.storage import files
from glove_ooc.units import MIB

_SHORTEST_INTERVAL, _INTERVAL_PER_WRITE = 600, 40
_CAUTIOUS_DISK_SPEED = 200 * MIB  # a second; assumed until a checkpoint has been timed
# Each caller makes a file of its own, since a signal could not come from another host.
_REQUEST = ".checkpoint-wanted-"
_LOOK_SECONDS = 0.5


class CheckpointClock:
    """Says when a checkpoint is due, and how long one may take."""

    def __init__(self, folder: Path, every: float | None, resident_bytes: int) -> None:
        self._folder, self._every = folder, every
        self._last = self._looked = time.monotonic()
        self._took = 0.0
        self.margin = 0.25 + resident_bytes / _CAUTIOUS_DISK_SPEED  # what stopping may take

    def due(self) -> bool:
        now, default = time.monotonic(), max(_SHORTEST_INTERVAL, _INTERVAL_PER_WRITE * self._took)
        if now - self._looked >= _LOOK_SECONDS:
            self._looked = now
            if self._requests():
                return True
        return now - self._last >= (default if self._every is None else self._every)

    def _requests(self) -> list[Path]:
        return list(self._folder.glob(f"{_REQUEST}*"))

    def written(self, started: float) -> None:
        files.remove_all(self._requests())
        self._last = time.monotonic()
        self._took = self._last - started
        self.margin = 0.25 + 2 * self._took


def request_checkpoint(folder: Path) -> None:
    """Ask the run that trains the model in `folder` for a checkpoint, and wait until that is written."""
    request = folder / f"{_REQUEST}{secrets.token_hex(8)}"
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
