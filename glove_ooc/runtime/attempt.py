"""Keeping the jobs of an earlier attempt out of this one.

A job on a cluster outlives the command that sent it, and may finish when the next command has cut the work
up differently. So each attempt has a folder of its own. Its jobs write their files there, and rename them
into place. The next attempt begins by taking that folder away, and from then on no such rename can succeed.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

_folder: ContextVar[Path | None] = ContextVar("the attempt's folder", default=None)


@contextlib.contextmanager
def working_for(attempt: Path) -> Iterator[None]:
    """Make this thread's files part of the attempt that has this folder."""
    token = _folder.set(attempt)
    try:
        yield
    finally:
        _folder.reset(token)


def unfinished_place(path: Path) -> Path:
    """The folder in which this thread keeps a file until it becomes `path`."""
    return _folder.get() or path.parent
