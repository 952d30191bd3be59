"""Files that appear whole and durable, and checks that they can be written."""

import contextlib
import errno
import glob
import os
import re
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from glove_ooc.errors import ResourceError, UsageError
from glove_ooc.runtime.attempt import unfinished_place
from glove_ooc.storage.direct import Output, make_durable
from glove_ooc.units import show_size

PARTIAL = ".glove-partial"
_WINDOWS_TRIES = 100
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EBADF)


@contextlib.contextmanager
def explained(action: str, place: object) -> Iterator[None]:
    """Turn the operating system's refusal into one line that names the place and the cause."""
    try:
        yield
    except OSError as error:
        advice = "; another host has replaced it, so run the command again" * (error.errno == errno.ESTALE)
        raise ResourceError(f"cannot {action} {place}: {error.strerror or error}{advice}") from error


@contextlib.contextmanager
def publishing(path: Path) -> Iterator[Output]:
    """Write a file that appears whole and durable, or not at all. An earlier one stays until then."""
    path = path.resolve() if path.is_symlink() else path
    partial = unfinished_place(path) / f"{_partial_prefix(path)}{secrets.token_hex(4)}{PARTIAL}"
    with explained("write", path):
        try:
            with Output(partial) as file:
                _take_mode(partial, path, also=stat.S_IRUSR | stat.S_IWUSR)
                yield file
                file.sync()
            _put_in_place(partial, path)
        except BaseException:
            with contextlib.suppress(OSError):
                partial.unlink()
            raise


def can_move(finished: Path, path: Path) -> bool:
    """Whether `move` can give a file another name, which takes one file system."""
    return finished.stat().st_dev == path.resolve().parent.stat().st_dev


def move(finished: Path, path: Path) -> None:
    """Publish a file that was written under another name."""
    path = path.resolve()
    with explained("write", path):
        sync(finished)
        _put_in_place(finished, path)


def _put_in_place(finished: Path, path: Path) -> None:
    """Give a file that is on disk its name, and make that durable too."""
    _take_mode(finished, path)
    _despite_readers(lambda: finished.replace(path))
    sync(path.parent)


def _take_mode(partial: Path, replaced: Path, also: int = 0) -> None:
    """A private file stays private when it is written again."""
    with contextlib.suppress(OSError):  # it is new, or the file system has no modes
        partial.chmod(stat.S_IMODE(replaced.stat().st_mode) | also)


def _despite_readers(change: Callable[[], object]) -> None:
    """Windows refuses to replace or remove a file that is open, and most readers soon close it."""
    for _ in range(_WINDOWS_TRIES * (sys.platform == "win32")):
        with contextlib.suppress(PermissionError):
            change()
            return
        time.sleep(0.1)
    change()


def remove_partials(path: Path) -> None:
    """Remove what killed writers of `path` left. The caller must hold its lock."""
    for partial in path.parent.glob(f"{glob.escape(_partial_prefix(path))}{'?' * 8}{PARTIAL}"):
        remove(partial)


def _partial_prefix(path: Path) -> str:
    return f".{path.name[:50]}."  # short enough for any file system, at four bytes a letter


def sync(path: Path) -> None:
    """Make a file's bytes, or a folder's names, survive a power cut."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder, and journals its names by itself
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        make_durable(descriptor)
    except OSError as error:
        if not (error.errno in _UNSUPPORTED and path.is_dir()):  # SMB and FUSE may not sync folders
            raise
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> None:
    with explained("create", path):
        if not path.parent.exists():
            make_folder(path.parent)
        path.mkdir(exist_ok=True)
        with contextlib.suppress(PermissionError):  # a shared scratch folder may not be ours to list
            sync(path.parent)


def remove(path: Path) -> None:
    with explained("remove", path):
        _despite_readers(lambda: path.unlink(missing_ok=True))


def withdraw(path: Path) -> None:
    """Remove for good the file that `publishing` is about to replace."""
    remove(target := path.resolve())
    with explained("remove", path):
        sync(target.parent)


def remove_all(paths: Iterable[Path]) -> None:
    """Remove files in no set order, and side by side, since each may wait for the disk."""
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(remove, paths))


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def check_writable(path: Path, *, folder: bool = False) -> None:
    """Refuse, before any long work, an output that could not be written."""
    with explained("write", path), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # refuses a name that is too long, or a loop of links
    if path.exists() and path.is_dir() != folder:
        wanted, found = ("folder", "file") if folder else ("file", "folder")
        raise UsageError(f"cannot write the {wanted} {path}: a {found} has that name")
    parent = path if path.is_dir() else path.absolute().parent
    if not parent.is_dir():
        raise ResourceError(f"cannot write {path}: there is no folder {parent}")
    if not os.access(parent, os.W_OK | os.X_OK):
        raise ResourceError(f"cannot write {path}: the folder {parent} is read-only")


def _existing_folder(path: Path) -> Path:
    return next(place for place in (path.absolute(), *path.absolute().parents) if place.is_dir())


def free_disk(path: Path) -> int:
    return shutil.disk_usage(_existing_folder(path)).free


def require_disk(needs: dict[Path, int]) -> None:
    """Refuse at once if the disks under these paths lack the bytes that each will take."""
    by_device: dict[int, tuple[Path, int]] = {}
    for path, size in needs.items():
        place = _existing_folder(path)
        first, total = by_device.get(place.stat().st_dev, (place, 0))
        by_device[place.stat().st_dev] = first, total + size
    for place, size in by_device.values():
        if size > (free := free_disk(place)):
            raise ResourceError(
                f"not enough disk at {place}: this needs {show_size(size)} and {show_size(free)} is free"
            )


def matching(folder: Path, names: re.Pattern[str]) -> list[Path]:
    """List a folder's files by the pattern of their names. The folder need not exist."""
    return [path for path in folder.iterdir() if names.fullmatch(path.name)] if folder.is_dir() else []


def remove_matching(folder: Path, names: re.Pattern[str], keep: frozenset[str] = frozenset()) -> None:
    """Remove files by the pattern of their names, so that nothing goes that glove-ooc did not write."""
    remove_all([path for path in matching(folder, names) if path.name not in keep])
