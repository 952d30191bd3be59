"""The options that say how a model becomes a vector file."""

import re
from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, option

VectorFormat = Literal[
    "word2vec", "word2vec-binary", "glove", "npy", "projector", "table", "fasttext", "parquet", "model2vec"
]
NumberType = Literal["float32", "float16", "int8"]
LONGEST_NGRAM = 10
_SMOOTH = ("smooth",)


def _lengths(text: Any, flag: str) -> str:
    """A range of lengths in its plain form: `4` is `4-4`."""
    if match := re.fullmatch(r"\s*(\d{1,2})(?:\s*[-,:]\s*(\d{1,2}))?\s*", str(text)):
        shortest, longest = int(match[1]), int(match[2] or match[1])
        if 1 <= shortest <= longest <= LONGEST_NGRAM:
            return f"{shortest}-{longest}"
    raise UsageError(f"{flag} needs lengths from 1 to {LONGEST_NGRAM}, such as 3-6, not {text!r}")


class _BorrowingSettings(Settings, stage="Borrowing"):
    smooth: bool = option(False, "Let rare words borrow from their contexts.", negatable=True)
    smooth_steps: int = option(1, "How many times they do.", most=100, needs=_SMOOTH)
    smooth_weight: float = option(
        1.0, "What the contexts weigh beside a word's own vector.", most=1000, needs=_SMOOTH
    )
    smooth_fade: float = option(
        0.0,
        "Fade that weight out where words have over this many contexts on average; 0 never does.",
        least=0,
        needs=_SMOOTH,
    )
    smooth_power: float = option(
        0.5, "A context weighs its count to this power.", least=0, most=1, needs=_SMOOTH
    )
    smooth_map: bool = option(
        True,
        "Map contexts back among the vectors: good for words, not for items.",
        negatable=True,
        needs=_SMOOTH,
    )
    subwords: bool = option(
        False, "Let words borrow from their spelling, which also serves unknown ones.", negatable=True
    )
    subword_weight: float = option(
        1.75,
        "What the spelling weighs beside the vector of a word seen 100 times.",
        most=1000,
        needs=("subwords",),
    )
    ngrams: str | None = option(
        None,
        "The lengths of character n-grams.",
        metavar="SHORTEST-LONGEST",
        shown="3-6, or 1-4 if words are short",
        parse=_lengths,
    )
    buckets: int | None = option(
        None, "Rows for n-grams.", most=100_000_000, shown="16 a word, at most 2,000,000"
    )


class ExportSettings(_BorrowingSettings, stage="Exporting"):
    format: VectorFormat | None = option(
        None, "The file format.", shown="by suffix: .bin, .npy, .gvt, .parquet, else word2vec"
    )
    dtype: NumberType = option("float32", "The type of the numbers in a .gvt, Parquet, Model2Vec or .npy.")
    combine: Literal["mean", "sum", "word", "context", "concat"] = option(
        "mean", "How a word's two vectors become one."
    )
    center: bool = option(
        False, "Subtract the mean vector, in which frequent words weigh more.", negatable=True
    )
    center_power: float = option(
        0.75,
        "For --center and --whiten, a word weighs its count to this power.",
        least=0,
        most=1,
        needs=("center", "whiten", "smooth", "subwords"),
    )
    whiten: float = option(
        0.0, "Centre, then even out the principal axes by this much, from 0 to 1.", least=0, most=1
    )
    unit_length: bool = option(False, "Scale every vector to length 1.")
    popularity: float = option(
        0.0, "Give a vector the length of its count to this power, unless --unit-length.", least=0, most=1
    )
    top: int | None = option(None, "Write only this many words, the most frequent. N-grams shrink in step.")
    reduce: int | None = option(
        None, "Keep only this many dimensions, the first principal axes.", sparse=True
    )
    unk: bool = option(False, "Add a row <unk>, the mean of the 100 rarest words.")

    def vector_dim(self, dim: int) -> int:
        """Return the dimension that --combine gives a model of this dimension."""
        return 2 * dim if self.combine == "concat" else dim
