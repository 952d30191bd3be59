"""What the two kinds of array file have in common."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.checked_json import Format


class Entry(NamedTuple):
    """What a reader must know of an array, in a form that JSON can hold."""

    dtype: Any  # as `.npy` files spell it
    length: int
    step: int  # items in a chunk
    table: int  # where the table of its chunks is in the file

    @staticmethod
    def of(dtype: np.dtype[Any], length: int, step: int, table: int = 0) -> "Entry":
        plain = np.lib.format.drop_metadata(dtype)  # h5py attaches notes to strings
        return Entry(np.lib.format.dtype_to_descr(plain), length, step, table)

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        return np.lib.format.descr_to_dtype(self.dtype)


class Container(Protocol):
    """A file that is being written. Chunks come first, then each array's table, and then the header."""

    def add_chunk(self, name: str, chunk: Array, start: int, stop: int) -> None:
        """Store the items from `start` to `stop`. If they are too few, `chunk` has zeros after them."""

    def add_table(self, name: str, entry: Entry, digests: Array) -> None:
        """Store a row of two `<u8` for each chunk: its offset in the file, and its digest."""

    def add_header(self, format: Format, header: Mapping[str, Any]) -> None: ...
