"""Reading an open file at an offset, from any thread or forked process."""

import os
import threading
from typing import IO

import numpy as np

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


def gather_at(file: IO[bytes], offset: int, rows: Array, into: Array) -> bool:
    """Fill a contiguous array with some rows of the one at `offset`. Returns False if that did not work."""
    if not hasattr(os, "pread"):
        return False
    from glove_ooc.storage.scattered import read_rows  # a look-up of a few words needs no kernel

    return read_rows(file.fileno(), offset, rows.astype(np.int64), into.reshape(len(rows), -1).view(np.uint8))
