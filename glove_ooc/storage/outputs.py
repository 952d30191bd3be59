"""Writing a command's results: to files, which may be compressed, or to devices."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, cast

from glove_ooc.runtime.streams import Write, as_bytes
from glove_ooc.storage.devices import device_writer, names_file
from glove_ooc.storage.direct import Output
from glove_ooc.storage.files import explained, publishing, withdraw
from glove_ooc.storage.inputs import compression
from glove_ooc.units import MIB

# Higher levels gain little on digits, and xz's default alone would take 94 MiB.
_LEVELS = {".gz": 1, ".bz2": 9, ".xz": 1, ".zst": 3}
COMPRESSOR_BYTES = 12 * MIB
_STEP = MIB // 4


def compressor_bytes(paths: Iterable[Path]) -> int:
    """The memory that compressing takes while these files are written."""
    return COMPRESSOR_BYTES * sum(1 for path in paths if compression(path))


@contextlib.contextmanager
def writing(paths: Sequence[Path | None], *, as_one: bool = False) -> Iterator[list[Write]]:
    """A writer for each path, where None is standard output.

    No file takes its name before all are complete and on disk, and the first takes it last. Files that are
    read `as_one` lose the earlier first file beforehand, so that a kill leaves no mix of old and new to load.
    """
    with contextlib.ExitStack() as renames:
        files = {p: renames.enter_context(publishing(p)) for p in paths if names_file(p)}
        with contextlib.ExitStack() as open_:
            yield [open_.enter_context(_file(p, files[p]) if p in files else device_writer(p)) for p in paths]
        if as_one and (first := paths[0]) in files:
            withdraw(first)


@contextlib.contextmanager
def _file(path: Path, file: Output) -> Iterator[Write]:
    with explained("write", path):
        with _compressing(file, compression(path)) as put:

            def write(data: Any) -> None:
                with explained("write", path):
                    put(as_bytes(data))

            yield write
        file.sync()


@contextlib.contextmanager
def _compressing(file: Output, suffix: str) -> Iterator[Callable[[memoryview], object]]:
    if not suffix:
        yield file.write
        return
    from xopen import xopen  # it loads several libraries, which most commands do not need

    waiting = bytearray()

    def put(data: memoryview) -> None:
        """A compressor's output depends on how its input is cut, so the cuts are always the same."""
        while len(data) >= (missing := _STEP - len(waiting)):
            stream.write(waiting + data[:missing])
            waiting.clear()
            data = data[missing:]
        waiting.extend(data)

    with xopen(cast(BinaryIO, file), "wb", _LEVELS[suffix], threads=0, format=suffix[1:]) as stream:
        yield put
        stream.write(waiting)
