"""What makes a function or a class public: keywords that tools can see, and errors in Python's terms."""

import contextlib
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

from glove_ooc.errors import GloveError, as_keywords
from glove_ooc.settings.declaration import Option

Keywords = ParamSpec("Keywords")
First = TypeVar("First")
Second = TypeVar("Second")
Third = TypeVar("Third")
Returned = TypeVar("Returned")
Class = TypeVar("Class", bound=type)


@contextlib.contextmanager
def _python_errors() -> Iterator[None]:
    try:
        yield
    except GloveError as error:
        error.args = (as_keywords(error.message),)
        raise


def _wrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.isgeneratorfunction(function):
        return _python_errors()(function)

    @functools.wraps(function)
    def generate(*arguments: Any, **keywords: Any) -> Iterator[Any]:
        with _python_errors():
            yield from function(*arguments, **keywords)

    return generate


def public(cls: Class) -> Class:
    """Make the errors of a class's public methods name keywords, not flags."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and (name.startswith("__") or not name.startswith("_")):
            setattr(cls, name, _wrapped(method))
    return cls


class takes(Generic[Keywords]):
    """Decorate a public function whose `**options` are the fields of a `Settings` class.

    `help`, `inspect.signature` and type checkers then see each option as a keyword, with its default.
    """

    def __init__(self, group: Callable[Keywords, object]) -> None:
        self._options: dict[str, Option] = cast(Any, group).options

    @overload
    def __call__(
        self, function: Callable[[First, Second], Returned]
    ) -> Callable[Concatenate[First, Second, Keywords], Returned]: ...

    @overload
    def __call__(
        self, function: Callable[[First, Second, Third], Returned]
    ) -> Callable[Concatenate[First, Second, Third, Keywords], Returned]: ...

    def __call__(self, function: Callable[..., Returned]) -> Callable[..., Returned]:
        return self.beside_any_arguments(function)

    def beside_any_arguments(self, function: Callable[..., Returned]) -> Callable[..., Returned]:
        """Decorate a function that has `*arguments`, whose keywords type checkers then cannot see."""
        signature, wrapper = inspect.signature(function), _wrapped(function)
        keywords = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=o.default, annotation=o.annotation
            )
            for name, o in self._options.items()
        ]
        *arguments, _ = signature.parameters.values()
        cast(Any, wrapper).__signature__ = signature.replace(parameters=[*arguments, *keywords])
        lines = (f"{name}: {as_keywords(each.help)}" for name, each in self._options.items())
        listed = textwrap.indent("\n".join(lines), "    ")
        wrapper.__doc__ = f"{inspect.getdoc(function)}\n\nOptions, where None is the default:\n{listed}"
        return wrapper
