"""A value that is made from a file, and made again when the file is replaced."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Followed(Generic[Value]):
    """What `make` returns, from its first use until the file at an absolute `path` changes."""

    def __init__(self, path: Path, make: Callable[[], Value]) -> None:
        self._path, self._make, self._lock = os.fspath(path), make, threading.Lock()
        self._made: tuple[object, Value] | None = None  # after the file's stamp

    def __reduce__(self) -> tuple[Any, ...]:
        """Let another process, such as a worker of PyTorch's DataLoader, make the value for itself."""
        return Followed, (Path(self._path), self._make)

    def _stamp(self) -> object:
        try:
            status = os.stat(self._path)  # noqa: PTH116  # pathlib would add a fifth to a look-up
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def held(self) -> Value | None:
        """Return the value if it is made and current. It stays so when the file is removed."""
        if (made := self._made) and self._stamp() in (made[0], None):
            return made[1]
        return None

    def get(self) -> Value:
        if (value := self.held()) is None:
            with self._lock:
                if (value := self.held()) is None:
                    self._made = None  # or both would be in memory
                    self._made = self._stamp(), (value := self._make())
        return value
