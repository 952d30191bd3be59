"""How an option is declared. Its one declaration gives the flag, the keyword, the help and the checks.

    class WindowSettings(Settings, stage="Counting"):
        window: int = option(10, "How far a context may be from its word.", least=1, most=1000)

The field's type says what the option takes: `bool`, `int`, `float`, `str`, `PathName` or a `Literal`.
"""

import inspect
import math
import numbers
import os
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias, Union, dataclass_transform, get_args, get_origin

from glove_ooc.errors import UsageError

PathName: TypeAlias = str | os.PathLike[str]
Stage = Literal[
    "Preset",
    "Reading",
    "Vocabulary",
    "Counting",
    "Training",
    "Exporting",
    "Borrowing",
    "Searching",
    "Scoring",
    "Embedding",
    "Comparing",
    "Running",
]
_LARGEST_WHOLE, _LARGEST_REAL = 2**63 - 1, 1e30


def flag(name: str) -> str:
    """The command line's spelling of a keyword: `min_count` is `--min-count`."""
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class Option:
    """One option. `option` gives the first fields, and the class that declares it gives the last three."""

    default: Any
    help: str
    least: float | None = None  # for a number; if None, it must be above 0
    most: float | None = None
    metavar: str | None = None  # what the help calls a text value, such as FILE
    shown: str | None = None  # the default in words, where its value would not tell
    parse: Callable[[Any, str], Any] | None = None  # checks a value in place of its type, given the flag
    negatable: bool = False  # whether --no-NAME turns off a switch that a preset turns on
    repeated: bool = False  # whether the flag may be given several times
    python_only: bool = False  # whether there is no flag for it
    needs: tuple[str, ...] = ()  # options of which one must be on, or this one would do nothing
    sparse: bool = False  # whether recipes leave it out at its default, so that their bytes do not change
    name: str = ""
    annotation: Any = None
    stage: Stage = "Running"

    @property
    def kind(self) -> Any:
        """The type of a value that is given: the first in the annotation."""
        union = get_origin(self.annotation) in (Union, types.UnionType)
        return get_args(self.annotation)[0] if union else self.annotation

    @property
    def optional(self) -> bool:
        """Whether None is one of the option's values, and means that it is off."""
        return type(None) in get_args(self.annotation)

    def checked(self, value: Any) -> Any:
        """The value in its plain form, or a `UsageError` that says what would do."""
        if self.parse:
            return self.parse(value, flag(self.name))
        if self.kind is int:
            least = 1 if self.least is None else int(self.least)
            return whole_number(self.name, value, least, int(self.most or _LARGEST_WHOLE))
        if self.kind is float:
            return self._real(value)
        if self.kind is bool:
            if not (isinstance(value, bool) or (not isinstance(value, str) and value in (0, 1))):
                raise UsageError(f"{flag(self.name)} must be True or False, not {value!r}")
            return bool(value)
        if get_origin(self.kind) is Literal:
            one_of(self.name, value, self.kind)
        elif not isinstance(value, str | os.PathLike):
            raise UsageError(f"{flag(self.name)} must be text, not {value!r}")
        return value

    def _real(self, value: object) -> float:
        if not isinstance(value, numbers.Real) or not math.isfinite(number := float(value)):
            raise UsageError(f"{flag(self.name)} must be a finite number, not {value!r}")
        most = self.most or _LARGEST_REAL
        if number > most or (number <= 0 if self.least is None else number < self.least):
            least = "above 0" if self.least is None else f"at least {self.least:g}"
            raise UsageError(f"{flag(self.name)} must be {least} and at most {most:g}, not {value!r}")
        return number


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare a field of a `Settings` class as an option. `details` are further fields of `Option`."""
    return field(default=default, metadata={"option": Option(default, help, **details)})


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class Settings:
    """A group of options with their values, which are checked when it is made.

    All groups share the methods here. Generating them for each would be a sixth of a short command's time.
    """

    options: ClassVar[Mapping[str, Option]] = {}  # by name, the inherited ones included

    def __init_subclass__(cls, stage: Stage = "Running") -> None:
        """`stage` is the heading, in the help, of the options that the subclass declares."""
        bases: Any = reversed(cls.__bases__)
        inherited = {name: each for base in bases for name, each in base.options.items()}
        own = inspect.get_annotations(cls)
        cls.options = {
            f.name: replace(f.metadata["option"], name=f.name, annotation=f.type, stage=stage)
            if f.name in own
            else inherited[f.name]
            for f in fields(dataclass(frozen=True, init=False, repr=False, eq=False)(cls))
        }

    def __init__(self, **values: Any) -> None:
        if unknown := values.keys() - self.options.keys():
            raise TypeError(f"{type(self).__name__} has no option {min(unknown)!r}")
        vars(self).update({name: values.get(name, each.default) for name, each in self.options.items()})
        self.__post_init__()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._items())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._items() == other._items()

    def __hash__(self) -> int:
        return hash(self._items())

    def _items(self) -> tuple[tuple[str, Any], ...]:
        return tuple((name, getattr(self, name)) for name in self.options)

    def __post_init__(self) -> None:
        for name, declared in self.options.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, declared.checked(value))

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """The settings from those of `values` that belong here. None stands for the default."""
        return cls(**{name: values[name] for name in cls.options if values.get(name) is not None})

    def recipe(self) -> dict[str, Any]:
        """The settings as they are stored and compared: by their flags."""
        values = ((each, getattr(self, name)) for name, each in self.options.items())
        return {flag(each.name): value for each, value in values if not each.sparse or value != each.default}

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        """The settings that a recipe holds. One that is newer than the recipe has its default."""
        return cls.pick({name: recipe.get(flag(name)) for name in cls.options})


def whole_number(name: str, value: object, least: int, most: int = _LARGEST_WHOLE) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(f"{flag(name)} must be a whole number of at least {least}, not {value!r}")
    if int(value) > most:
        raise UsageError(f"{flag(name)} can be at most {most:,}, not {value!r}")
    return int(value)


def one_of(name: str, value: object, choices: object) -> None:
    """Refuse a value that is not in the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise UsageError(f"{flag(name)} must be one of {', '.join(get_args(choices))}, not {value!r}")
