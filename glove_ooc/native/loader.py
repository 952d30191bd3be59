"""Running a compiled kernel without importing Numba, which would be most of a short command's time.

LLVM links the kernel's object file into the process. The file has the wrapper that Numba made for it, which
unpacks the Python arguments and releases the GIL. That calls only Python itself and Numba's helpers in C.
"""

import builtins
import ctypes
import functools
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import llvmlite.binding as llvm

_Wrapper = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
_HELPERS = "numba._helperlib"
_MATHS = ("exp", "log", "pow")  # Windows may have several C libraries, and these must be Python's
_engines: list[Any] = []  # each owns the memory of one kernel


class MachineCode(NamedTuple):
    code: bytes  # an object file
    entry: str  # the name of its wrapper
    environment: str  # the name of a pointer that the wrapper wants set, though no kernel follows it
    imports: list[str]  # the names that it takes from the process


def numba_folder() -> Path:
    spec = importlib.util.find_spec("numba")
    assert spec and spec.origin
    return Path(spec.origin).parent


def load(kernel: MachineCode) -> Callable[..., Any]:
    """Link a kernel. The result checks no types: it must get those that the kernel was compiled for."""
    _offer_symbols()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    if missing := [name for name in kernel.imports if not llvm.address_of_symbol(name)]:
        raise LookupError(f"the process lacks {missing}")  # LLVM would abort
    engine.add_object_file(llvm.ObjectFileRef.from_data(kernel.code))
    engine.finalize_object()
    _engines.append(engine)
    entry = engine.get_function_address(kernel.entry)
    environment = engine.get_global_value_address(kernel.environment)
    if not (entry and environment):
        raise LookupError(f"the object file lacks {kernel.entry}")
    ctypes.c_void_p.from_address(environment).value = id(None)
    wrapper = _Wrapper(entry)
    return lambda *arguments: wrapper(None, arguments, None)


@functools.cache
def _offer_symbols() -> None:
    """Tell LLVM what Numba tells it on import: where its helpers are, and Python's None and exceptions."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    helpers = _helpers().c_helpers
    symbols = {f"numba_{name}": address for name, address in helpers.items()}
    symbols |= {name: address for name, address in helpers.items() if name.removesuffix("f") in _MATHS}
    for name, kind in vars(builtins).items():
        if isinstance(kind, type) and issubclass(kind, BaseException):
            symbols[f"PyExc_{name}"] = id(kind)
    for name, address in (symbols | {"_Py_NoneStruct": id(None)}).items():
        llvm.add_symbol(name, address)


def _helpers() -> ModuleType:
    """Load Numba's extension module without its package, and leave a later `import numba` undisturbed."""
    if _HELPERS in sys.modules:
        return sys.modules[_HELPERS]
    spec = importlib.machinery.PathFinder.find_spec(_HELPERS, [str(numba_folder())])
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules.pop(_HELPERS, None)
    return module
