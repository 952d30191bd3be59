"""Being the only writer of a file or a folder."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

from glove_ooc.errors import ConflictError
from glove_ooc.storage import files


@contextlib.contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Be the only writer of `path`. The operating system frees a dead writer's lock.

    Yields False where the file system has no locks. A lock that is merely a file is no substitute: after a
    kill it would refuse the resume, and another host could not tell that its writer is dead.
    """
    path = path.resolve()
    lock_path = path / ".lock" if path.is_dir() else path.with_name(f".{path.name[:200]}.lock")
    lock = filelock.FileLock(lock_path, timeout=0)
    with files.explained("lock", lock_path):
        try:
            if _has_locks(lock_path.parent):
                lock.acquire()
        except filelock.Timeout:
            raise ConflictError(f"another glove-ooc is writing {path}: wait for it, or stop it") from None
    try:
        files.remove_partials(path)
        yield lock.is_locked
    finally:
        with contextlib.suppress(OSError):  # while it is held, so that it cannot be the next writer's
            lock_path.unlink()
        lock.release()


def _has_locks(folder: Path) -> bool:
    """Lustre without its `flock` option has no locks, nor has NFS without its lock service."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


@contextlib.contextmanager
def own_folder(path: Path) -> Iterator[bool]:
    """Create and lock a folder. It goes again if nothing is left in it, unless the user made it for us."""
    users = path.suffix != ".work" and path.is_dir() and not any(path.iterdir())
    try:
        files.make_folder(path)
        with locked(path) as held:
            yield held
    finally:
        if not users:
            files.remove_if_empty(path)
