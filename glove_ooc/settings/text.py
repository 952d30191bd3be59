"""The options that say how a corpus becomes tokens."""

import codecs
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, flag, option

MAX_TOKEN_BYTES = 1000
Tokenizer = Literal["whitespace", "words", "icu", "korean"]
Errors = Literal["strict", "replace", "skip"]


def encoding_name(name: Any, flag: str) -> str:
    try:
        "a".encode(name)  # unlike a look-up, this refuses codecs that are not for text
    except (LookupError, TypeError, ValueError):
        raise UsageError(f"{flag} {name!r} is not a known text encoding") from None
    return codecs.lookup(name).name


def _column(name: Any, flag: str) -> str:
    if isinstance(name, bool) or not isinstance(name, str | numbers.Integral) or name == "":
        raise UsageError(f"{flag} must be a column's name, or its number from 1, not {name!r}")
    return str(name)


def _globs(given: Any, flag: str) -> tuple[str, ...]:
    globs = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not globs or not all(isinstance(glob, str) and glob for glob in globs):
        raise UsageError(f"{flag} must be a pattern such as '*.txt', or a list of them, not {given!r}")
    return globs


def errors_option() -> Any:
    """A corpus and the vector file of --init-from share this option."""
    return option("strict", "What to do with undecodable bytes and bad records.")


class TextSettings(Settings, stage="Reading"):
    tokenizer: Tokenizer = option(
        "whitespace",
        "`words` also drops punctuation. `icu` also finds the words of Chinese, Japanese and Thai, and"
        " `korean` morphemes.",
    )
    lowercase: bool = option(False, "Lower-case every token.", negatable=True)
    unicode: Literal["nfc", "none"] = option("nfc", "Unicode normalisation.")
    encoding: str = option("utf-8", "The text's encoding.", metavar="NAME", parse=encoding_name)
    errors: Errors = errors_option()
    json_field: str | None = option(
        None, "Read JSON Lines, and take the text from this field.", metavar="NAME"
    )
    column: str | None = option(
        None,
        "Read CSV, TSV, Parquet, Arrow or JSON Lines, and take the text or the list of tokens from this"
        " column. Where there is no header, it is a number from 1.",
        metavar="NAME",
        parse=_column,
    )
    group_by: str | None = option(
        None,
        "Read an event log: --column is one token, and the rows that agree in this column are a document.",
        metavar="NAME",
        parse=_column,
    )
    order_by: str | None = option(
        None,
        "Sort each group by this column of numbers or times.",
        metavar="NAME",
        shown="the input's order",
        parse=_column,
    )
    include: str | Sequence[str] | None = option(
        None,
        "Read only these files of a folder or archive, such as '*.txt'. May be repeated.",
        metavar="GLOB",
        parse=_globs,
        repeated=True,
    )
    document: Literal["line", "paragraph", "file"] = option(
        "line", "What a window may not cross. Blank lines separate paragraphs.", sparse=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.column and self.json_field:
            raise UsageError("--column reads JSON Lines too: leave out --json-field")
        if self.group_by and not self.column:
            raise UsageError("--group-by needs --column, which names each event's token")
        if self.order_by and not self.group_by:
            raise UsageError("--order-by sorts the events of a group, so it needs --group-by")
        if self.group_by and self.document != "line":
            raise UsageError("with --group-by each group is a document: leave out --document")
        if self.group_by and self.group_by == self.column:
            raise UsageError("--group-by and --column must be different columns")

    @property
    def columns(self) -> list[str]:
        """The columns to read, if the corpus is a table: that of the text, then any group and order."""
        return [name for name in (self.json_field, self.column, self.group_by, self.order_by) if name]

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {flag("include"): list(self.include) if self.include else None}

    @classmethod
    def of_counts(cls, recipe: Mapping[str, Any]) -> Self | None:
        """How a counts file's text was read, or None if the counts were imported."""
        return cls.from_recipe(recipe) if flag("tokenizer") in recipe else None
