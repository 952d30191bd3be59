"""What a Python caller's corpus is: paths, lines, lists of tokens, or a table."""

import itertools
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from glove_ooc.corpus.files import File, Stream, find_files
from glove_ooc.corpus.tokenizers.characters import BOM
from glove_ooc.errors import InputError, UsageError
from glove_ooc.storage import buffers
from glove_ooc.storage.decoding import to_utf8
from glove_ooc.tabular import Wanted
from glove_ooc.tabular.frames import PythonTable, is_frame

_WHITESPACE = re.compile(r"\s")
_LINE_ENDS = re.compile(r"[\r\n]")
_LIKE_A_PATH = re.compile(r"\S*[/\\]\S+|.*\w\.(txt|csv|tsv|jsonl?|parquet|arrow|gz|bz2|xz|zst|zip|tar)")
_PUNCTUATION = (".", "..", "/", "-")  # as paths these always exist, and they are also common lines


class ArrowStream(Protocol):
    """A table of Arrow, Polars, DuckDB and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


CorpusSource: TypeAlias = (
    str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Iterable[str | int]] | ArrowStream
)


class Lines(Stream):
    """Text from Python, which is neither compressed nor encoded."""


class TokenLists(Lines):
    """Lists of tokens from Python. They are joined by spaces, and must be split at those alone."""


def find_sources(
    source: CorpusSource, wanted: Wanted, exclude: Sequence[Path]
) -> list[File | Stream] | PythonTable:
    settings = wanted.settings
    if isinstance(source, str | os.PathLike):
        return find_files([source], exclude, settings)
    if is_frame(source):
        return PythonTable(source, wanted)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise UsageError(
            f"a corpus is a path, paths, lines, token lists or a table, not {type(source).__name__}"
        )
    if isinstance(source, list | tuple) and _are_paths(source):
        return find_files(source, exclude, settings)
    rest: Iterator[Any] = iter(source)
    first = list(itertools.islice(rest, 1))
    items = itertools.chain(first, rest)
    if first and isinstance(first[0], os.PathLike):
        return find_files(items, exclude, settings)
    if first and isinstance(first[0], Mapping):
        return PythonTable(items, wanted)
    if first and settings.column and (isinstance(source, Mapping) or not isinstance(first[0], str)):
        raise UsageError("--column needs a DataFrame, an Arrow table, dicts with a row each, or files")
    if first and not isinstance(first[0], str):
        if settings.delimiter:
            raise UsageError("--delimiter splits lines, and the corpus is lists of tokens")
        return [TokenLists("the corpus", _encoded(map(_joined, items, itertools.count(1))))]
    lines: Iterable[str] = map(_line, items, itertools.count(1))
    if wanted.every_row and not settings.columns:
        lines = (_LINE_ENDS.sub(" ", line.rstrip("\r\n")) for line in lines)
    return [Lines("the corpus", _encoded(lines))]


def _are_paths(items: Sequence[Any]) -> bool:
    """Tell whether a list holds paths: if one exists, or if all look like paths, though none exists."""
    if any(isinstance(item, os.PathLike) for item in items):
        return True
    if not items or not isinstance(items[0], str):
        return False
    names = [item for item in items if isinstance(item, str) and item not in _PUNCTUATION]
    if all(map(_LIKE_A_PATH.fullmatch, names)):
        return True
    # Path.exists raises for a long line.
    if (found := next(filter(os.path.exists, names), None)) is None:
        return False
    if line := next((name for name in names if " " in name and not os.path.lexists(name)), None):
        raise InputError(
            f"cannot read {line:.60}: No such file. The corpus was taken for paths, since {found} exists:"
            " if it is lines, pass iter(lines)"
        )
    return True


def _line(item: object, number: int) -> str:
    if not isinstance(item, str):
        raise InputError(f"item {number} of the corpus is a {type(item).__name__}, among lines of type str")
    return item


def _joined(item: Any, number: int) -> str:
    try:
        if isinstance(item, str | bytes | bytearray | Mapping):
            raise TypeError
        tokens = item.tolist() if isinstance(item, np.ndarray) else list(item)
        if set(map(type, tokens)) - {str}:
            tokens = list(map(_token, tokens))
        letters = "".join(tokens)
    except TypeError:
        raise InputError(
            f"item {number} of the corpus is {item!r:.60}: give only lines (str), or only lists of tokens"
            " (str or int)"
        ) from None
    if _WHITESPACE.search(letters):
        token = next(filter(_WHITESPACE.search, tokens))
        raise InputError(
            f"the token {token!r:.60} in item {number} of the corpus holds whitespace, which no vector file"
            " can keep: split it, or join its parts with _"
        )
    return " ".join(tokens).replace(BOM, "")


def _token(token: Any) -> Any:
    whole = type(token) is int or (isinstance(token, numbers.Integral) and not isinstance(token, bool))
    return str(token) if whole else token


def _encoded(lines: Iterable[str]) -> Iterator[bytes]:
    block = bytearray()
    for line in lines:
        for start in range(0, len(line) + 1, buffers.BLOCK_BYTES):
            if len(block) >= buffers.BLOCK_BYTES:
                yield bytes(block)
                block.clear()
            block += to_utf8(line[start : start + buffers.BLOCK_BYTES])
        if not line.endswith("\n"):
            block += b"\n"
    yield bytes(block)
