"""Reading scattered rows of a file in a kernel. Python would take ten times as long, and hold the GIL."""

from glove_ooc.native import Array
from glove_ooc.native.instructions import pread
from glove_ooc.native.jit import kernel


@kernel
def read_rows(descriptor: int, offset: int, rows: Array, out: Array) -> bool:
    """Fill each row of bytes in `out` from the matrix at `offset`. Returns whether all came whole."""
    size = out.shape[1]
    for k in range(len(rows)):
        if pread(out, k * size, size, descriptor, offset + rows[k] * size) != size:
            return False
    return True
