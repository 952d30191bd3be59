"""The rows of a vector file whose format is known, in batches.

A reader that is not `strict` passes on a word that is empty or not UTF-8 as it stands.
"""

import codecs
import io
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.inputs import reading
from glove_ooc.tabular.dialects import split_line
from glove_ooc.units import MIB
from glove_ooc.vectors.formats.parsing import (
    BAD_WORD_REMEDY,
    LineBlock,
    check_utf8,
    is_utf8,
    parse_lines,
    shown,
)
from glove_ooc.vectors.source import Batch
from glove_ooc.words import NEWLINE, Words

LONGEST_LINE = MIB
_LONGEST_WORD = 10_000
_REST_OF_NAME = re.compile(rb"[^\x00-\x1f]+")


@dataclass(frozen=True)
class TextLayout:
    """How the lines of a text file hold their vectors."""

    dim: int
    skip: int = 0  # the lines before the first row
    separator: str = ""  # of a table whose cells may be quoted, or have decimal commas
    labelled: bool = True  # whether a row starts with its word


def read_text(path: Path, layout: TextLayout, runtime: Runtime, strict: bool) -> Generator[Batch]:
    def parse(lines: LineBlock) -> Batch:
        if layout.separator:
            rows = (_plain_row(line, layout.separator) for line in io.BytesIO(lines.text))
            lines = replace(lines, text=b"".join(rows))
        return parse_lines(lines, layout.dim, labelled=layout.labelled, strict=strict)

    size = _piece_bytes(runtime)
    return runtime.map(parse, _lines(path, size, layout.skip), 8 * size + 2 * LONGEST_LINE)


def _plain_row(line: bytes, separator: str) -> bytes:
    """Put tabs between a row's cells: `"a";0,5;1` becomes `a<tab>0.5<tab>1`."""
    word, *values = split_line(line.rstrip(b"\n"), separator.encode())
    return word + b"\t" + b"\t".join(values).replace(b",", b".") + b"\n"


def _piece_bytes(runtime: Runtime) -> int:
    return max(1, min(2 * MIB, Share.VECTOR_TEXT.of(runtime.room)))


def _lines(path: Path, size: int, skip: int = 0) -> Generator[LineBlock]:
    """Yield blocks of whole lines, of about `size` bytes."""
    # Latin-1 leaves every byte as it is, while the wrapper makes all line ends alike.
    with reading(path) as stream, io.TextIOWrapper(stream, "latin-1") as file:
        for _ in range(skip):
            file.readline(LONGEST_LINE)
        first = skip + 1
        while start := file.read(size):
            rest = file.readline(LONGEST_LINE)
            text = (start + rest + "\n" * (not rest.endswith("\n"))).encode("latin-1")
            count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == NEWLINE))
            if len(rest) == LONGEST_LINE:
                raise InputError(f"{path}, line {first + count - 1}: a line of over 1 MiB is not a vector")
            yield LineBlock(path, first, text.removeprefix(codecs.BOM_UTF8) if first == 1 else text)
            first += count


def read_binary(path: Path, dim: int, offset: int, runtime: Runtime, strict: bool) -> Generator[Batch]:
    # The C tool ends a row with a newline, and gensim does not.
    row = re.compile(rb"\n?([^ \n]{0,%d}) (.{%d})" % (_LONGEST_WORD, 4 * dim), re.DOTALL)
    data, done = b"", 0
    with reading(path) as stream:
        stream.read(offset)
        while more := stream.read(_piece_bytes(runtime) // 8 + 1):
            data += more
            rows, at = [], 0
            while match := row.match(data, at):
                rows.append(match)
                at = match.end()
            values = np.frombuffer(bytearray().join(match[2] for match in rows), "<f4").reshape(-1, dim)
            words = b"".join(match[1] + b"\n" for match in rows)
            for k in np.flatnonzero(~_usual(values).all(axis=1)).tolist():
                _check_whole_name(rows[k], f"{path}, row {done + k + 1}")
            if strict and (not is_utf8(words) or b"\n\n" in b"\n" + words):
                k = next(k for k, match in enumerate(rows) if not (match[1] and is_utf8(match[1])))
                problem = "is not valid UTF-8" if rows[k][1] else "is missing"
                raise InputError(f"{path}, row {done + k + 1}: the word {problem}; {BAD_WORD_REMEDY}")
            yield Batch(Words.from_bytes(words), _finite(path, done, values))
            data, done = data[at:], done + len(rows)
            if len(data) > _LONGEST_WORD + 4 * dim + 2:
                break
    if data.strip():
        raise InputError(
            f"{path}, row {done + 1}: expected a word and {dim} binary values;"
            " the file is truncated or damaged, so copy it again"
        )


def _usual(values: Array) -> Array:
    """Tell whether each value has a size that training gives. Text, or bytes out of step, hardly ever has."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values)
        usual: Array = (sizes == 0) | ((sizes > 1e-15) & (sizes < 1e6))
    return usual


def _check_whole_name(row: re.Match[bytes], place: str) -> None:
    """Refuse a row of unusual values that become usual ones if the word goes on to a later space."""
    if row.string.startswith(b"\n", row.end()) or not (text := _REST_OF_NAME.match(row[2])):
        return
    for space in re.finditer(b" ", text[0]):
        name, rest = row[1] + b" " + text[0][: space.start()], row[2][space.end() :]
        if is_utf8(name) and _usual(np.frombuffer(rest, "<f4", len(rest) // 4)).all():
            raise InputError(
                f"{place}: the name {shown(name)} holds a space, which ends a word in this binary format;"
                " save the vectors as text, or with _ in place of spaces"
            )


def _finite(path: Path, done: int, values: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.require(values, np.float32, ["C", "W"])
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"{path}, row {done + finite.argmin() + 1}: a value is not finite; remove the row")
    return values


def read_matrix(path: Path, dim: int, dtype: np.dtype[Any], offset: int, runtime: Runtime) -> Iterator[Array]:
    row_bytes, done = dim * dtype.itemsize, 0
    with reading(path) as stream:
        stream.read(offset)
        while data := stream.read((_piece_bytes(runtime) // row_bytes + 1) * row_bytes):
            if len(data) % row_bytes:
                raise InputError(f"{path} is truncated in row {done + len(data) // row_bytes + 1}")
            yield _finite(path, done, np.frombuffer(data, dtype).reshape(-1, dim))
            done += len(data) // row_bytes


def listed_words(path: Path, strict: bool) -> Iterator[bytes]:
    """Yield the lines of a word list, less the empty ones."""
    for lines in _lines(path, MIB // 16):
        if strict:
            check_utf8(lines, BAD_WORD_REMEDY)
        yield from filter(None, lines.text.split(b"\n"))


def metadata_words(path: Path, strict: bool) -> Iterator[bytes]:
    """Yield the first column of the projector's metadata, which has a header if there are several."""
    lines = listed_words(path, strict)
    first = list(islice(lines, 1))
    return (line.partition(b"\t")[0] for line in lines) if b"\t" in b"".join(first) else chain(first, lines)


def label(path: Path, matrices: Iterator[Array], word_list: Path, names: Iterator[bytes]) -> Generator[Batch]:
    """Join rows of values to the `names` of a word list."""
    rows = 0
    for values in matrices:
        words = Words.from_bytes(b"".join(name + b"\n" for name in islice(names, len(values))))
        rows += len(words)
        if len(words) < len(values):
            raise InputError(f"{word_list} has {rows:,} words, and {path} has more rows: export them again")
        yield Batch(words, values)
    if next(names, None):
        raise InputError(f"{path} has {rows:,} rows, and {word_list} has more words: export them again")
