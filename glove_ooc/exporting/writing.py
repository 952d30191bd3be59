"""The one loop that streams any source of vectors into the files that other tools load."""

import os
import re
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from glove_ooc.errors import InputError
from glove_ooc.exporting.model2vec.folder import write_model2vec
from glove_ooc.exporting.parquet import write_parquet
from glove_ooc.exporting.transforms import Transform, transformed
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MAX_TOKEN_BYTES, ExportSettings, VectorFormat
from glove_ooc.settings.export import NumberType
from glove_ooc.storage.npy import matrix_header
from glove_ooc.storage.outputs import writing
from glove_ooc.vectors.formats.encoding import VALUE_BYTES, Content, binary_rows, tab_rows, text_rows
from glove_ooc.vectors.formats.fasttext import fasttext_content
from glove_ooc.vectors.formats.names import export_paths, format_of
from glove_ooc.vectors.gvt.writer import write_gvt
from glove_ooc.vectors.narrowing import LARGEST_BYTE, narrowed
from glove_ooc.vectors.source import Batch, Source, zero_rows
from glove_ooc.words import Words

# What each format cannot hold of a word in someone else's file, since its readers would take it otherwise.
_UNFIT: dict[VectorFormat, str] = {
    "word2vec": r"[ \t\r]",
    "glove": r"[ \t\r]",
    "word2vec-binary": " ",
    "projector": r"[\t\r]",
    "npy": r"\r",
    "fasttext": "\0",
}
_WRITTEN_IN_ORDER = ("table", "parquet", "model2vec")  # by a writer of their own, from finished batches
_SIGNS = {" ": "space", "\t": "tab", "\r": "carriage return", "\0": "NUL"}


@dataclass
class Written:
    rows: int = 0
    zeros: int = 0  # the rows of words that have no vector


def write_vectors(
    source: Source,
    transforms: Sequence[Transform],
    output: Path | None,
    settings: ExportSettings,
    runtime: Runtime,
    biases: Path | None = None,
) -> Written:
    """Write the transformed vectors to `output`, or to standard output for None."""
    paths, format, written = export_paths(output, settings), format_of(output, settings), Written()
    targets: list[Path | None] = [*paths] if output else [None]
    contents: dict[Path | None, Content] = {}
    if format not in _WRITTEN_IN_ORDER:
        contents |= zip(targets, _contents(format, source, paths, settings.dtype, runtime), strict=True)
    if biases:
        contents[biases] = Content(_bias_rows)

    def encode(batch: Batch) -> tuple[Batch, list[Array]]:
        _refuse_unfit(batch.words, format)
        batch = transformed(transforms, batch)
        return batch, [content.rows(batch) for content in contents.values()]

    def batches() -> Generator[Batch]:
        """Yield each batch once it is in all the files of `contents`."""
        bytes_per_row = (source.dim * VALUE_BYTES + MAX_TOKEN_BYTES * len(contents)) * bool(contents)
        progress = runtime.report.progress("exporting", source.rows, "words")
        with progress as advance, closing(source.map(encode, runtime, bytes_per_row)) as encoded:
            for batch, parts in encoded:
                for write, part in zip(writers, parts, strict=True):
                    write(part)
                written.rows += len(batch.words)
                written.zeros += len(zero_rows(batch.values))
                yield batch
                advance(len(batch.words))
        if not written.rows:
            raise InputError(f"{source.path} has no vectors")

    def write_ends(ends: Sequence[Iterable[bytes | Array]]) -> None:
        for write, parts in zip(writers, ends, strict=True):
            for part in parts:
                runtime.stop.check()
                write(part)

    own_files = targets if format in ("parquet", "model2vec") else []  # a .gvt publishes itself
    with writing([*own_files, *contents], as_one=len(paths) > 1) as opened, closing(batches()) as passing:
        own, writers, record = (
            opened[: len(own_files)],
            opened[len(own_files) :],
            source.export_record(settings),
        )
        write_ends([content.before for content in contents.values()])
        if format == "table":
            write_gvt(paths[0], passing, source, settings.dtype, record, runtime)
        elif format == "parquet":
            write_parquet(own[0], passing, source, settings.dtype, record)
        elif format == "model2vec":
            write_model2vec(own, passing, source, settings.dtype, paths[0].parent, runtime)
        else:
            deque(passing, maxlen=0)
        write_ends([content.after for content in contents.values()])
    return written


def _contents(
    format: VectorFormat, source: Source, paths: list[Path], dtype: NumberType, runtime: Runtime
) -> list[Content]:
    """Return what each file of a format holds, in the order of `export_paths`."""
    word_list = Content(lambda batch: batch.words.text)
    if format == "glove":
        return [Content(_text_rows)]
    if format == "projector":
        config = Content(lambda _: np.empty(0, np.uint8), [_projector_config(paths[0], paths[1])])
        return [Content(lambda batch: tab_rows(batch.values)), word_list, config]
    rows = source.counted_rows(runtime)  # the other formats start with it
    if format == "fasttext":
        return [fasttext_content(source, rows, runtime)]
    if format == "npy":
        return [Content(partial(_matrix_rows, dtype), [matrix_header(rows, source.dim, dtype)]), word_list]
    return [
        Content(_text_rows if format == "word2vec" else _binary_rows, [f"{rows} {source.dim}\n".encode()])
    ]


def _matrix_rows(dtype: NumberType, batch: Batch) -> Array:
    """Narrow the rows. With no place for scales, int8 holds vectors of length 1 at one fixed scale."""
    if dtype == "int8":
        return np.asarray(np.rint(batch.values * LARGEST_BYTE), np.int8)
    return narrowed(batch.values, dtype).values


def _text_rows(batch: Batch) -> Array:
    return text_rows(batch.words, batch.values)


def _binary_rows(batch: Batch) -> Array:
    return binary_rows(batch.words, batch.values)


def _bias_rows(batch: Batch) -> Array:
    assert batch.biases is not None
    return text_rows(batch.words, batch.biases)


def _refuse_unfit(words: Words, format: VectorFormat) -> None:
    if format in _UNFIT and np.count_nonzero(words.text <= ord(" ")) > len(words):
        for word in words:
            if found := re.search(_UNFIT[format], word):
                raise InputError(
                    f"--format {format} cannot hold the {_SIGNS[found[0]]} in {word!r}:"
                    " end -o in .gvt or .parquet, which hold any word"
                )


def _projector_config(tensor: Path, metadata: Path) -> bytes:
    fields = {"tensor_name": tensor.stem, "tensor_path": tensor.name, "metadata_path": metadata.name}
    lines = "".join(f'  {field}: "{_escaped(name)}"\n' for field, name in fields.items())
    return f"embeddings {{\n{lines}}}\n".encode()


def _escaped(name: str) -> str:
    """Spell a file name as a string of protobuf's text format."""
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(name))
