"""The cache of compiled kernels, from which nothing stale, foreign or damaged can be loaded.

Numba's own cache notices edits only to a kernel's own file, and its files can be torn or mixed up by a
second writer. So Numba only ever sees a private, temporary folder, and its files are kept like this:

    glove-ooc-kernels/<generation>/<kernel>-<argument types>.zip

A generation is a digest of the package's source, the compiler's versions and the CPU. An entry appears whole
by a rename, and has zip's checksums. One that cannot be loaded is compiled again.
"""

import contextlib
import functools
import os
import platform
import secrets
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import xxhash

FOLDER_NAME = "glove-ooc-kernels"
KEPT_GENERATIONS = 8  # the most recently used: several kinds of CPU may share one home folder
_PACKAGE = Path(__file__).resolve().parent.parent


def source_digest() -> str:
    """Return a digest of all the package's source, as it is on disk now."""
    digest = xxhash.xxh3_128()
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = sorted(set(inner) - {"__pycache__"})  # where other processes' folders come and go
        for path in sorted(Path(folder, name) for name in names if name.endswith(".py")):
            with contextlib.suppress(OSError):  # an upgrade is removing it
                digest.update(f"{path}\0".encode(errors="replace") + path.read_bytes())
    return digest.hexdigest()


_IMPORTED_SOURCE = source_digest()


def compiled(function: Callable[..., Any], signature: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Load or compile `function` for exactly these argument types. `options` are those of `njit`.

    Only one thread may be in here, since Numba's cache folder is a setting of the whole process.
    """

    def build(cache: bool) -> Any:
        return numba.njit([signature], cache=cache, **options)(function)

    if generation := _generation():
        entry = generation / _entry_name(function, signature)
        for stored in (True, False):
            with contextlib.suppress(Exception):  # if the error is the kernel's own, it comes again below
                return _through_cache(build, entry, stored)
    return build(cache=False)


def _entry_name(function: Callable[..., Any], signature: tuple[Any, ...]) -> str:
    """Name a kernel's entry by its argument types, and by its closure's constants, which are compiled in."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    constants = [getattr(constant, "__qualname__", constant) for constant in cells]
    key = function.__module__, function.__qualname__, signature, constants
    return f"{function.__name__}-{xxhash.xxh3_64_hexdigest(repr(key).encode())}.zip"


def _through_cache(build: Callable[[bool], Any], entry: Path, stored: bool) -> Any:
    with _private_cache() as folder:
        if stored:
            with zipfile.ZipFile(entry) as archive:
                archive.extractall(folder)
        dispatcher = build(True)
        if dispatcher.stats.cache_misses:
            _pack(folder, entry)
    return dispatcher


def _pack(folder: Path, entry: Path) -> None:
    """Make Numba's files in `folder` an entry, unless the source has changed since it was imported."""
    if source_digest() != _IMPORTED_SOURCE:
        return
    partial = entry.with_name(f"{secrets.token_hex(8)}.partial")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for path in filter(Path.is_file, folder.rglob("*")):
                archive.write(path, path.relative_to(folder))
        partial.replace(entry)
    except OSError:  # a full disk is no reason to stop
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def _private_cache() -> Iterator[Path]:
    """Give Numba a temporary folder. In the cache, its long names would pass Windows's 260 characters."""
    earlier = numba.config.CACHE_DIR
    with tempfile.TemporaryDirectory(prefix="glove-", ignore_cleanup_errors=True) as folder:
        numba.config.CACHE_DIR = folder
        try:
            yield Path(folder)
        finally:
            numba.config.CACHE_DIR = earlier


@functools.cache
def _generation() -> Path | None:
    """Make the folder of the entries for this source, compiler and CPU. None if no place can be written."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}
    settings.pop("NUMBA_CACHE_DIR", None)
    settings.pop("NUMBA_NUM_THREADS", None)
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    name = xxhash.xxh3_64_hexdigest(
        repr((_IMPORTED_SOURCE, versions, _cpu(), sorted(settings.items()))).encode()
    )
    for place in _places():
        with contextlib.suppress(OSError):
            folder = place / FOLDER_NAME / name
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            os.utime(folder)
            _drop_old_generations(folder.parent)
            return folder
    return None


def _cpu() -> tuple[str, ...]:
    features = ""
    with contextlib.suppress(RuntimeError):  # LLVM cannot list them on every platform
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return platform.machine(), llvmlite.binding.get_host_cpu_name(), features


def _places() -> Iterator[Path]:
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
    yield _PACKAGE / "__pycache__"
    with contextlib.suppress(RuntimeError):  # there is no home folder
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _drop_old_generations(root: Path) -> None:
    with contextlib.suppress(OSError):  # another process is dropping them
        for folder in sorted(root.iterdir(), key=lambda each: -each.stat().st_mtime)[KEPT_GENERATIONS:]:
            shutil.rmtree(folder, ignore_errors=True)
