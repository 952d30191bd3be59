"""Small JSON files that carry their kind, format version and checksum, and the comparing of settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glove_ooc.system.arrays import Format, digest
from glove_ooc.system.errors import ConflictError, DamagedFileError
from glove_ooc.system.files import explained, publishing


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


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """How two recipes differ, in words. A key is an option, or the name of an input given by its digest."""

    def show(value: object) -> object:
        return "off" if value is None or value is False else "on" if value is True else value

    return "; ".join(
        f"{key} {show(stored.get(key))}, not {show(wanted.get(key))}" if key[0] == "-" else f"different {key}"
        for key in {**stored, **wanted}
        if stored.get(key) != wanted.get(key)
    )


def reusable(place: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether the work at `place` is the work wanted. If not, only `overwrite` lets it be replaced."""
    if (changes := differences(stored, wanted)) and not overwrite:
        raise ConflictError(
            f"{place} was made with {changes}: add --overwrite to replace it, or work in another place"
        )
    return not changes
