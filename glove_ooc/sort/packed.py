"""The file of a sorted run, in which a record of 16 bytes takes about 5.

A record is stored as its key's step from the key before, and its value. Each of the two takes only the bytes
that it needs, and one byte in front says how many those are. After the key 1000:

    key     value     stored
    1003    720720    31  03  50 ff 0a
    1003    0         00
    1260    2         12  01 01  02

A *page* is a few thousand records that can be unpacked by themselves. The array `blocks` says what lies
before each, so a range of keys is found without reading the run.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.instructions import load8, store8
from glove_ooc.native.jit import kernel, signed
from glove_ooc.native.numbers import bytes_of
from glove_ooc.sort.records import RECORD_BYTES, Records, key_range
from glove_ooc.storage.arrays import ArrayFile, write_flat
from glove_ooc.storage.checked_json import Format

_RUN = Format("sorted run", 2)
PAGE_RECORDS = 1 << 13
_BEFORE = np.dtype([("key", "<u8"), ("records", "<i8"), ("bytes", "<i8")])
_PACKED_AT_ONCE = 8 * PAGE_RECORDS
_CHUNK_ITEMS = 1 << 17
_LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)  # masks


def write_run(
    path: Path, batches: Iterable[Records], header: dict[str, Any] | None = None, **extras: Array
) -> None:
    """Store sorted batches as a run, with any other arrays that belong with it."""
    dtypes = {"packed": np.dtype("u1"), "blocks": _BEFORE} | {name: a.dtype for name, a in extras.items()}
    packed, key, size = np.empty((1 + RECORD_BYTES) * _PACKED_AT_ONCE, np.uint8), np.uint64(0), 0
    with write_flat(path, _RUN, dtypes, _CHUNK_ITEMS) as writer:
        for batch in batches:
            for first in range(0, batch.size, _PACKED_AT_ONCE):
                part = batch.slice(first, first + _PACKED_AT_ONCE)
                pages = np.empty(len(range(0, part.size, PAGE_RECORDS)), _BEFORE)
                length = _pack(*part, key, size, writer.length("packed"), packed, pages)
                writer.append(packed=packed[:length])
                writer.append(blocks=pages)
                key, size = part.keys[-1], size + part.size
        writer.append(blocks=np.array([(key, size, writer.length("packed"))], _BEFORE))
        for name, array in extras.items():
            writer.append(**{name: array})
        writer.header = header or {}


class FileRun:
    """A stored run. `fences` holds the key before each page."""

    step = PAGE_RECORDS

    def __init__(self, path: Path) -> None:
        self.file = ArrayFile(path, _RUN)
        self.total: int = self.file.header.get("total", 0)
        self._before = self.file.read("blocks")  # and before the end
        self.size, self.fences = int(self._before[-1]["records"]), self._before["key"][:-1].copy()

    def between(self, low: int, high: int | None) -> Records:
        """Read the records from the key `low` up to `high`, or to the end."""
        first, last = key_range(self.fences, low, high)
        (key, start, low_byte), (_, stop, high_byte) = self._before[[max(first - 1, 0), last]].tolist()
        packed, records = np.empty(high_byte - low_byte + 8, np.uint8), Records.empty(stop - start)
        self.file.read("packed", low_byte, high_byte, packed)
        _unpack(packed, np.uint64(key), _LOW_BYTES, *records)
        return records.between(low, high)


@kernel
def _pack(
    keys: Array, values: Array, key: np.uint64, records: int, offset: int, packed: Array, pages: Array
) -> int:
    """Pack records that follow `key`, and so many records and bytes. Returns the bytes that they take."""
    at = 0
    for page in range(len(pages)):
        first, before = page * PAGE_RECORDS, pages[page]
        before.key, before.records, before.bytes = key, records + first, offset + at
        for k in range(np.uint64(first), np.uint64(min(first + PAGE_RECORDS, len(keys)))):
            step, key, value = keys[k] - key, keys[k], values[k]
            step_bytes, value_bytes = bytes_of(step), bytes_of(value)
            packed[np.uint64(at)] = step_bytes | value_bytes << 4
            store8(packed, at + 1, step)  # what follows overwrites the bytes that are not needed
            store8(packed, at + 1 + step_bytes, value)
            at += 1 + step_bytes + value_bytes
    return at


@kernel
def _unpack(packed: Array, key: np.uint64, masks: Array, keys: Array, values: Array) -> None:
    at = 0
    for k in range(len(keys)):
        sizes = np.uint64(packed[np.uint64(at)])
        step_bytes, value_bytes = sizes & np.uint64(15), sizes >> np.uint64(4)
        key += load8(packed, at + 1) & masks[step_bytes]
        keys[k], values[k] = key, load8(packed, at + 1 + signed(step_bytes)) & masks[value_bytes]
        at += 1 + signed(step_bytes + value_bytes)
