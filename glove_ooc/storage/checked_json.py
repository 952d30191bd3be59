"""JSON that carries its kind, format version and checksum: the header of a file, or a small file of its own.

    {"kind": "model", "version": 2, ..., "checksum": "24dab26bd380fb8d"}

`unseal` proves that a record is what was written, and brings it up to date. `parsed` then checks its types.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import xxhash

from glove_ooc.errors import DamagedFileError, InputError
from glove_ooc.storage import migrations
from glove_ooc.storage.files import explained, publishing
from glove_ooc.storage.migrations import Record
from glove_ooc.units import MIB

LARGEST_RECORD = 32 * MIB  # a manifest of the most partitions takes a fifth of this
_DEEPEST = 16
Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Format:
    """A kind of stored file, and the version that this release writes."""

    kind: str
    version: int


def digest(data: Any) -> int:
    return xxhash.xxh3_64_intdigest(data)


def damaged(path: Path, symptom: str) -> DamagedFileError:
    return DamagedFileError(f"{path} is damaged: {symptom}", path)


def checksum(record: Mapping[str, Any]) -> str:
    return f"{digest(json.dumps(record, sort_keys=True).encode()):016x}"


def seal(format: Format, content: Mapping[str, Any]) -> Record:
    record = {"kind": format.kind, "version": format.version, **content}
    return record | {"checksum": checksum(record)}


def unseal(text: bytes | str, format: Format, path: Path) -> Record:
    """The content of a sealed record, as today's version has it. Its "version" stays the stored one."""
    try:
        record: Record = json.loads(text) if len(text) <= LARGEST_RECORD else {}
        kind, version = record["kind"], record["version"]
        if kind != format.kind:
            raise InputError(f"{path} is not a {format.kind} file: it holds {kind!s:.40}", path)
        if version > format.version:
            raise DamagedFileError(
                f"{path} has {kind} format version {version}, and this glove-ooc reads up to"
                f" version {format.version}: upgrade glove-ooc",
                path,
            )
        sealed = "checksum" in record or (kind, version) not in migrations.UNSEALED
        whole = _shallow(record, _DEEPEST) and (not sealed or record.pop("checksum") == checksum(record))
    except (ValueError, KeyError, TypeError, RecursionError):
        whole = False
    if not whole:
        raise DamagedFileError(
            f"{path} is damaged or was not written by glove-ooc: it fails its checksum", path
        )
    try:
        for earlier in range(version, format.version):
            record = migrations.STEPS[kind, earlier](record)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, f"it is not what version {version} stored ({error})") from error
    del record["kind"]
    migrations.rename_options(record)
    return record


def _shallow(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_shallow(item, depth - 1) for item in items)


def parsed(kind: type[Parsed], value: object, path: Path) -> Parsed:
    """JSON from `path` as a dataclass or any other type. A `__post_init__` may refuse it by `ValueError`."""
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
        raise damaged(path, f"{error!s:.200}") from error


def write_record(path: Path, format: Format, content: Mapping[str, Any]) -> None:
    with publishing(path) as file:
        file.write(json.dumps(seal(format, content), indent=1).encode())


def read_record(path: Path, format: Format) -> Record:
    with explained("read", path), path.open("rb") as file:
        return unseal(file.read(min(path.stat().st_size, LARGEST_RECORD) + MIB), format, path)
