"""Compiled code: how kernels are built and cached, and the instructions that they may use."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
_listeners: list[Callable[[], None]] = []


@contextlib.contextmanager
def on_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever a kernel is not in the cache."""
    _listeners.append(notify)
    try:
        yield
    finally:
        _listeners.remove(notify)


def announce_compiling() -> None:
    for notify in list(_listeners):
        notify()
