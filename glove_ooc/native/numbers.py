"""Facts about whole numbers, for kernels to ask."""

import numpy as np

from glove_ooc.native.instructions import leading_zeros
from glove_ooc.native.jit import inline, signed


@inline
def bytes_of(number: np.uint64) -> int:
    """Count a number's bytes up to its highest that is not zero."""
    return (71 - signed(leading_zeros(number))) >> 3
