"""The instructions that kernels may use beside Numba's own. `compiler` defines and explains them."""

from glove_ooc.native.jit import instruction

PADDING = 128  # spaces after a text, so that no load or store of bytes needs to mind its end

# compiler.machine
prefetch, prefetch_far, opaque = map(instruction, ["prefetch", "prefetch_far", "opaque"])
leading_zeros, trailing_zeros = map(instruction, ["leading_zeros", "trailing_zeros"])
atomic_add, atomic_load, atomic_replace = map(instruction, ["atomic_add", "atomic_load", "atomic_replace"])
pread = instruction("pread")

# compiler.wide
load8, store8, match64 = map(instruction, ["load8", "store8", "match64"])

# compiler.lanes
load4, load16, store, zeros16 = map(instruction, ["load4", "load16", "store", "zeros16"])
pack, unpack, transpose, fold = map(instruction, ["pack", "unpack", "transpose", "fold"])
sqrt, at_least, at_most = map(instruction, ["sqrt", "at_least", "at_most"])

# compiler.halves
read4, read16, write = map(instruction, ["read4", "read16", "write"])
