"""Arrays in a flat file, for scratch that many threads write and open at once. h5py would serialise them.

chunks, as they came | their tables | the header, which lists the arrays | its length | a mark
"""

import contextlib
import json
import os
import struct
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from glove_ooc.native import Array
from glove_ooc.storage.checked_json import LARGEST_RECORD, Format, seal, unseal
from glove_ooc.storage.container import Container, Entry
from glove_ooc.storage.direct import Output

_MARK = b"glove-ooc arrays"
_END = struct.Struct(f"<Q{len(_MARK)}s")
_LISTING = "arrays"


class _FlatFile:
    def __init__(self, output: Output) -> None:
        self._output, self._entries = output, dict[str, Entry]()
        self._offsets = defaultdict[str, list[int]](list)

    def add_chunk(self, name: str, chunk: Array, start: int, stop: int) -> None:
        self._offsets[name].append(self._output.tell())
        self._output.write(chunk[: stop - start].view(np.uint8))

    def add_table(self, name: str, entry: Entry, digests: Array) -> None:
        self._entries[name] = entry._replace(table=self._output.tell())
        self._output.write(np.column_stack([np.array(self._offsets[name], "<u8"), digests]).tobytes())

    def add_header(self, format: Format, header: Mapping[str, Any]) -> None:
        text = json.dumps(seal(format, {**header, _LISTING: self._entries})).encode()
        self._output.write(text + _END.pack(len(text), _MARK))


def creating(output: Output) -> AbstractContextManager[Container]:
    return contextlib.nullcontext(_FlatFile(output))


def is_flat(file: BinaryIO) -> bool:
    file.seek(-len(_MARK), os.SEEK_END)
    return file.read() == _MARK


def contents(file: BinaryIO, format: Format, path: Path) -> tuple[dict[str, Any], dict[str, Entry]]:
    """Read the header, and the entry of each array."""
    end = file.seek(-_END.size, os.SEEK_END)
    size = min(_END.unpack(file.read())[0], LARGEST_RECORD)
    file.seek(end - size)
    header = unseal(file.read(size), format, path)
    return header, {name: Entry(*entry) for name, entry in header.pop(_LISTING).items()}
