"""JSON Lines to the text of one field."""

import io
import itertools
from collections.abc import Iterator

import orjson

from glove_ooc.errors import InputError
from glove_ooc.runtime.streams import printable
from glove_ooc.settings import TextSettings
from glove_ooc.text.characters import BOM
from glove_ooc.text.decoding import BLOCK_BYTES, bad_byte, file_of, first_bad
from glove_ooc.units import MIB

MAX_RECORD_BYTES = 16 * MIB
_SKIP = "--errors skip drops such records"


def field_text(blocks: Iterator[bytes], name: str, settings: TextSettings) -> Iterator[bytes]:
    """Each record's field and a newline. As with bad lines, a NUL stands for a skipped record."""
    for number, record in enumerate(_lines(blocks), 1):
        try:
            text = _field(record, f"{name}, line {number}", settings)
        except InputError:
            if settings.errors != "skip":
                raise
            text = "\0"
        for start in range(0, len(text), BLOCK_BYTES):
            yield text[start : start + BLOCK_BYTES].encode()
        yield b"\n"


def _lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Lines without their ends. Of one that is too long, only enough to tell."""
    file = io.TextIOWrapper(file_of(blocks), "latin-1")  # for its three kinds of line end
    while line := file.readline(MAX_RECORD_BYTES + 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(BLOCK_BYTES)
        record = line.removesuffix("\n").encode("latin-1")
        del line, rest
        yield record


def _field(record: bytes, place: str, settings: TextSettings) -> str:
    if len(record) > MAX_RECORD_BYTES:
        raise InputError(f"{place} is a JSON record of over {MAX_RECORD_BYTES // MIB} MiB: {_SKIP}")
    record = record.removeprefix(BOM.encode())
    if not record or record.isspace():
        return ""
    fields, wanted = _parse(record, place, settings), settings.json_field
    if not isinstance(fields, dict):
        raise InputError(f"{place} is not a JSON object, which --json-field needs on each line; {_SKIP}")
    if wanted not in fields:
        names = printable(", ".join(itertools.islice(fields, 10)))[:200] or "none"
        raise InputError(f"{place} has no field {wanted!r} (it has {names}): check --json-field; {_SKIP}")
    text = fields[wanted]
    if not isinstance(text, str):
        raise InputError(f"{place} has a field {wanted!r} that is not a string: check --json-field; {_SKIP}")
    if "\0" in text and settings.errors != "replace":
        raise InputError(f"{place} has a NUL in its field {wanted!r}: use --errors replace or --errors skip")
    return text


def _parse(record: bytes, place: str, settings: TextSettings) -> object:
    try:
        return orjson.loads(record)
    except orjson.JSONDecodeError as error:
        if (at := first_bad(record)) is None:
            raise InputError(
                f"{place} is not JSON ({error.msg}, column {error.colno}): --json-field needs one whole"
                f" object on each line; {_SKIP}"
            ) from None
        if settings.errors != "replace":
            raise InputError(bad_byte(place, record, at, settings)) from None
    return _parse(record.replace(b"\0", b"\xff").decode(errors="replace").encode(), place, settings)
