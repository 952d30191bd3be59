"""The one way to write to standard output, standard error, pipes and devices.

Nothing here is buffered, so a failure is seen by the write that causes it. A write is repeated until it is
whole, and a reader that has stalled cannot keep a signal from being heeded.
"""

import codecs
import contextlib
import errno
import os
import select
import sys
from collections.abc import Callable
from typing import IO, Any

from glove_ooc.errors import Stopped
from glove_ooc.runtime.stop import check_signals

Write = Callable[[Any], None]

_POLL_SECONDS = 0.1


def printable(text: str, keep: str = "") -> str:
    """Users' text with control characters spelled out, but for those in `keep`, so that it stays text."""
    keep += "\u200c\u200d"  # joiners are part of the spelling of Persian, Indic scripts and emoji
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def as_bytes(data: Any) -> memoryview:
    """A flat view of the bytes of any buffer, such as a matrix that is empty or an array with no axis."""
    view = memoryview(data)
    return view.cast("B") if view.nbytes else memoryview(b"")


def standard_output() -> Write:
    """The writer of bytes to standard output."""
    if sys.stdout is None or sys.stdout.closed:
        raise OSError(errno.EBADF, "it is closed")
    if not hasattr(sys.stdout, "buffer"):
        raise OSError(errno.EINVAL, "it takes no bytes here, so name a file")
    sys.stdout.flush()
    return writer_to(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer))


def writer_to(stream: IO[bytes]) -> Write:
    """The writer of bytes to an unbuffered stream. What goes to a terminal is made printable."""
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace") if stream.isatty() else None

    def write(data: Any) -> None:
        if decoder:
            data = printable(decoder.decode(bytes(data)), keep="\t\n").encode()
        rest = as_bytes(data)
        while rest:
            check_signals()
            if _has_space(stream):  # so some bytes go, and a signal ends the write in place of restarting it
                rest = rest[stream.write(rest) or 0 :]

    return write


def tell(line: str, *, wait: bool = True) -> None:
    """Write a line to standard error. Work never fails for a message, so one that cannot go is dropped.

    A stalled reader is waited for until a signal comes, or only for a moment if not `wait`.
    """
    with contextlib.suppress(OSError, ValueError, Stopped):
        while sys.stderr and not _has_space(sys.stderr):
            check_signals()
            if not wait:
                return
        if sys.stderr:
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()


def _has_space(stream: IO[Any]) -> bool:
    try:
        return bool(select.select([], [stream], [], _POLL_SECONDS)[1])
    except (OSError, ValueError, TypeError):  # a stream in memory, or Windows: the write will tell
        return True


def occupy_closed_streams() -> None:
    """Keep a file that is opened later from taking the number of a closed standard stream, and its writes."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(descriptor)


def drop_unwritten() -> None:
    """Let go of messages that could not be written. Python would try again at exit, and change the status."""
    try:
        if sys.stderr:
            sys.stderr.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
