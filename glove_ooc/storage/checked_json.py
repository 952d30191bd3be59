"""Small JSON files that carry their kind, format version and checksum."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glove_ooc.errors import DamagedFileError
from glove_ooc.storage.arrays import Format, digest
from glove_ooc.storage.files import explained, publishing


def _checksum(record: Mapping[str, Any]) -> str:
    return f"{digest(json.dumps(record, sort_keys=True).encode()):016x}"


def write_record(path: Path, format: Format, content: Mapping[str, Any]) -> None:
    record = {"kind": format.kind, "version": format.version, **content}
    with publishing(path) as file:
        file.write(json.dumps({**record, "checksum": _checksum(record)}, indent=1).encode())


def read_record(path: Path, format: Format) -> dict[str, Any]:
    with explained("read", path):
        data = path.read_bytes()
    try:
        record: dict[str, Any] = json.loads(data)
        format.check(record, path)
        whole = record.pop("checksum") == _checksum(record)
    except (ValueError, KeyError, TypeError):
        whole = False
    if not whole:
        raise DamagedFileError(f"{path} is damaged or was not written by glove-ooc: it fails its checksum")
    return {name: value for name, value in record.items() if name not in ("kind", "version")}
