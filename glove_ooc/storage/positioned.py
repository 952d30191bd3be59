"""Reading an open file at an offset, from any thread or forked process."""

import os
import threading
from typing import IO

from glove_ooc.native import Array

_seeking = threading.Lock()


def read_at(file: IO[bytes], offset: int, into: Array) -> int:
    """Fill a contiguous array from `offset` on, and return the number of bytes, which may fall short.

    Forks share a descriptor's own position, so that is used only on Windows, which does not fork.
    """
    if hasattr(os, "preadv"):
        return os.preadv(file.fileno(), [into.data], offset)
    with _seeking:
        file.seek(offset)
        return int(file.readinto(into.data))  # type: ignore[attr-defined]
