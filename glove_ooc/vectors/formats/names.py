"""The names and sizes of vector files."""

from pathlib import Path

import numpy as np

from glove_ooc.errors import UsageError
from glove_ooc.settings import ExportSettings, VectorFormat
from glove_ooc.storage.devices import names_file
from glove_ooc.storage.inputs import compression, plain_name
from glove_ooc.vectors.ngrams import kept_buckets

PROJECTOR_CONFIG = "projector_config.pbtxt"  # the name that TensorBoard looks for
PROJECTOR_VECTORS = "vectors.tsv"
PROJECTOR_METADATA = "metadata.tsv"  # as other tools name it
MODEL2VEC_CONFIG = "config.json"  # it is published first, so that even an unfinished folder is known by it
MODEL2VEC_FILES = ("model.safetensors", "tokenizer.json", "modules.json", MODEL2VEC_CONFIG)
NGRAM_FORMATS = ("table", "fasttext")  # those that can hold n-grams

_FORMATS: dict[str, VectorFormat] = {
    ".bin": "word2vec-binary",
    ".npy": "npy",
    ".gvt": "table",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_TYPED = ("table", "parquet", "model2vec", "npy")  # the formats that take --dtype
# Whoever names a file so expects another format than word2vec's text.
_OTHER_SUFFIXES = {
    *(".csv", ".tsv", ".json", ".jsonl", ".arrow", ".feather", ".xlsx"),
    *(".safetensors", ".npz", ".h5", ".hdf5", ".pt", ".pth", ".pkl", ".kv", ".onnx", ".zip", ".tar"),
}
_USUAL_WORD_BYTES, _USUAL_VALUE_BYTES = 16, 11
_GVT_WORD_BYTES = 96  # its letters, offset, count and index, which wait on disk before they are stored


def format_of(output: Path | None, settings: ExportSettings) -> VectorFormat:
    suffix = Path(plain_name(output)).suffix.lower() if output else ""
    if suffix in _OTHER_SUFFIXES and not settings.format:
        hints = {".tsv": "--format projector", ".safetensors": "a folder's name and --format model2vec"}
        hint = hints.get(suffix, "--format word2vec for text")
        known = ", ".join([".txt", *_FORMATS])
        raise UsageError(f"vectors are not exported as {suffix}: end -o in one of {known}, or give {hint}")
    return settings.format or _FORMATS.get(suffix, "word2vec")


def serves_unknown_words(output: Path | None, settings: ExportSettings) -> bool:
    """Tell whether an export stores n-grams. They are the point of fastText's format, so it always does."""
    format = format_of(output, settings)
    return format == "fasttext" or (format == "table" and settings.subwords)


def word_list_path(array: Path) -> Path:
    return array.parent / f"{plain_name(array).removesuffix('.npy')}.words.txt{compression(array)}"


def metadata_path(tensor: Path) -> Path:
    return tensor.with_name(f"{tensor.name.removesuffix('.tsv')}.metadata.tsv")


def projector_tensor(folder: Path) -> Path | None:
    """Return the file of vectors in a folder that was written for TensorBoard's projector, if this is one."""
    tensors = (folder / PROJECTOR_VECTORS, folder / "tensors.tsv")  # the second is PyTorch's name
    labelled = (folder / PROJECTOR_CONFIG).is_file() or (folder / PROJECTOR_METADATA).is_file()
    return next((tensor for tensor in tensors if labelled and tensor.is_file()), None)


def export_paths(output: Path | None, settings: ExportSettings) -> list[Path]:
    """Return every file that an export writes, the one with the vectors first."""
    format = format_of(output, settings)
    if format == "table" and (not names_file(output) or compression(output)):
        raise UsageError("a .gvt is read in place, so it cannot be piped or compressed: give -o NAME.gvt")
    if format == "parquet" and output and compression(output):
        raise UsageError(
            f"Parquet is compressed inside, and few tools read {output}: leave {output.suffix} off"
        )
    if format not in _TYPED and settings.dtype != "float32":
        raise UsageError(
            f"--dtype {settings.dtype} is only for a vector store, Parquet, Model2Vec or .npy:"
            " give -o NAME.gvt, or leave it out"
        )
    if format == "npy" and settings.dtype == "int8" and not settings.unit_length:
        raise UsageError("a .npy of int8 has no place for the vectors' lengths: add --unit-length")
    if format not in ("npy", "projector", "model2vec"):
        return [output] if output else []
    if not names_file(output):
        raise UsageError(f"--format {format} writes several files, not standard output: give -o a file name")
    if format == "model2vec":
        return [output / name for name in MODEL2VEC_FILES]
    if format == "npy":
        return [output, word_list_path(output)]
    if compression(output):
        raise UsageError(f"TensorBoard cannot read the compressed {output}: leave {output.suffix} off")
    tensor = output / PROJECTOR_VECTORS if output.is_dir() else output
    if tensor.name == PROJECTOR_CONFIG:
        raise UsageError(f"TensorBoard keeps its settings in {tensor}: give -o another name")
    return [tensor, metadata_path(tensor), tensor.with_name(PROJECTOR_CONFIG)]


def export_bytes(words: int, dim: int, buckets: int, output: Path | None, settings: ExportSettings) -> int:
    """Estimate how much disk the export of so many words and rows for n-grams takes, erring high."""
    if not names_file(output):
        return 0
    rows = min(words, settings.top or words) + settings.unk
    format, dim = format_of(output, settings), settings.reduce or settings.vector_dim(dim)
    buckets = kept_buckets(buckets, words, settings) if buckets and format in NGRAM_FORMATS else 0
    if format == "fasttext":
        return rows * 2 * _USUAL_WORD_BYTES + (2 * rows + buckets) * 4 * dim
    if format in (*_TYPED, "word2vec-binary"):
        word_bytes = _GVT_WORD_BYTES if format == "table" else 2 * _USUAL_WORD_BYTES
        return rows * word_bytes + (rows + buckets) * np.dtype(settings.dtype).itemsize * dim
    value_bytes = _USUAL_VALUE_BYTES // 2 if compression(output) else _USUAL_VALUE_BYTES
    return rows * (_USUAL_WORD_BYTES + value_bytes * dim)
