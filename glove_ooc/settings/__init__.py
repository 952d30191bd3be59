"""Every option, with its default, limits and help. Importing this package loads nothing heavy."""

from glove_ooc.settings.choices import Choices
from glove_ooc.settings.commands import (
    CompareOptions,
    CountOptions,
    CountsFormat,
    DocumentOptions,
    EmbedOptions,
    EvalOptions,
    ExportCountsOptions,
    ExportOptions,
    FitOptions,
    ImportCountsOptions,
    MergeOptions,
    NeighbourOptions,
    OutputOptions,
    RecommendOptions,
    TrainOptions,
    VectorFileOptions,
    VectorsOptions,
    VocabOptions,
)
from glove_ooc.settings.compare import GroupSettings, LeanPlotSettings, QuestionSettings
from glove_ooc.settings.declaration import PathName, flag, one_of, whole_number
from glove_ooc.settings.embed import EmbedSettings
from glove_ooc.settings.export import ExportSettings, VectorFormat
from glove_ooc.settings.neighbours import Metric, NeighbourSettings, Unknown
from glove_ooc.settings.pair_list import PairTableSettings
from glove_ooc.settings.presets import PresetSettings
from glove_ooc.settings.recommend import RankingSettings
from glove_ooc.settings.run import ResourceOptions, RunOptions
from glove_ooc.settings.score import ScoreSettings, SetKind, SetSettings, UnknownWords
from glove_ooc.settings.text import MAX_TOKEN_BYTES, Errors, TextSettings, Tokenizer
from glove_ooc.settings.train import MAX_DIM, TrainSettings
from glove_ooc.settings.vocabulary import MAX_WORDS, HoldOutSettings, PhraseSettings, VocabularySettings
from glove_ooc.settings.window import WindowSettings

__all__ = [
    "MAX_DIM",
    "MAX_TOKEN_BYTES",
    "MAX_WORDS",
    "Choices",
    "CompareOptions",
    "CountOptions",
    "CountsFormat",
    "DocumentOptions",
    "EmbedOptions",
    "EmbedSettings",
    "Errors",
    "EvalOptions",
    "ExportCountsOptions",
    "ExportOptions",
    "ExportSettings",
    "FitOptions",
    "GroupSettings",
    "HoldOutSettings",
    "ImportCountsOptions",
    "LeanPlotSettings",
    "MergeOptions",
    "Metric",
    "NeighbourOptions",
    "NeighbourSettings",
    "OutputOptions",
    "PairTableSettings",
    "PathName",
    "PhraseSettings",
    "PresetSettings",
    "QuestionSettings",
    "RankingSettings",
    "RecommendOptions",
    "ResourceOptions",
    "RunOptions",
    "ScoreSettings",
    "SetKind",
    "SetSettings",
    "TextSettings",
    "Tokenizer",
    "TrainOptions",
    "TrainSettings",
    "Unknown",
    "UnknownWords",
    "VectorFileOptions",
    "VectorFormat",
    "VectorsOptions",
    "VocabOptions",
    "VocabularySettings",
    "WindowSettings",
    "flag",
    "one_of",
    "whole_number",
]
