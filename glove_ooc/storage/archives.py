"""The content of a file, and the files in a zip or tar archive."""

import array
import contextlib
import functools
import os
import posixpath
import stat
import tarfile
import zipfile
from collections import deque
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.storage.buffers import blocks_of, file_of, spooled
from glove_ooc.storage.compression import MAGIC_BYTES, compression_of, decompressed, unpacking

_PREFIX_BYTES = 4096
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MAGIC, _TAR_MAGIC_AT = (b"ustar\0", b"ustar  \0"), 257
# The records that end a large zip and any zip, and where in them the size of its directory is.
_ZIP_ENDS, _ZIP_TAIL_BYTES = ((b"PK\x06\x06", 40, 48), (b"PK\x05\x06", 12, 16)), 1 << 16
_BYTES_PER_LISTED_BYTE = 12
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}  # of .xlsx, .docx, .ods, .epub and the like
_ENCRYPTED, _UTF8_NAME = 1, 1 << 11  # flags of a zip's member
_LISTED_TAR_BYTES = 16 << 20  # a compressed tar is unpacked twice up to this size, to list it first


class Content:
    """The bytes of a file or of an archive's member, decompressed. Closing this leaves `raw` open.

    `path` is the file's, if it is one on disk. Content `as_it_is` is never taken for an archive of any kind.
    """

    def __init__(self, raw: IO[bytes], name: str, path: str | None = None, as_it_is: bool = False) -> None:
        self.name, self._raw, self.path, self.as_it_is = name, raw, path, as_it_is
        with unpacking(name):
            suffix = "" if as_it_is else compression_of(name, cast(Any, raw).peek(MAGIC_BYTES))
        self.compressed = bool(suffix)
        self.plain_path = None if suffix else path  # where these very bytes can be read in any order
        self._decompressing = decompressed(raw, suffix, name)
        self._unread = ((block, raw.tell()) for block in self._decompressing)
        self._early = deque[tuple[bytes, int]]()
        self._prefix: bytes | None = None
        self.position = 0  # in the stored bytes, after the blocks handed out
        self.check: Callable[[], None] = lambda: None  # is called between blocks, and may raise to stop

    def close(self) -> None:
        self._decompressing.close()

    @property
    def prefix(self) -> bytes:
        """The first few thousand bytes. Ask before any block is taken."""
        if self._prefix is None:
            self.read_ahead(_PREFIX_BYTES - sum(len(block) for block, _ in self._early))
            self._prefix = b""
            for block, _ in self._early:
                self._prefix += block[: _PREFIX_BYTES - len(self._prefix)]
        return self._prefix

    def read_ahead(self, size: int, enough: Callable[[], bool] = bool) -> None:
        while size > 0 and not enough() and (item := next(self._unread, None)):
            self._early.append(item)
            size -= len(item[0])

    def skip_to(self, offset: int) -> int:
        """Go to `offset` if that takes no reading. Returns the bytes skipped."""
        if not (offset and self.plain_path):
            return 0
        self._early.clear()
        self._unread = ((block, self._raw.tell()) for block in decompressed(self._raw, "", self.name))
        self.position = self._raw.seek(offset)
        return offset

    def blocks(self) -> Iterator[bytes]:
        while item := self._early.popleft() if self._early else next(self._unread, None):
            self.check()
            block, self.position = item
            yield block

    @contextlib.contextmanager
    def seekable(self, scratch: Path | None) -> Iterator[IO[bytes]]:
        """The content as a file on disk: itself, or else an unnamed copy in `scratch`."""
        with (
            Path(self.plain_path).open("rb")
            if self.plain_path
            else spooled(self.blocks(), self.name, scratch) as file
        ):
            yield file

    @property
    def is_zip(self) -> bool:
        return self.prefix.startswith(_ZIP_MAGIC)

    @property
    def is_archive(self) -> bool:
        return not self.as_it_is and (self.is_zip or self.prefix.startswith(_TAR_MAGIC, _TAR_MAGIC_AT))


def listing_bytes(path: str) -> int:
    """The memory that `members` takes to list the file at `path`, if it is a zip: by its directory's size."""
    with unpacking(path), Path(path).open("rb") as file:
        if not file.read(MAGIC_BYTES).startswith(_ZIP_MAGIC):
            return 0
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _ZIP_TAIL_BYTES))
        tail = file.read()
    for magic, start, stop in _ZIP_ENDS:
        if (at := tail.rfind(magic)) >= 0 and (
            listed := int.from_bytes(tail[at + start : at + stop], "little")
        ) < size:
            return _BYTES_PER_LISTED_BYTE * listed
    return 0


def members(archive: Content, scratch: Path | None = None) -> Generator[tuple[str, IO[bytes]]]:
    """The path and the stored bytes of each regular file in an archive, each good until the next is taken.

    A zip's come in the order of their paths, and a tar's as they are stored. Hidden names are left out,
    and so is a file that a later one of its name replaces.
    """
    with (
        unpacking(archive.name),
        contextlib.closing(_zipped(archive, scratch) if archive.is_zip else _tarred(archive)) as found,
    ):
        for path, file in found:
            steps = [step for step in path.split("/") if step not in ("", ".", "..")]
            if not any(step.startswith(".") for step in steps):
                yield "/".join(steps), file


def _zipped(archive: Content, scratch: Path | None) -> Generator[tuple[str, IO[bytes]]]:
    with archive.seekable(scratch) as file, zipfile.ZipFile(file) as opened:
        if _DOCUMENT_PARTS.intersection(opened.namelist()):
            raise InputError(f"{archive.name} is a spreadsheet or a document: save it as CSV or plain text")
        latest = {_zip_name(member): member for member in opened.infolist()}
        for name in sorted(latest, key=os.fsencode):
            member = latest[name]
            if member.flag_bits & _ENCRYPTED:
                raise InputError(f"{archive.name} needs a password: unpack it first")
            if not (name.endswith("/") or stat.S_ISLNK(member.external_attr >> 16)):
                with _zip_member(opened, member, archive) as stream:
                    yield name, file_of(_advancing(stream, member, archive))


def _zip_name(member: zipfile.ZipInfo) -> str:
    """Return a member's path. Unix tools store UTF-8 without its flag, and some on Windows backslashes."""
    name = member.filename.replace("\\", "/")
    with contextlib.suppress(UnicodeError):
        return name if member.flag_bits & _UTF8_NAME else name.encode("cp437").decode()
    return name


def _zip_member(opened: zipfile.ZipFile, member: zipfile.ZipInfo, archive: Content) -> IO[bytes]:
    try:
        return opened.open(member)
    except NotImplementedError:  # such as Deflate64, which Windows uses for large files
        raise InputError(
            f"{archive.name} is compressed in a way that Python lacks: unpack it first"
        ) from None


def _advancing(stream: IO[bytes], member: zipfile.ZipInfo, archive: Content) -> Iterator[bytes]:
    """A member's blocks, which move the archive's position on by their share of the stored bytes."""
    for block in blocks_of(stream):
        if archive.plain_path:
            archive.position += len(block) * member.compress_size // member.file_size
        yield block


def _tarred(archive: Content) -> Generator[tuple[str, IO[bytes]]]:
    replaced, names = frozenset[int](), array.array("q")
    if archive.path and (
        (status := Path(archive.path).stat()).st_size <= _LISTED_TAR_BYTES or archive.plain_path
    ):
        replaced = _replaced_files(archive.path, (status.st_ino, status.st_size, status.st_mtime_ns))
    with tarfile.open(fileobj=file_of(archive.blocks()), mode="r|") as opened:
        for number, member in enumerate(_tar_files(opened)):
            if number not in replaced and (stream := opened.extractfile(member)):
                names.append(_name_hash(member))
                yield member.name, stream
        if len(np.unique(names)) < len(names):
            raise InputError(f"{archive.name} holds several versions of a file: unpack it first")
        # tarfile takes a cut or damaged header for the end, where a true end has only zeros.
        endings = {bool(block.strip(b"\0")) for block in blocks_of(cast(Any, opened.fileobj))}
        if endings != {False}:
            raise EOFError("it lacks the end of a tar archive")


@functools.lru_cache(maxsize=4)
def _replaced_files(path: str, version: object) -> frozenset[int]:
    """Number the files of a tar that were added again later, as `tar -u` does."""
    with Path(path).open("rb") as raw, contextlib.closing(Content(raw, path)) as content:
        file, mode = (file_of(content.blocks()), "r|") if content.compressed else (raw, "r:")
        with tarfile.open(fileobj=file, mode=cast(Any, mode)) as opened:
            names = np.fromiter(map(_name_hash, _tar_files(opened)), np.int64)
    order = names.argsort(kind="stable")
    return frozenset(order[:-1][np.diff(names[order]) == 0].tolist())


def _tar_files(opened: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while member := opened.next():
        cast(Any, opened).members.clear()  # it would keep them all
        if member.isfile():
            yield member


def _name_hash(member: tarfile.TarInfo) -> int:
    return hash(posixpath.normpath(member.name))
