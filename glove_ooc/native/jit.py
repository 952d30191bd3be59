"""How kernels are compiled."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from glove_ooc.native import announce_compiling, cache
from glove_ooc.native.clock import WORK_CLOCK

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels take arrays and return numbers. They allocate nothing, so every byte is accounted for in
# Python, and they need no reference counting (_nrt). There is no fastmath: it would fold tests for NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_building = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached where a folder allows."""
    return cast(Function, Kernel(function))


class Kernel:
    """A function that is compiled, or loaded from the cache, for each set of argument types that it meets."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._compiled: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        kinds = tuple(map(_kind, arguments))
        if kinds not in self._compiled:
            with _building, WORK_CLOCK.paused():
                if kinds not in self._compiled:  # another thread may have come first
                    signature = tuple(map(numba.typeof, arguments))
                    self._compiled[kinds] = cache.compiled(self._function, signature, _OPTIONS)
        return self._compiled[kinds](*arguments)


def _kind(value: Any) -> object:
    """Return all that Numba's type of a value depends on, many times quicker than `numba.typeof`."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable, flags.aligned
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if isinstance(value, np.generic):
        return value.dtype
    return (int, value >= 2**63) if type(value) is int else type(value)


def inline(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


# In a kernel, `int` would leave an unsigned number unsigned, and a sum of the two kinds is a float.
signed = cast(Callable[[Any], int], np.int64)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        announce_compiling()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())
