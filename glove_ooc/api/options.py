"""The keyword arguments of the public functions. Each is the command-line option of the same name."""

import os
from typing import TypeAlias, TypedDict

from glove_ooc.settings import (
    Combine,
    Context,
    Errors,
    Optimizer,
    Tokenizer,
    Unicode,
    VectorFormat,
    Weighting,
)

PathName: TypeAlias = str | os.PathLike[str]


class ResourceOptions(TypedDict, total=False):
    memory: str | int | None  # "6G", or bytes
    threads: int | None
    quiet: bool  # True unless set: Python callers hear nothing they did not ask for


class RunOptions(ResourceOptions, total=False):
    work_dir: PathName | None
    max_time: str | float | None  # "23h", or seconds, from the call
    dry_run: bool
    overwrite: bool


class LimitOptions(RunOptions, total=False):
    min_count: int | None
    max_vocab: int | None


class VocabOptions(LimitOptions, total=False):
    tokenizer: Tokenizer
    lowercase: bool
    unicode: Unicode
    encoding: str
    errors: Errors
    json_field: str | None


class CountOptions(VocabOptions, total=False):
    window: int
    context: Context
    weighting: Weighting
    vocab: PathName | None
    subsample: float | None
    seed: int
    scheduler: str | None


class TrainOptions(RunOptions, total=False):
    dim: int
    epochs: int
    learning_rate: float | None
    x_max: float
    alpha: float
    optimizer: Optimizer
    no_bias: bool
    unseen_weight: float | None
    seed: int
    init_from: PathName | None
    checkpoint_every: str | float | None


class ExportOptions(RunOptions, total=False):
    format: VectorFormat | None
    combine: Combine
    center: bool
    center_power: float
    whiten: float
    unit_length: bool
    top: int | None
    unk: bool
    biases: PathName | None


class FitOptions(CountOptions, TrainOptions, ExportOptions, total=False):
    pass
