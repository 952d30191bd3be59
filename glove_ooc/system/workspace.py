"""The locks on an output, and the scratch folders in its work folder."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from glove_ooc.system import files
from glove_ooc.system.arrays import Format
from glove_ooc.system.errors import ConflictError, DamagedFileError, InputError
from glove_ooc.system.records import read_record, reusable, write_record

_RECIPE = Format("scratch recipe", 1)
_SCRATCH_NAMES = re.compile(
    rf"(piece|words|pairs)-\d+-\d+\.h5|(vocabulary|layout|start)\.h5|npz-\w+\.npy|\..*{re.escape(files.PARTIAL)}"
)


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


def remove_matching(folder: Path, names: re.Pattern[str], keep: frozenset[str] = frozenset()) -> None:
    """Remove files by the pattern of their names, so that nothing goes that glove-ooc did not write."""
    if folder.is_dir():
        files.remove_all([p for p in folder.iterdir() if names.fullmatch(p.name) and p.name not in keep])


class Scratch:
    """A stage's unfinished work. `recipe.json` says what it is being made from."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._recipe = folder / "recipe.json"

    def stored_recipe(self) -> dict[str, Any] | None:
        return read_record(self._recipe, _RECIPE) if self._recipe.exists() else None

    @contextlib.contextmanager
    def making(self, recipe: Mapping[str, Any], overwrite: bool) -> Iterator[Path]:
        """Start on `recipe`, or carry on with it. The folder goes on success."""
        try:
            stored = self.stored_recipe()
            if stored is None or not reusable(self.folder, stored, recipe, overwrite):
                self.clear()
                files.make_folder(self.folder)
                write_record(self._recipe, _RECIPE, recipe)
            yield self.folder
        except (DamagedFileError, InputError) as error:
            if f"{self.folder}{os.sep}" in str(error):
                self.clear()
                raise DamagedFileError(f"{error}; it was only scratch, so run the command again") from error
            if isinstance(error, InputError):  # whatever mends the input also outdates this work
                self.clear()
            raise
        self.clear()

    def clear(self) -> None:
        # The recipe goes first: without it, whatever an interruption leaves is not trusted.
        if self._recipe.exists():
            files.remove(self._recipe)
            with files.explained("write", self.folder):
                files.sync(self.folder)
        remove_matching(self.folder, _SCRATCH_NAMES)
        files.remove_if_empty(self.folder)
