"""The cache of compiled kernels, from which nothing stale, foreign or damaged can be loaded.

Numba's own cache notices edits only to a kernel's own file, a second writer can tear its files, and reading
it takes Numba. So kernels' machine code is kept like this:

    glove-ooc-kernels/<generation>/<kernel>-<argument types>.bin

A generation is a digest of the package's source, the compiler's versions and the CPU. An entry appears whole
by a rename, and starts with a checksum. One that cannot be loaded is compiled again.
"""

import contextlib
import functools
import io
import os
import platform
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite.binding
import msgspec
import numpy as np
import xxhash

from glove_ooc.native.loader import MachineCode, numba_folder

FOLDER_NAME = "glove-ooc-kernels"
KEPT_GENERATIONS = 8  # the most recently used: several kinds of CPU may share one home folder
_PACKAGE = Path(__file__).resolve().parent.parent


def source_digest() -> str:
    """Return a digest of all the package's source, as it is on disk now."""
    digest = xxhash.xxh3_128()
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = sorted(set(inner) - {"__pycache__"})  # where other processes' folders come and go
        for path in sorted(f"{folder}/{name}" for name in names if name.endswith(".py")):
            with contextlib.suppress(OSError), io.FileIO(path) as file:  # an upgrade may be removing it
                digest.update(f"{path}\0".encode(errors="replace") + file.readall())
    return digest.hexdigest()


_IMPORTED_SOURCE = source_digest()


def entry_of(function: Callable[..., Any], kinds: tuple[Any, ...]) -> str:
    """Name a kernel's entry by its argument types, and by its closure's constants, which are compiled in."""
    constants = [cell.cell_contents for cell in function.__closure__ or ()]
    key = function.__module__, function.__qualname__, kinds, constants
    return f"{function.__name__}-{xxhash.xxh3_64_hexdigest(repr(key).encode())}.bin"


def read(entry: str) -> MachineCode:
    digest, _, content = (_generation() / entry).read_bytes().partition(b"\n")
    if digest != _digest(content):
        raise ValueError(f"{entry} is damaged")
    return msgspec.msgpack.decode(content, type=MachineCode)


def write(entry: str, kernel: MachineCode) -> None:
    """Store a kernel, unless the source has changed since it was imported."""
    if source_digest() != _IMPORTED_SOURCE:
        return
    partial, content = _generation() / f"{secrets.token_hex(8)}.partial", msgspec.msgpack.encode(kernel)
    try:
        partial.write_bytes(_digest(content) + b"\n" + content)
        partial.replace(_generation() / entry)
    finally:
        partial.unlink(missing_ok=True)


def _digest(content: bytes) -> bytes:
    return xxhash.xxh3_128_hexdigest(content).encode()


@functools.cache
def _generation() -> Path:
    """Make the folder of the entries for this source, compiler and CPU."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}
    settings.pop("NUMBA_CACHE_DIR", None)
    settings.pop("NUMBA_NUM_THREADS", None)
    versions = sys.version, _numba_version(), llvmlite.__version__, np.__version__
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
    raise OSError("no place for the cache can be written")


def _numba_version() -> bytes:
    return (numba_folder() / "_version.py").read_bytes()


def _cpu() -> tuple[str, ...]:
    features = ""
    with contextlib.suppress(RuntimeError):  # LLVM cannot list them on every platform
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return platform.machine(), llvmlite.binding.get_host_cpu_name(), features


def _places() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield _PACKAGE / "__pycache__"
    with contextlib.suppress(RuntimeError):  # there is no home folder
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _drop_old_generations(root: Path) -> None:
    with contextlib.suppress(OSError):  # another process is dropping them
        for folder in sorted(root.iterdir(), key=lambda each: -each.stat().st_mtime)[KEPT_GENERATIONS:]:
            shutil.rmtree(folder, ignore_errors=True)
