"""Being the only writer of a file or a folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from glove_ooc.errors import ConflictError
from glove_ooc.storage import files


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`. The operating system frees a dead writer's lock."""
    path = path.resolve()
    lock_path = path / ".lock" if path.is_dir() else path.with_name(f".{path.name[:200]}.lock")
    lock = filelock.FileLock(lock_path, timeout=0)
    with files.explained("lock", lock_path):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ConflictError(f"another glove-ooc is writing {path}: wait for it, or stop it") from None
    try:
        files.remove_partials(path)
        yield
    finally:
        with contextlib.suppress(OSError):  # while it is held, so that it cannot be the next writer's
            lock_path.unlink()
        lock.release()


@contextlib.contextmanager
def own_folder(path: Path) -> Iterator[Path]:
    """Create and lock a folder. It goes again if nothing is left in it, unless the user made it for us."""
    users = path.suffix != ".work" and path.is_dir() and not any(path.iterdir())
    try:
        files.make_folder(path)
        with locked(path):
            yield path
    finally:
        if not users:
            files.remove_if_empty(path)
