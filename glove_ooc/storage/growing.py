"""A matrix of float32 that grows in a scratch folder, row after row, and ends as a `.npy` file.

`rows.npy` has space for NumPy's header, and then the rows. `rows.json` says how many of them are on disk for
certain, with their digest and a note of the writer's. A resume drops whatever lies beyond those. It also
lists some earlier such *marks*, to which the matrix can be taken back.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage import files
from glove_ooc.storage.checked_json import Format, damaged, parsed, read_record, write_record
from glove_ooc.storage.devices import names_file
from glove_ooc.storage.direct import Output
from glove_ooc.storage.inputs import compression
from glove_ooc.storage.npy import matrix_header
from glove_ooc.storage.outputs import writing
from glove_ooc.units import MIB

GROWING_NAMES = (r"rows\.npy", r"rows\.json")
_STORED = Format("stored rows", 1)
_HEADER_BYTES = 128  # NumPy pads its header so that any number of rows fits
_BLOCK_BYTES = MIB
_MARKS = 64  # the latest, which are kept


@dataclass(frozen=True)
class _Mark:
    rows: int
    digest: str
    note: dict[str, Any]


@dataclass(frozen=True)
class _StoredRows(_Mark):
    marks: tuple[_Mark, ...] = ()


class GrowingMatrix:
    """Open one with `growing_matrix`. `note` is that of the last `store`, or None if this is a new start."""

    def __init__(self, file: Output, path: Path, dim: int) -> None:
        self._file, self._path, self._record, self._dim = file, path, path.with_suffix(".json"), dim
        self._rows, self._digest = 0, xxhash.xxh3_64()
        self.note: dict[str, Any] | None = None
        self._marks: tuple[_Mark, ...] = ()

    def resume(self, runtime: Runtime) -> None:
        if self._record.exists():
            stored = parsed(_StoredRows, read_record(self._record, _STORED), self._record)
            self._rows, self.note, self._marks = stored.rows, stored.note, stored.marks
            for block in self._blocks("checking", runtime):
                self._digest.update(block)
            if self._digest.hexdigest() != stored.digest:
                raise damaged(self._path, "its rows fail their checksum")
        self._file.truncate(self._file.seek(_HEADER_BYTES + 4 * self._dim * self._rows))

    def _blocks(self, label: str, runtime: Runtime) -> Iterator[bytes]:
        left = 4 * self._dim * self._rows
        with self._path.open("rb") as file, runtime.report.progress(label, left, "B") as advance:
            file.seek(_HEADER_BYTES)
            while block := file.read(min(left, _BLOCK_BYTES)):
                runtime.stop.check()
                left -= len(block)
                advance(len(block))
                yield block

    def append(self, rows: Array) -> None:
        data = np.ascontiguousarray(rows, "<f4").reshape(-1).view(np.uint8).data
        self._file.write(data)
        self._digest.update(data)
        self._rows += len(rows)

    def mark(self, note: Mapping[str, Any]) -> None:
        """Remember the rows so far for `rewind_matrix`, from the next `store` on."""
        self._marks = (*self._marks, _Mark(self._rows, self._digest.hexdigest(), dict(note)))[-_MARKS:]

    def store(self, note: Mapping[str, Any]) -> None:
        """Make the rows so far survive a kill or a power cut."""
        self._file.sync()
        write_record(
            self._record,
            _STORED,
            asdict(_StoredRows(self._rows, self._digest.hexdigest(), dict(note), self._marks)),
        )

    def publish(self, output: Path | None, runtime: Runtime) -> None:
        """Move the file to `output`, or copy it where it cannot be moved. None is standard output."""
        header = matrix_header(self._rows, self._dim)
        assert len(header) == _HEADER_BYTES
        if names_file(output) and not compression(output) and files.can_move(self._path, output):
            self._file.seek(0)
            self._file.write(header)
            self._file.close()
            files.move(self._path, output)
            return
        with writing([output]) as (write,):
            write(header)
            for block in self._blocks("writing", runtime):
                write(block)


def rewind_matrix(folder: Path, holds: Callable[[dict[str, Any]], bool]) -> None:
    """Take the stored rows back to the latest place whose note still `holds`, or else to none."""
    if (record := folder / "rows.json").exists():
        stored = parsed(_StoredRows, read_record(record, _STORED), record)
        if marks := [mark for mark in (*stored.marks, stored) if holds(mark.note)]:
            *earlier, last = marks
            write_record(
                record, _STORED, asdict(_StoredRows(last.rows, last.digest, last.note, tuple(earlier)))
            )
        else:
            files.remove(record)


@contextlib.contextmanager
def growing_matrix(folder: Path, dim: int, runtime: Runtime, *, afresh: bool) -> Iterator[GrowingMatrix]:
    path = folder / "rows.npy"
    if afresh or not path.exists():  # it may have been published just before a kill
        files.remove(path.with_suffix(".json"))
    with files.explained("write", path):
        path.touch()
        with Output(path, new=False) as file:
            matrix = GrowingMatrix(file, path, dim)
            matrix.resume(runtime)
            yield matrix
