"""Outputs that are written in place, since they cannot be replaced: standard output, pipes and devices."""

import contextlib
import errno
import io
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeGuard

from glove_ooc.runtime.stop import check_signals
from glove_ooc.runtime.streams import Write, standard_output, writer_to
from glove_ooc.storage.files import explained

_MOST_LINKS = 40


def descriptor_named(path: Path) -> int | None:
    """The open descriptor that a path stands for, such as 1 for /dev/stdout, or None."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not os.path.islink(path):  # noqa: PTH114 - unlike Path's, it takes a name that is too long
            break
        path = path.parent / path.readlink()
    return None


def is_device(path: Path) -> bool:
    """Whether a path is a pipe, a device, or a descriptor's name, even if the shell opened a file on it."""
    with contextlib.suppress(OSError):
        return descriptor_named(path) is not None or (path.exists() and not (path.is_file() or path.is_dir()))
    return False


def names_file(output: Path | None) -> TypeGuard[Path]:
    """Whether an output is a file, and neither a device nor standard output, which is None."""
    return output is not None and not is_device(output)


@contextlib.contextmanager
def device_writer(path: Path | None) -> Iterator[Write]:
    """A function that writes bytes to a device, or to standard output if `path` is None."""
    place = path or "standard output"
    with contextlib.ExitStack() as stack:
        with explained("write", place):
            put = writer_to(stack.enter_context(_open(path))) if path else standard_output()

        def write(data: Any) -> None:
            with explained("write", place):
                put(data)

        yield write


def _open(path: Path) -> io.FileIO:
    if (descriptor := descriptor_named(path)) is not None:  # opening it again would lose the shell's position
        return io.FileIO(descriptor, "w", closefd=False)
    while True:
        try:
            return io.FileIO(os.open(path, os.O_WRONLY | getattr(os, "O_NONBLOCK", 0)), "w")
        except OSError as error:
            if error.errno != errno.ENXIO or not path.is_fifo():
                raise
        check_signals()  # the pipe has no reader yet
        time.sleep(0.1)
