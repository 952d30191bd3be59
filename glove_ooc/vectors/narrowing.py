"""Vectors in smaller numbers, for `--dtype`. In int8, each row has a scale by which it is multiplied."""

from typing import NamedTuple

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.settings.export import NumberType

LARGEST_BYTE = 127


class Narrowed(NamedTuple):
    values: Array
    scales: Array  # float32; empty unless the values are int8


def narrowed(values: Array, dtype: NumberType) -> Narrowed:
    if dtype == "int8":
        largest = np.abs(values).max(axis=1, keepdims=True)
        whole = np.rint(values / np.where(largest, largest, 1) * LARGEST_BYTE)
        return Narrowed(whole.astype(np.int8), largest[:, 0] / np.float32(LARGEST_BYTE))
    try:
        with np.errstate(over="raise"):
            return Narrowed(values.astype(dtype, copy=False), np.empty(0, np.float32))
    except FloatingPointError:
        raise InputError(
            f"a value of size {np.abs(values).max():g} is too large for --dtype {dtype}:"
            " leave that out, or add --unit-length"
        ) from None
