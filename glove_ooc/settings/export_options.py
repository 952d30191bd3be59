"""The options that say how a model becomes a vector file."""

from typing import Literal

from glove_ooc.settings.declaration import Settings, option

VectorFormat = Literal["word2vec", "word2vec-binary", "glove", "npy", "projector", "table"]


class ExportSettings(Settings, stage="Exporting"):
    format: VectorFormat | None = option(
        None, "The file format.", shown="by suffix: .bin, .npy, .gvt, else word2vec"
    )
    dtype: Literal["float32", "float16"] = option("float32", "The type of the numbers in a table.")
    combine: Literal["mean", "sum", "word", "context", "concat"] = option(
        "mean", "How a word's two vectors become one."
    )
    center: bool = option(
        False, "Subtract the mean vector, in which frequent words weigh more.", negatable=True
    )
    center_power: float = option(
        0.75, "For --center and --whiten, a word weighs its count to this power.", least=0, most=1
    )
    whiten: float = option(
        0.0, "Centre, then even out the principal axes by this much, from 0 to 1.", least=0, most=1
    )
    unit_length: bool = option(False, "Scale every vector to length 1.")
    top: int | None = option(None, "Write only this many words, the most frequent.")
    unk: bool = option(False, "Add a row <unk>, the mean of the 100 rarest words.")
