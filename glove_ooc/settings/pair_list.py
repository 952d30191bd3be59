"""The options that say how a table of pairs becomes counts."""

from collections.abc import Sequence
from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, option
from glove_ooc.settings.text import delimiter_option, encoding_name, missing_option
from glove_ooc.settings.vocabulary import max_vocab_option


def _columns(given: Any, flag: str) -> tuple[str, ...]:
    listed = given.split(",") if isinstance(given, str) else given
    names = tuple(str(name).strip() for name in listed) if isinstance(listed, list | tuple) else ()
    if len(set(names) - {""}) != len(names) or len(names) not in (2, 3):
        raise UsageError(f"{flag} must be two or three different columns, such as a,b,count, not {given!r}")
    return names


class PairTableSettings(Settings, stage="Reading"):
    columns: str | Sequence[str] | None = option(
        None,
        "A table's columns of name, name and perhaps count: by their header, or by numbers from 1.",
        metavar="A,B[,COUNT]",
        shown="all, in order",
        parse=_columns,
    )
    delimiter: str | None = delimiter_option(
        "What separates a table's fields. A space stands for any white space."
    )
    missing: str | Sequence[str] | None = missing_option()
    symmetric: bool = option(False, "Let each row of a table count in both directions.")
    encoding: str = option("utf-8", "The table's encoding.", metavar="NAME", parse=encoding_name)
    errors: Literal["strict", "skip"] = option("strict", "What to do with a table's bad rows.")
    min_count: int = option(1, "Drop names whose rows add up to less.")
    max_vocab: int | None = max_vocab_option()

    def recipe(self) -> dict[str, Any]:
        return {
            key: list(value) if isinstance(value, tuple) else value for key, value in super().recipe().items()
        }
