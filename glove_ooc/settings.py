"""The settings of each stage, with their defaults and limits. Importing this loads nothing heavy."""

import codecs
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from glove_ooc.system.errors import UsageError

Tokenizer = Literal["whitespace", "words"]
Unicode = Literal["nfc", "none"]
Errors = Literal["strict", "replace", "skip"]
Context = Literal["both", "left", "right"]
Weighting = Literal["harmonic", "flat"]
Optimizer = Literal["rowwise", "classic"]
Combine = Literal["mean", "sum", "word", "context", "concat"]
VectorFormat = Literal["word2vec", "word2vec-binary", "glove", "npy", "projector"]
CountsFormat = Literal["stanford", "npz"]

MAX_TOKEN_BYTES = 1000
MAX_WORDS = 2**31 - 1
MAX_WINDOW = 1000
MAX_DIM = 10_000
CLASSIC_RATE = 0.05


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    """Fields are named as the options are."""

    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """From those of `options` that belong here. None stands for the default."""
        return cls(**{f.name: options[f.name] for f in fields(cls) if options.get(f.name) is not None})

    def recipe(self) -> dict[str, Any]:
        """The settings as they are stored and compared: by their flags."""
        return {flag(f.name): getattr(self, f.name) for f in fields(self)}

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        return cls.pick({f.name: recipe.get(flag(f.name)) for f in fields(cls)})

    def _whole(self, name: str, least: int, most: int = 2**63 - 1) -> None:
        if (value := getattr(self, name)) is not None:
            object.__setattr__(self, name, whole_number(name, value, least, most))

    def _real(self, name: str, *, zero: bool = False, most: float = 1e30) -> None:
        if (value := getattr(self, name)) is None:
            return
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise UsageError(f"{flag(name)} must be a finite number, not {value!r}")
        number = float(value)
        if number < 0 or (number == 0 and not zero) or number > most:
            least = "at least 0" if zero else "above 0"
            raise UsageError(f"{flag(name)} must be {least} and at most {most:g}, not {value!r}")
        object.__setattr__(self, name, number)

    def _choice(self, name: str, choices: object) -> None:
        if (value := getattr(self, name)) is not None:
            one_of(name, value, choices)


def whole_number(name: str, value: object, least: int, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(f"{flag(name)} must be a whole number of at least {least}, not {value!r}")
    if int(value) > most:
        raise UsageError(f"{flag(name)} can be at most {most:,}, not {value!r}")
    return int(value)


def one_of(name: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        raise UsageError(f"{flag(name)} must be one of {', '.join(get_args(choices))}, not {value!r}")


@dataclass(frozen=True)
class TextSettings(Settings):
    tokenizer: Tokenizer = "whitespace"
    lowercase: bool = False
    unicode: Unicode = "nfc"
    encoding: str = "utf-8"
    errors: Errors = "strict"
    json_field: str | None = None

    def __post_init__(self) -> None:
        self._choice("tokenizer", Tokenizer)
        self._choice("unicode", Unicode)
        self._choice("errors", Errors)
        try:
            "a".encode(self.encoding)  # unlike a look-up, this refuses codecs that are not for text
        except (LookupError, TypeError, ValueError):
            raise UsageError(f"--encoding {self.encoding!r} is not a known text encoding") from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)

    @classmethod
    def of_counts(cls, recipe: Mapping[str, Any]) -> Self | None:
        """How a counts file's text was read, or None if the counts were imported."""
        return cls.from_recipe(recipe) if flag("tokenizer") in recipe else None


@dataclass(frozen=True)
class VocabularySettings(Settings):
    min_count: int = 5
    max_vocab: int | None = None

    def __post_init__(self) -> None:
        self._whole("min_count", 1)
        self._whole("max_vocab", 1, MAX_WORDS)


@dataclass(frozen=True)
class WindowSettings(Settings):
    window: int = 10
    context: Context = "both"
    weighting: Weighting = "harmonic"
    subsample: float | None = None
    seed: int = 1

    def __post_init__(self) -> None:
        self._whole("window", 1, MAX_WINDOW)
        self._choice("context", Context)
        self._choice("weighting", Weighting)
        self._real("subsample", most=1)
        self._whole("seed", 0)


@dataclass(frozen=True)
class TrainSettings(Settings):
    dim: int = 100
    epochs: int = 9
    learning_rate: float | None = None  # None: the optimiser's own default
    x_max: float = 10.0
    alpha: float = 0.75
    optimizer: Optimizer = "rowwise"
    no_bias: bool = False
    unseen_weight: float | None = None
    seed: int = 1

    def __post_init__(self) -> None:
        self._whole("dim", 1, MAX_DIM)
        self._whole("epochs", 1, 100_000)
        self._real("learning_rate")
        self._real("x_max")
        self._real("alpha", zero=True, most=10)
        self._real("unseen_weight", zero=True, most=1000)
        object.__setattr__(self, "unseen_weight", self.unseen_weight or None)
        self._choice("optimizer", Optimizer)
        self._whole("seed", 0)

    @property
    def rate(self) -> float:
        return self.learning_rate or (CLASSIC_RATE if self.optimizer == "classic" else self.rowwise_rate)

    @property
    def rowwise_rate(self) -> float:
        """The default. A row's first steps have about the rate in each coordinate, so more want less."""
        return min(0.5, round(5 / math.sqrt(self.dim), 2))


@dataclass(frozen=True)
class ExportSettings(Settings):
    format: VectorFormat | None = None  # None: by the output's suffix
    combine: Combine = "mean"
    center: bool = False
    center_power: float = 0.75
    whiten: float = 0.0
    unit_length: bool = False
    top: int | None = None
    unk: bool = False

    def __post_init__(self) -> None:
        self._choice("format", VectorFormat)
        self._choice("combine", Combine)
        self._real("center_power", zero=True, most=1)
        self._real("whiten", zero=True, most=1)
        self._whole("top", 1)
