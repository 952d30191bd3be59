"""Which format a vector file has, by its contents."""

import codecs
import io
import re
import statistics
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_DIM
from glove_ooc.storage.inputs import plain_name, reading
from glove_ooc.storage.npy import read_header
from glove_ooc.tabular.dialects import split_line
from glove_ooc.vectors.formats import readers
from glove_ooc.vectors.formats.names import PROJECTOR_METADATA, metadata_path, word_list_path
from glove_ooc.vectors.formats.parquet import PARQUET_MAGIC, ParquetVectors
from glove_ooc.vectors.formats.parsing import NUMBER, count_values, shown
from glove_ooc.vectors.formats.readers import LONGEST_LINE, TextLayout
from glove_ooc.vectors.source import Batch

SIZES = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(\r\n|\r|\n|\Z)")  # word2vec's header
_SAMPLE_LINES = 9
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_WORD_COLUMN = re.compile(r"(word|token|term|name|item|id|key|label|index)?s?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(rb"\s-?\d+,\d+(\s|$)")
_NO_WORD = re.compile(rb"-\d*\.|0?\.")  # how values start, and ids such as 250.1 do not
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
    # Its second argument says whether to refuse bad words. Batches may be empty, and may repeat words.
    read: Callable[[Runtime, bool], Generator[Batch]]
    word_list: Path | None = None  # the file beside it, if it has no words of its own
    parquet: ParquetVectors | None = None  # it may say how its corpus was read


def recognise(path: Path) -> VectorFile:
    with reading(path) as stream:
        sample = stream.read(LONGEST_LINE)
    if sample.startswith(np.lib.format.MAGIC_PREFIX):
        return _recognise_npy(path, io.BytesIO(sample))
    if sample.startswith(PARQUET_MAGIC) and b"\0" in sample:
        parquet = ParquetVectors(path)
        return VectorFile(_checked_dim(path, parquet.dim), parquet.rows, parquet.read, parquet=parquet)
    for magic, what in _OTHER_FILES.items():
        if sample.startswith(magic):
            raise InputError(f"{path} is not a vector file that can be read, but {what}")
    start = len(codecs.BOM_UTF8) if sample.startswith(codecs.BOM_UTF8) else 0
    header = SIZES.match(sample, start)
    if not header or (b" " not in header[0] and metadata_path(path).is_file()):  # two values are no sizes
        return _recognise_headless(path, _first_lines(sample[start:]))
    body, rows, dim = sample[header.end() :], int(header[1]), _checked_dim(path, int(header[2]))
    lines = list(_first_lines(body).values())
    # The bytes of a binary value can spell a short number by chance, but hardly twice.
    spelled = lines and count_values(lines[0]) >= dim and (dim > 1 or all(map(count_values, lines[:2])))
    if not spelled and (plain_name(path).endswith(".bin") or not _is_text(body[:4096])):
        return VectorFile(dim, rows, partial(readers.read_binary, path, dim, header.end()))
    table = _table_layout(lines)
    layout = TextLayout(dim, len(header[0].splitlines()), table.separator if table else "")
    return VectorFile(dim, rows, partial(readers.read_text, path, layout))


def _first_lines(sample: bytes) -> dict[int, bytes]:
    """Return the first lines that are not blank, by their numbers from 1."""
    lines = sample.splitlines()
    if len(sample) > LONGEST_LINE // 2 and len(lines) > 1:
        del lines[-1]  # the sample may end within it
    return dict(
        islice(((k, line) for k, line in enumerate(lines, 1) if line.strip(b" \t\v\f,;")), _SAMPLE_LINES)
    )


def _is_text(sample: bytes) -> bool:
    return not _CONTROL.search(sample) and "\ufffd" not in sample.decode(errors="replace")[:-1]


def _checked_dim(path: Path, dim: int) -> int:
    if not 1 <= dim <= 2 * MAX_DIM:
        raise InputError(f"{path} has {dim:,} values in a row, and only 1 to {2 * MAX_DIM:,} can be read")
    return dim


def _recognise_headless(path: Path, numbered: dict[int, bytes]) -> VectorFile:
    """Recognise text that does not start with its sizes: GloVe's format, the projector's, or a table."""
    if not (lines := list(numbered.values())):
        raise InputError(f"{path} is not a vector file: it is empty")
    no_words = _lacks_words(lines[len(lines) > 2 :])  # the first may be a header
    if b" " not in lines[0] and metadata_path(path).is_file():
        return _projector(path, len(lines[0].split()), metadata_path(path))
    if no_words and (metadata := path.with_name(PROJECTOR_METADATA)).is_file():
        return _projector(path, len(lines[0].split()), metadata)
    if no_words:
        raise InputError(f"{path} has values but no words: list them, one a line, in {metadata_path(path)}")
    rows = lines[1:] or lines
    layout = _table_layout(lines) or TextLayout(statistics.mode(map(count_values, lines)))
    if not layout.dim and len(lines) == 2:  # column names and one row
        layout = TextLayout(count_values(lines[1]))
    if not layout.dim:
        raise InputError(
            f"{path} is not a vector file: a line such as {shown(rows[0])} is not a word and then numbers"
        )
    if all(b"\t" in line.rsplit(None, layout.dim)[0].strip() for line in rows) and not layout.separator:
        raise InputError(f"{path} has several columns before its values, as in {shown(rows[0])}: keep one")
    if len(lines) > 1 and _names_columns(lines[0], lines[1], layout):
        layout = replace(layout, skip=next(iter(numbered)))
    return VectorFile(_checked_dim(path, layout.dim), None, partial(readers.read_text, path, layout))


def _lacks_words(lines: list[bytes]) -> bool:
    """Tell whether the first column is just like the last: fractions, written with as many digits."""
    rows = [re.split(rb"[\s,;]+", line.strip()) for line in lines]
    firsts, lasts = ([row[k] for row in rows] for k in (0, -1))
    alike = 3 * sum(map(len, firsts)) >= 2 * sum(map(len, lasts))
    return alike and all(map(NUMBER.fullmatch, firsts + lasts)) and any(map(_NO_WORD.match, firsts))


def _table_layout(lines: list[bytes]) -> TextLayout | None:
    """Find the layout of rows that R, pandas or a spreadsheet wrote, unless they need none."""
    quoted = len(lines) > 1 and all(re.match(rb'".+"[ \t]', line) for line in lines)
    decimal_commas = 2 * sum(bool(_DECIMAL_COMMA.search(line)) for line in lines) > len(lines)
    for separator in ",;" + "\t " * (quoted or decimal_commas):
        rows = [_cells(line.rstrip(f"{separator} ".encode()), separator)[1:] for line in lines]
        valid = [len(row) for row in rows if len(row) > 1 and all(map(_is_value, row))]
        if valid and 2 * len(valid) >= len(rows):  # one may be a header, and reading explains any other
            return TextLayout(statistics.mode(valid), separator=separator)
    return None


def _cells(line: bytes, separator: str) -> list[str]:
    return [cell.decode("latin-1") for cell in split_line(line, separator.encode())]


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.replace(",", ".").encode("latin-1").strip()))


def _names_columns(first: bytes, second: bytes, layout: TextLayout) -> bool:
    """Tell whether a first line is a header, such as `V1 V2 V3` or pandas's `word 0 1 2`."""
    text, dim = first.decode("latin-1"), layout.dim
    names = (
        _cells(first.rstrip(layout.separator.encode()), layout.separator)
        if layout.separator.strip()
        else text.split()
    )
    if len(names) not in (dim, dim + 1):
        return False
    columns = [name.strip('" ') for name in names[-dim:]]
    if not any(map(_is_value, columns)):
        return True
    counted = [float(name.replace(",", ".")) for name in columns if _is_value(name)]
    # A small file may really start with a word's vector, such as `up 0 1` or `a 1 2 3`.
    titled = len(names) == dim or _WORD_COLUMN.fullmatch(names[0].strip('"'))
    starts = [start for start, least in ((0, 3), (1, 10)) if titled or dim >= least]
    return any(counted == [*range(k, k + dim)] for k in starts) and bool(re.search(rb"\d[.,]\d", second))


def _projector(path: Path, dim: int, metadata: Path) -> VectorFile:
    def read(runtime: Runtime, strict: bool) -> Generator[Batch]:
        batches = readers.read_text(path, TextLayout(dim, labelled=False), runtime, strict)
        names = readers.metadata_words(metadata, strict)
        return readers.label(path, (batch.values for batch in batches), metadata, names)

    return VectorFile(_checked_dim(path, dim), None, read, metadata)


def _recognise_npy(path: Path, sample: BinaryIO) -> VectorFile:
    try:
        shape, by_column, dtype = read_header(sample)
    except ValueError:
        raise InputError(f"{path} has a damaged .npy header: copy it again") from None
    if len(shape) != 2 or not (dtype.kind == "f" or dtype == np.int8) or by_column:
        raise InputError(f"{path} is not a matrix of floats in C order: save one with a row for each word")
    if not (word_list := word_list_path(path)).is_file():
        raise InputError(f"{path} needs its words, one a line, in {word_list}")
    dim, offset = _checked_dim(path, shape[1]), sample.tell()

    def read(runtime: Runtime, strict: bool) -> Generator[Batch]:
        matrices = readers.read_matrix(path, dim, dtype, offset, runtime)
        return readers.label(path, matrices, word_list, readers.listed_words(word_list, strict))

    return VectorFile(dim, shape[0], read, word_list)
