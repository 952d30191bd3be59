"""The four files of a Model2Vec folder.

Model2Vec takes the plain mean of a text's rows, so each row holds its vector times the word's weight. In
int8 that would round frequent words away, and the weights join the rows' scales in the tensor `weights`.
Unknown words have a last row of zeros, which changes no direction.
"""

import contextlib
import json
import math
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from glove_ooc.errors import ConflictError
from glove_ooc.exporting.groups import in_groups
from glove_ooc.exporting.model2vec.tokenizer import TokenizerFile
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.streams import Write
from glove_ooc.settings.export import NumberType
from glove_ooc.storage.lazy import parts_of
from glove_ooc.storage.spills import Spill
from glove_ooc.vectors.formats.names import MODEL2VEC_CONFIG, MODEL2VEC_FILES
from glove_ooc.vectors.frequencies import Frequencies
from glove_ooc.vectors.narrowing import narrowed
from glove_ooc.vectors.source import Batch, Source

_TYPES = {"float32": "F32", "float16": "F16", "int8": "I8"}
_KIND = {"model_type": "model2vec"}
_MODULES = [
    {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"},
    {"idx": 1, "name": "1", "path": "1_Normalize", "type": "sentence_transformers.models.Normalize"},
]


def refuse_other_files(folder: Path) -> None:
    """Refuse a folder that is not Model2Vec's and has a file of the same name, such as another model's."""
    with contextlib.suppress(OSError, ValueError):
        config = json.loads((folder / MODEL2VEC_CONFIG).read_bytes())
        if isinstance(config, dict) and _KIND.items() <= config.items():
            return
    for path in filter(Path.exists, map(folder.joinpath, MODEL2VEC_FILES)):
        raise ConflictError(
            f"{path} is no part of a Model2Vec folder, and would be lost: give -o a new folder"
        )


def write_model2vec(
    writers: Sequence[Write],
    batches: Iterable[Batch],
    source: Source,
    dtype: NumberType,
    folder: Path,
    runtime: Runtime,
) -> None:
    """Write the files of MODEL2VEC_FILES, in that order."""
    tensors, vocabulary, modules, config = writers
    frequencies, scales = _frequencies(source, runtime), Spill("<f4", folder)
    tokenizer = TokenizerFile(source.text_settings({}), source.phrases(), frequencies.words, runtime)
    rows, done = frequencies.words + 1, 0
    # PyTorch needs a tensor to start at a multiple of its numbers' size, and the format allows no gaps.
    padding = -rows * source.dim % 4 if dtype == "int8" else 0
    shapes: dict[str, tuple[str, list[int]]] = {"embeddings": (dtype, [rows, source.dim])}
    if dtype == "int8":
        shapes |= {"padding": ("int8", [padding]), "weights": ("float32", [rows])}

    def add(values: Array) -> None:
        narrow = narrowed(values, dtype)
        tensors(narrow.values)
        scales.append(narrow.scales)

    tensors(_safetensors_header(shapes))
    vocabulary(tokenizer.head())
    for group in in_groups(batches, source.dim):
        ids, counts = done + np.arange(len(group.words)), group.counts_or_zeros
        add(group.values * frequencies.weights(ids, counts).astype(np.float32)[:, None])
        vocabulary(tokenizer.entries(group.words, done, frequencies.shares(ids, counts)))
        done += len(ids)
    add(np.zeros((1, source.dim), np.float32))
    vocabulary(tokenizer.tail())
    tensors(bytes(padding))
    for part in parts_of(scales.array()):
        tensors(part)
    settings = _KIND | {"hidden_dim": source.dim, "embedding_dtype": dtype}
    config(json.dumps(settings | {"normalize": True, "max_length": None}, indent=2).encode())
    modules(json.dumps(_MODULES, indent=2).encode())


def _frequencies(source: Source, runtime: Runtime) -> Frequencies:
    rows = tokens = 0
    with runtime.report.progress("counting words", source.rows, "words") as advance:
        for words, counts in source.vocabulary(runtime):
            runtime.stop.check()
            rows, tokens = rows + len(words), tokens + int(counts.sum())
            advance(len(words))
    return Frequencies(rows, tokens)


def _safetensors_header(shapes: dict[str, tuple[str, list[int]]]) -> bytes:
    """Describe tensors that follow one another, given each one's type and shape."""
    described, start = {}, 0
    for name, (dtype, shape) in shapes.items():
        stop = start + np.dtype(dtype).itemsize * math.prod(shape)
        described[name] = {"dtype": _TYPES[dtype], "shape": shape, "data_offsets": [start, stop]}
        start = stop
    text = json.dumps(described).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text
