"""Kernels, and the functions that they call. Numba is imported only when one must be compiled."""

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from glove_ooc.native import announce_compiling, cache, loader
from glove_ooc.native.clock import WORK_CLOCK

Function = TypeVar("Function", bound=Callable[..., Any])

_building = threading.Lock()


def _compiler() -> ModuleType:
    return importlib.import_module("glove_ooc.native.compiler")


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
                    self._compiled[kinds] = self._build(kinds, arguments)
        return self._compiled[kinds](*arguments)

    def _build(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> Callable[..., Any]:
        entry = cache.entry_of(self._function, kinds)
        with contextlib.suppress(Exception):  # the entry is missing or damaged
            return loader.load(cache.read(entry))
        announce_compiling()
        compiled: Callable[..., Any] = _compiler().compile_kernel(self._function, arguments)
        with contextlib.suppress(Exception):  # a full disk, say, is no reason to stop
            cache.write(entry, _compiler().machine_code(compiled))
        return compiled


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


class _Callee:
    """Stands for a function in kernels' source. Numba asks it for its type when it compiles one of them."""

    def __init__(self, source: Callable[..., Any] | str) -> None:
        self._source = source

    @property
    def _numba_type_(self) -> Any:
        return _compiler().callee_type(self._source)


def inline(function: Function) -> Function:
    """Declare a function that only kernels call."""
    return cast(Function, _Callee(function))


def instruction(name: str) -> Callable[..., Any]:
    """Declare an instruction that `compiler` defines."""
    return cast(Callable[..., Any], _Callee(name))


# In a kernel, `int` would leave an unsigned number unsigned, and a sum of the two kinds is a float.
signed = cast(Callable[[Any], int], np.int64)
