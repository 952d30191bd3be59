"""Export: a model's vectors, streamed into the files that other tools load."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glove_ooc.errors import InputError, UsageError
from glove_ooc.exporting.borrowing.borrowed import Borrowed
from glove_ooc.exporting.gvt import as_they_are, convert_to_table, export_table
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.streams import Write
from glove_ooc.settings import MAX_TOKEN_BYTES, ExportSettings, VectorFormat
from glove_ooc.storage.npy import matrix_header
from glove_ooc.storage.outputs import compressor_bytes, writing
from glove_ooc.vectors.formats.encoding import VALUE_BYTES, binary_rows, tab_rows, text_rows
from glove_ooc.vectors.formats.fasttext import write_fasttext
from glove_ooc.vectors.formats.names import export_paths, format_of
from glove_ooc.vectors.source import Source, counted_rows
from glove_ooc.vectors.transforms import ModelSource
from glove_ooc.words import Words

_SEPARATORS = {"word2vec-binary": ("space", " "), "projector": ("tab", "\t")}


@dataclass(frozen=True)
class _Written:
    """What one file holds: a header, then some bytes for each batch."""

    header: bytes = b""
    encode: Callable[[Any], Array | bytes] = lambda batch: b""


def write_vectors(
    model: Model,
    output: Path | None,
    settings: ExportSettings,
    runtime: Runtime,
    biases: Path | None = None,
    borrowed: Borrowed | None = None,
) -> int:
    """Write the vectors to `output`, or to standard output for None. Returns the number of rows."""
    paths, format = export_paths(output, settings), format_of(output, settings)
    if biases and biases.resolve() in (path.resolve() for path in paths):
        raise UsageError(f"--biases {biases} is also a file of the vectors: give it another name")
    extra = [biases] if biases else []
    targets: list[Path | None] = [*paths, *extra] if output else [None, *extra]
    runtime = runtime.less(compressor_bytes(paths + extra))
    if borrowed:
        source = borrowed.source(model, settings, bool(biases), runtime)
    else:
        source = ModelSource(model, settings, runtime)
    rows = source.rows or 0
    if output and format == "table":
        with writing(extra) as writers:
            _write_biases(source, writers)
            return export_table(model, source, output, settings, runtime)
    if source.ngrams and format == "fasttext":
        with writing(targets) as (write, *writers):
            _write_biases(source, writers)
            write_fasttext(source, source.ngrams, write, runtime)
        return rows
    contents = _contents(format, rows, source.dim, paths)
    if biases:
        contents.append(_Written(encode=lambda batch: text_rows(batch.words, batch.biases)))

    encoded = source.map(
        lambda batch: (len(batch.words), [content.encode(batch) for content in contents]),
        source.dim * VALUE_BYTES + (2 if biases else 1) * MAX_TOKEN_BYTES,
    )
    progress = runtime.report.progress("exporting", rows, "words")
    with writing(targets) as writers, progress as advance, closing(encoded):
        for write, content in zip(writers, contents, strict=True):
            write(content.header)
        for done, parts in encoded:
            for write, part in zip(writers, parts, strict=True):
                write(part)
            advance(done)
    return rows


def convert_vectors(source: Source, output: Path | None, settings: ExportSettings, runtime: Runtime) -> int:
    """Write a table's or a vector file's rows in another format. Returns their number."""
    paths, format = export_paths(output, settings), format_of(output, settings)
    if output and format == "table":
        return convert_to_table(source, output, settings, runtime)
    # Only a header needs the number of rows beforehand.
    declared = 0 if format in ("glove", "projector") else counted_rows(source, runtime, settings.top)
    contents, rows = _contents(format, declared, source.dim, paths), 0
    with writing([*paths] if output else [None]) as writers:
        for write, content in zip(writers, contents, strict=True):
            write(content.header)
        for batch in as_they_are(source, settings, runtime):
            _refuse_separators(batch.words, format)
            for write, content in zip(writers, contents, strict=True):
                write(content.encode(batch))
            rows += len(batch.words)
    return rows


def _refuse_separators(words: Words, format: VectorFormat) -> None:
    """Refuse a word of someone else's file that this format would cut in two."""
    if format in _SEPARATORS:
        name, separator = _SEPARATORS[format]
        if ord(separator) in words.text:
            word = next(word for word in words if separator in word)
            raise InputError(f"--format {format} cannot hold the {name} in {word!r}: choose another format")


def _write_biases(source: ModelSource, writers: list[Write]) -> None:
    """Write the biases in a pass of their own, if there is a writer for them."""
    for write in writers:
        for lines in source.map(lambda batch: text_rows(batch.words, batch.biases), MAX_TOKEN_BYTES):
            write(lines)


def _contents(format: VectorFormat, rows: int, dim: int, paths: list[Path]) -> list[_Written]:
    """What each file of a format holds, in the order of `export_paths`."""
    sizes, word_list = f"{rows} {dim}\n".encode(), _Written(encode=lambda batch: batch.words.text)
    match format:
        case "word2vec":
            return [_Written(sizes, lambda batch: text_rows(batch.words, batch.values))]
        case "glove":
            return [_Written(b"", lambda batch: text_rows(batch.words, batch.values))]
        case "word2vec-binary":
            return [_Written(sizes, lambda batch: binary_rows(batch.words, batch.values))]
        case "npy":
            return [_Written(matrix_header(rows, dim), lambda batch: batch.values), word_list]
        case _:
            config = _projector_config(paths[0], paths[1])
            return [_Written(b"", lambda batch: tab_rows(batch.values)), word_list, _Written(config)]


def _projector_config(tensor: Path, metadata: Path) -> bytes:
    fields = {"tensor_name": tensor.stem, "tensor_path": tensor.name, "metadata_path": metadata.name}
    lines = "".join(f'  {field}: "{_escaped(name)}"\n' for field, name in fields.items())
    return f"embeddings {{\n{lines}}}\n".encode()


def _escaped(name: str) -> str:
    """A file name as a string of protobuf's text format."""
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(name))
