"""The header of an array in NumPy's `.npy` format."""

import io
import tokenize
import warnings
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]


def read_header(stream: IO[bytes]) -> NpyHeader:
    """Read up to the array's first byte. Whatever is wrong with the header raises `ValueError`."""
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about headers from Python 2, and odd escapes
            header = NpyHeader(*read(stream))
    except (ValueError, TypeError, LookupError, SyntaxError, RecursionError, tokenize.TokenError) as error:
        raise ValueError("an array's header is damaged") from error
    if min(header.shape, default=0) < 0:
        raise ValueError("an array's shape is negative")
    return header


def matrix_header(rows: int, columns: int, dtype: str = "float32") -> bytes:
    """Return the header of a matrix."""
    header = io.BytesIO()
    npy.write_array_header_1_0(
        header, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (rows, columns)}
    )
    return header.getvalue()
