"""All that needs Numba. It takes a second to import, so only a kernel that is not in the cache does that."""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba
from numba.core.registry import cpu_target

from glove_ooc.native.compiler import halves, lanes, machine, wide
from glove_ooc.native.loader import MachineCode

# Kernels take arrays and return numbers. They allocate nothing, so every byte is accounted for in
# Python, and they need no reference counting (_nrt). There is no fastmath: it would fold tests for NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INSTRUCTIONS = vars(machine) | vars(wide) | vars(lanes) | vars(halves)


def compile_kernel(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Return Numba's dispatcher for exactly the types of these arguments."""
    return numba.njit([tuple(map(numba.typeof, arguments))], **_OPTIONS)(function)


def machine_code(dispatcher: Any) -> MachineCode:
    """Take the code out of a compiled kernel, as Numba's own cache does."""
    (result,) = dispatcher.overloads.values()
    if result.library.has_dynamic_globals or result.environment.consts:
        raise ValueError(f"{dispatcher} refers to objects of this process")
    _, _, (code, _) = result.library.serialize_using_object_code()
    module = llvmlite.binding.parse_assembly(result.library.get_llvm_str())
    declared = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    return MachineCode(
        code,
        entry=result.fndesc.llvm_cpython_wrapper_name,
        environment=result.fndesc.env_name,
        imports=[name for name in declared if not name.startswith("llvm.")],
    )


def callee_type(source: Callable[..., Any] | str) -> Any:
    """Return the type by which kernels call an inline function, or the instruction of this name."""
    callee = _INSTRUCTIONS[source] if isinstance(source, str) else _inlined(source)
    return cpu_target.typing_context.resolve_value_type(callee)


@functools.cache
def _inlined(function: Callable[..., Any]) -> Any:
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
