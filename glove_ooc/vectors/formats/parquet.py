"""Vectors in Parquet, ours or anyone's: a column of words, and one of lists of numbers."""

import json
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from glove_ooc.errors import InputError, UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.storage.checked_json import damaged
from glove_ooc.storage.compression import unpacking
from glove_ooc.storage.inputs import opened_content
from glove_ooc.tabular import Rows, Wanted, read_table
from glove_ooc.tabular.arrays import pa, pc, pq, to_numpy, words_of
from glove_ooc.tabular.cells import is_list
from glove_ooc.tabular.memory import BATCHES_BYTES
from glove_ooc.vectors.formats.parsing import BAD_WORD_REMEDY, is_utf8
from glove_ooc.vectors.source import Batch
from glove_ooc.words import NEWLINE, Words

PARQUET_MAGIC = b"PAR1"
DESCRIPTION = "glove_ooc"  # the footer's key for what our own files say of their vectors
_WORD, _VECTOR, _COUNT, _SCALE = "word", "vector", "count", "scale"


class _Description(msgspec.Struct):
    text: dict[str, Any] | None = None
    phrases: str = ""
    made: dict[str, Any] = {}


class ParquetVectors:
    """A Parquet file whose columns have been chosen."""

    def __init__(self, path: Path) -> None:
        with opened_content(path) as content, content.seekable(None) as file, unpacking(str(path), "Parquet"):
            opened = pq.ParquetFile(file)
            schema, footer, self.rows = (
                opened.schema_arrow,
                opened.metadata.metadata or {},
                opened.metadata.num_rows,
            )
        self._path, self._columns = path, _chosen_columns(path, list(schema))
        try:
            described = msgspec.convert(json.loads(footer.get(DESCRIPTION.encode(), "{}")), _Description)
            self.text = TextSettings.from_recipe(described.text) if described.text else None
            self.phrases, self.origin = Words.of(described.phrases.split("\n")[:-1]), described.made
        except (ValueError, UsageError, msgspec.ValidationError) as error:
            raise damaged(path, "its footer does not describe its vectors") from error
        self.dim: int = (
            getattr(schema.field(self._columns[1]).type, "list_size", None) or self._first_length()
        )

    def _first_length(self) -> int:
        with closing(read_table(self._path, Wanted(self._columns[1:2], TextSettings()))) as batches:
            return next((int(_lengths(rows.columns[0])[0]) for rows in batches), 0)

    def read(self, runtime: Runtime, strict: bool) -> Generator[Batch]:
        """Yield the rows. `runtime` is the share for batches, beside what any table's reader sets aside."""

        def require(size: int, purpose: str) -> None:
            room_for = Share.VECTOR_BATCHES.room_for
            replace(runtime, room=room_for(runtime.room)).require(room_for(size - BATCHES_BYTES), purpose)

        # Bad bytes are left in the words, as the readers of the other formats leave them.
        wanted = Wanted(self._columns, TextSettings(errors="replace"), require=require)
        with closing(read_table(self._path, wanted)) as batches:
            for rows in batches:
                numbers = dict(zip(self._columns[2:], rows.columns[2:], strict=True))
                counts = to_numpy(numbers[_COUNT], np.int64).clip(0) if _COUNT in numbers else None
                scales = to_numpy(numbers[_SCALE], np.float32, np.nan) if _SCALE in numbers else None
                yield Batch(_words(rows, strict), self._values(rows, scales), counts)

    def _values(self, rows: Rows, scales: Array | None) -> Array:
        _refuse(rows, _lengths(rows.columns[1]) != self.dim, f"does not have {self.dim} values: remove it")
        values = to_numpy(pc.list_flatten(rows.columns[1]), np.float32, np.nan).reshape(-1, self.dim)
        with np.errstate(over="ignore", invalid="ignore"):
            values = values.copy() if scales is None else values * scales[:, None]
        _refuse(
            rows,
            np.asarray(~np.isfinite(values).all(axis=1)),
            "has a value that is missing or not finite: remove it",
        )
        return values


def _chosen_columns(path: Path, fields: Sequence[Any]) -> list[str]:
    """Return the names of the words and the vectors, and then those of any counts and scales."""
    kinds = {field.name: getattr(field.type, "storage_type", field.type) for field in fields}
    vectors = [name for name, kind in kinds.items() if is_list(kind) and _is_number(kind.value_type)]
    plain = [name for name, kind in kinds.items() if not kind.num_fields and name not in (_COUNT, _SCALE)]
    texts = [name for name in plain if "string" in str(kinds[name])]
    chosen = []
    for usual, found, what in (
        (_WORD, plain if _WORD in plain else texts or plain, "words"),
        (_VECTOR, vectors, "lists of numbers"),
    ):
        if usual not in found and len(found) != 1:
            problem = f"several columns that may be its {what}" if found else f"no column of {what}"
            raise InputError(f"{path} has {problem}: vectors need the columns {_WORD!r} and {_VECTOR!r}")
        chosen.append(usual if usual in found else found[0])
    counted = _COUNT in kinds and pa.types.is_integer(kinds[_COUNT])
    scaled = (
        _SCALE in kinds and _is_number(kinds[_SCALE]) and pa.types.is_integer(kinds[chosen[1]].value_type)
    )
    return chosen + [_COUNT] * counted + [_SCALE] * scaled


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _lengths(lists: Any) -> Array:
    return to_numpy(pc.list_value_length(lists), np.int64)


def _words(rows: Rows, strict: bool) -> Words:
    words = words_of(rows.text(0).text)
    line_ends = np.add.reduceat(words.text == NEWLINE, words.offsets[:-1], dtype=np.int64)
    _refuse(rows, line_ends > 1, "has a line end in its word: replace it")
    if strict and (1 in np.diff(words.offsets) or not is_utf8(words.text.tobytes())):
        bad = np.array([not (word and is_utf8(word)) for word in words.encoded()])
        _refuse(rows, bad, f"has a word that is missing or not UTF-8; {BAD_WORD_REMEDY}")
    return words


def _refuse(rows: Rows, bad: Array, problem: str) -> None:
    if bad.any():
        raise InputError(f"{rows.place(int(bad.argmax()))} {problem}")
