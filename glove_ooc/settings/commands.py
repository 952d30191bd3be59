"""All the options of each public function, and so of the command with the same name.

These classes gather the stages' settings, and declare the options that no stage stores.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.compare import GroupSettings, LeanPlotSettings, QuestionSettings
from glove_ooc.settings.declaration import PathName, Settings, option
from glove_ooc.settings.embed import EmbedSettings
from glove_ooc.settings.export import ExportSettings
from glove_ooc.settings.neighbours import NeighbourSettings, Unknown, file_or_words
from glove_ooc.settings.pair_list import PairTableSettings
from glove_ooc.settings.presets import PresetSettings
from glove_ooc.settings.recommend import RankingSettings
from glove_ooc.settings.run import ResourceOptions, RunOptions, seconds
from glove_ooc.settings.score import ScoreSettings
from glove_ooc.settings.text import Errors, TextSettings, errors_option
from glove_ooc.settings.train import TrainSettings
from glove_ooc.settings.vocabulary import (
    HoldOutSettings,
    PhraseSettings,
    VocabularySettings,
    max_vocab_option,
)
from glove_ooc.settings.window import WindowSettings

CountsFormat = Literal["stanford", "npz"]


def _paths(value: Any, flag: str) -> list[PathName]:
    paths = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UsageError(f"{flag} takes a path or a list of paths, not {value!r}")
    return paths


def _function(value: object, flag: str) -> object:
    if not callable(value):
        raise UsageError(f"{flag} must be a function, not {value!r}")
    return value


def _escape_formulas_option() -> Any:
    return option(True, "In TSV, put ' before words that a spreadsheet would compute.", negatable=True)


class VectorFileOptions(ResourceOptions, stage="Reading"):
    errors: Errors = option("strict", "What to do with a vector file's words that are empty or not UTF-8.")


class VectorsOptions(VectorFileOptions, stage="Reading"):
    unknown: Unknown | None = option(
        None, "What a word without a vector gets.", shown="spelling in a table with n-grams, else error"
    )


class VocabOptions(
    RunOptions,
    PhraseSettings,
    VocabularySettings,
    HoldOutSettings,
    TextSettings,
    PresetSettings,
    stage="Vocabulary",
):
    phrase_list: PathName | None = option(
        None, "Join the phrases in this list, or those of this counts file.", metavar="FILE"
    )


class _WordListOptions(Settings, stage="Vocabulary"):
    vocab: PathName | None = option(
        None, "Keep exactly these words, in place of --min-count and --max-vocab.", metavar="FILE"
    )


class CountOptions(WindowSettings, _WordListOptions, VocabOptions, stage="Counting"):
    scheduler: str | None = option(
        None, "Count on this Dask cluster, with --memory for each job.", metavar="ADDRESS"
    )


class _InitialVectorOptions(Settings, stage="Reading"):
    errors: Errors = errors_option()


class TrainOptions(RunOptions, TrainSettings, _InitialVectorOptions, PresetSettings, stage="Training"):
    init_from: PathName | None = option(
        None, "Start from this model or vector file, matched by word.", metavar="VECTORS"
    )
    checkpoint_every: str | float | None = option(
        None,
        "The most training that a kill can cost.",
        metavar="DURATION",
        shown="10m or more",
        parse=seconds,
    )
    state_io: Literal["mapped", "direct"] = option(
        "direct", "How partitions come into memory. Without direct I/O, they are always mapped."
    )
    eval: PathName | Sequence[PathName] | None = option(
        None,
        "Score this test set after each epoch. May be repeated.",
        metavar="SET",
        repeated=True,
        parse=_paths,
    )
    on_epoch: Callable[[dict[str, Any]], object] | None = option(
        None, "Call this after each epoch, with its item of the history.", python_only=True, parse=_function
    )

    @property
    def test_sets(self) -> list[Path]:
        return [Path(name) for name in _paths(self.eval or (), "--eval")]


class OutputOptions(RunOptions, ExportSettings, PresetSettings, stage="Exporting"):
    biases: PathName | None = option(None, "Also write each word's two biases to this file.", metavar="FILE")


class ExportOptions(OutputOptions, VectorFileOptions, stage="Borrowing"):
    counts: PathName | None = option(
        None,
        "For --smooth: the counts that trained the model.",
        metavar="FILE",
        shown="found beside it",
        needs=("smooth",),
    )


class FitOptions(OutputOptions, TrainOptions, CountOptions):
    pass


class NeighbourOptions(RunOptions, NeighbourSettings, VectorFileOptions, stage="Searching"):
    of: PathName | Iterable[str] | None = option(
        None,
        "List the neighbours of these words, one a line.",
        metavar="WORDS",
        shown="all",
        parse=file_or_words,
    )
    escape_formulas: bool = _escape_formulas_option()


class CompareOptions(
    RunOptions, LeanPlotSettings, QuestionSettings, GroupSettings, TextSettings, stage="Comparing"
):
    escape_formulas: bool = _escape_formulas_option()


class RecommendOptions(RunOptions, RankingSettings, TextSettings, stage="Searching"):
    n: int = option(10, "How many items to list for each history.")
    escape_formulas: bool = _escape_formulas_option()


class EvalOptions(ScoreSettings, RankingSettings, TextSettings):
    """Its --tokenizer and --lowercase are those of `ScoreSettings`, which follow the vectors by default."""


class DocumentOptions(EmbedSettings, TextSettings):
    pass


class EmbedOptions(RunOptions, DocumentOptions):
    pass


class MergeOptions(RunOptions, stage="Vocabulary"):
    min_count: int | None = option(None, "Drop words whose summed count is lower.", shown="keep all")
    max_vocab: int | None = max_vocab_option()


class ImportCountsOptions(RunOptions, PairTableSettings, PresetSettings, stage="Reading"):
    vocab: PathName | None = option(
        None, "The words of a matrix's rows, in order; or the names to keep of a table.", metavar="FILE"
    )


class ExportCountsOptions(RunOptions, stage="Exporting"):
    format: CountsFormat = option("stanford", "Stanford's cooccurrence.bin, or SciPy's .npz.")
