"""Vector files of every format: which one a file is, by its contents, and its rows."""

import codecs
import io
import re
import statistics
import tokenize
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_DIM
from glove_ooc.storage.inputs import plain_name, reading
from glove_ooc.text.words import NEWLINE, Words
from glove_ooc.units import MIB
from glove_ooc.vectors.formats.naming import metadata_path, word_list_path
from glove_ooc.vectors.formats.parsing import LineBlock, check_utf8, count_values, parse_lines, shown
from glove_ooc.vectors.source import Batch

_LONGEST_LINE = MIB
_LONGEST_WORD = 10_000
_SAMPLE_LINES = 9
_HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(\r\n|\r|\n|\Z)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_OTHER_FILES = {
    b"\x89HDF": "an HDF5 file, such as counts: train a model from it",
    b"\xba\x16\x4f\x2f": "a fastText model: use its .vec file",
    b"\x80": "a Python pickle: write it out with gensim's save_word2vec_format",
    b"PK\x03\x04": "a zip archive: unpack it",
    codecs.BOM_UTF16_LE: "UTF-16: convert it to UTF-8",
    codecs.BOM_UTF16_BE: "UTF-16: convert it to UTF-8",
}


@dataclass(frozen=True)
class VectorFile:
    dim: int
    rows: int | None  # as the header declares
    read: Callable[[Runtime], Generator[Batch]]  # batches may be empty, and may repeat words


def recognise(path: Path) -> VectorFile:
    with reading(path) as stream:
        sample = stream.read(_LONGEST_LINE)
    if sample.startswith(np.lib.format.MAGIC_PREFIX):
        return _recognise_npy(path, io.BytesIO(sample))
    for magic, what in _OTHER_FILES.items():
        if sample.startswith(magic):
            raise InputError(f"{path} is not a vector file that can be read, but {what}")
    start = len(codecs.BOM_UTF8) if sample.startswith(codecs.BOM_UTF8) else 0
    header = _HEADER.match(sample, start)
    body = sample[header.end() if header else start :]
    lines = re.split(rb"[\r\n]+", body.strip(), maxsplit=_SAMPLE_LINES)[:_SAMPLE_LINES]
    if not header and b" " not in lines[0] and metadata_path(path).is_file():
        dim = _checked_dim(path, len(lines[0].split()))
        return VectorFile(dim, None, partial(_read_projector, path, dim))
    if not header:
        if not (dim := statistics.mode(map(count_values, lines))):
            found = f"it begins {shown(lines[0])}, not with a word and numbers" if lines[0] else "it is empty"
            raise InputError(f"{path} is not a vector file: {found}")
        return VectorFile(_checked_dim(path, dim), None, partial(_read_text, path, dim, 0))
    rows, dim = int(header[1]), _checked_dim(path, int(header[2]))
    # The bytes of a binary value can spell a short number by chance, but hardly twice.
    spelled = count_values(lines[0]) >= dim and (dim > 1 or all(map(count_values, lines[:2])))
    if not spelled and (plain_name(path).endswith(".bin") or not _is_text(body[:4096])):
        return VectorFile(dim, rows, partial(_read_binary, path, dim, header.end()))
    return VectorFile(dim, rows, partial(_read_text, path, dim, len(header[0].splitlines())))


def _is_text(sample: bytes) -> bool:
    return not _CONTROL.search(sample) and "\ufffd" not in sample.decode(errors="replace")[:-1]


def _checked_dim(path: Path, dim: int) -> int:
    if not 1 <= dim <= 2 * MAX_DIM:
        raise InputError(f"{path} has {dim:,} values in a row, and only 1 to {2 * MAX_DIM:,} can be read")
    return dim


def _piece_bytes(runtime: Runtime) -> int:
    return max(1, min(2 * MIB, Share.VECTOR_TEXT.of(runtime.room)))


def _lines(path: Path, size: int, skip: int = 0) -> Generator[LineBlock]:
    """Pieces of whole lines, of about `size` bytes."""
    # Latin-1 leaves every byte as it is, while the wrapper makes all line ends alike.
    with reading(path) as stream, io.TextIOWrapper(stream, "latin-1") as file:
        for _ in range(skip):
            file.readline(_LONGEST_LINE)
        first = skip + 1
        while start := file.read(size):
            rest = file.readline(_LONGEST_LINE)
            text = (start + rest + "\n" * (not rest.endswith("\n"))).encode("latin-1")
            count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == NEWLINE))
            if len(rest) == _LONGEST_LINE:
                raise InputError(f"{path}, line {first + count - 1}: a line of over 1 MiB is not a vector")
            yield LineBlock(path, first, text.removeprefix(codecs.BOM_UTF8) if first == 1 else text)
            first += count


def _read_text(path: Path, dim: int, skip: int, runtime: Runtime, labelled: bool = True) -> Generator[Batch]:
    size = _piece_bytes(runtime)
    parse = partial(parse_lines, dim=dim, labelled=labelled)
    return runtime.map(parse, _lines(path, size, skip), 8 * size + 2 * _LONGEST_LINE)


def _read_binary(path: Path, dim: int, offset: int, runtime: Runtime) -> Generator[Batch]:
    # The C tool ends a row with a newline, and gensim does not.
    row = re.compile(rb"\n?([^ \n]{1,%d}) (.{%d})" % (_LONGEST_WORD, 4 * dim), re.DOTALL)
    data, done = b"", 0
    with reading(path) as stream:
        stream.read(offset)
        while more := stream.read(_piece_bytes(runtime) // 2 + 1):
            data += more
            words, values, at = bytearray(), bytearray(), 0
            while match := row.match(data, at):
                words += match[1] + b"\n"
                values += match[2]
                at = match.end()
            try:
                words.decode()
            except UnicodeDecodeError as error:
                number = done + words.count(NEWLINE, 0, error.start) + 1
                raise InputError(
                    f"{path}, row {number}: the word is not valid UTF-8; mend the file"
                ) from None
            matrix = _finite(path, done, np.frombuffer(values, "<f4").reshape(-1, dim))
            yield Batch(Words.from_text(np.frombuffer(words, np.uint8)), matrix)
            data, done = data[at:], done + len(matrix)
            if len(data) > _LONGEST_WORD + 4 * dim + 2:
                break
    if data.strip():
        raise InputError(
            f"{path}, row {done + 1}: expected a word and {dim} binary values;"
            " the file is truncated or damaged, so copy it again"
        )


def _finite(path: Path, done: int, values: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.require(values, np.float32, ["C", "W"])
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"{path}, row {done + finite.argmin() + 1}: a value is not finite; remove the row")
    return values


def _recognise_npy(path: Path, sample: BinaryIO) -> VectorFile:
    npy = np.lib.format
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(sample)[0] == 1 else npy.read_array_header_2_0
        )
        shape, by_column, dtype = read_header(sample)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise InputError(f"{path} has a damaged .npy header: copy it again") from None
    if len(shape) != 2 or dtype.kind != "f" or by_column:
        raise InputError(f"{path} is not a matrix of floats in C order: save one with a row for each word")
    if not word_list_path(path).is_file():
        raise InputError(f"{path} needs its words, one a line, in {word_list_path(path)}")
    dim, offset = _checked_dim(path, shape[1]), sample.tell()

    def matrices(runtime: Runtime) -> Iterator[Array]:
        row_bytes, done = dim * dtype.itemsize, 0
        with reading(path) as stream:
            stream.read(offset)
            while data := stream.read((_piece_bytes(runtime) // row_bytes + 1) * row_bytes):
                if len(data) % row_bytes:
                    raise InputError(f"{path} is truncated in row {done + len(data) // row_bytes + 1}")
                yield _finite(path, done, np.frombuffer(data, dtype).reshape(-1, dim))
                done += len(data) // row_bytes

    return VectorFile(dim, shape[0], lambda runtime: _label(path, matrices(runtime), word_list_path(path)))


def _read_projector(path: Path, dim: int, runtime: Runtime) -> Generator[Batch]:
    batches = _read_text(path, dim, 0, runtime, labelled=False)
    return _label(path, (batch.values for batch in batches), metadata_path(path))


def _label(path: Path, matrices: Iterator[Array], word_list: Path) -> Generator[Batch]:
    """Join rows of values to the lines of a word list."""

    def split(lines: LineBlock) -> list[str]:
        check_utf8(lines)
        return [word for word in lines.text.decode().split("\n") if word]

    names, rows = chain.from_iterable(map(split, _lines(word_list, MIB // 16))), 0
    for values in matrices:
        words = Words.of(name for _, name in zip(range(len(values)), names, strict=False))
        rows += len(words)
        if len(words) < len(values):
            raise InputError(f"{word_list} has {rows:,} words, and {path} has more rows: export them again")
        yield Batch(words, values)
    if next(names, None):
        raise InputError(f"{path} has {rows:,} rows, and {word_list} has more words: export them again")
