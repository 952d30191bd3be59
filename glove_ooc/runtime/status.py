"""The file in a running command's folders that tells other processes how far it has come."""

import contextlib
import dataclasses
import json
import os
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

_NAME, _NEXT_NAME = ".status.json", ".status.next"
_VERSION = 1


@dataclass(frozen=True)
class Status:
    """The step that a command is at. It is only for show: nothing resumes from it, and it is never synced."""

    step: str
    fraction: float | None = None  # of the step; None if its size is unknown
    seconds_left: float | None = None  # of the step
    written: float = dataclasses.field(default_factory=time.time)
    host: str = dataclasses.field(default_factory=socket.gethostname)
    pid: int = dataclasses.field(default_factory=os.getpid)
    version: int = _VERSION

    def post(self, folders: Sequence[Path]) -> None:
        for folder in folders:
            with contextlib.suppress(OSError):  # the work will meet a full disk soon enough, and say so
                (folder / _NEXT_NAME).write_text(json.dumps(dataclasses.asdict(self)))
                (folder / _NEXT_NAME).replace(folder / _NAME)

    @staticmethod
    def read(folder: Path) -> "Status | None":
        """The status of the command that works in a folder. Only on its own host is a dead one told apart."""
        try:
            status = msgspec.json.decode((folder / _NAME).read_bytes(), type=Status)
            dead = status.host == socket.gethostname() and not psutil.pid_exists(status.pid)
        except (OSError, OverflowError, msgspec.DecodeError):
            return None
        return None if dead or status.version != _VERSION else status


@contextlib.contextmanager
def posted(folders: Sequence[Path]) -> Iterator[None]:
    """Have a status in these folders, whose locks the caller holds."""
    Status("starting").post(folders)
    try:
        yield
    finally:
        for path in (folder / name for folder in folders for name in (_NAME, _NEXT_NAME)):
            with contextlib.suppress(OSError):
                path.unlink()
