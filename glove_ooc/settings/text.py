"""The options that say how a corpus becomes tokens."""

import codecs
import datetime
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, flag, option
from glove_ooc.units import parse_duration

MAX_TOKEN_BYTES = 1000
JSON_FIELD = "--json-field"  # a former option, whose key the formats of recipes still have, always null
Tokenizer = Literal["whitespace", "words", "icu", "korean"]
Errors = Literal["strict", "replace", "skip"]


def encoding_name(name: Any, flag: str) -> str:
    try:
        "a".encode(name)  # unlike a look-up, this refuses codecs that are not for text
    except (LookupError, TypeError, ValueError):
        raise UsageError(f"{flag} {name!r} is not a known text encoding") from None
    return codecs.lookup(name).name


def column_name(name: Any, flag: str) -> str:
    if isinstance(name, bool) or not isinstance(name, str | numbers.Integral) or name == "":
        raise UsageError(f"{flag} must be a column's name, or its number from 1, not {name!r}")
    return str(name)


def _key_columns(given: Any, flag: str) -> str | tuple[str, ...]:
    names = tuple(
        column_name(name, flag) for name in (given if isinstance(given, list | tuple) and given else [given])
    )
    return names if len(names) > 1 else names[0]


def _delimiter(given: Any, flag: str) -> str:
    if not isinstance(given, str) or not given or not given.replace("\t", "").isprintable() or '"' in given:
        raise UsageError(
            f"{flag} must be text without quotes or line ends, such as ';' or '::', not {given!r}"
        )
    return given.replace("\\t", "\t")  # a tab is hard to type


def _spellings(given: Any, flag: str) -> tuple[str, ...]:
    spellings = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(each, str | numbers.Integral) for each in spellings):
        raise UsageError(f"{flag} must be text, or a list of texts, not {given!r}")
    return tuple(sorted({str(each).strip() for each in spellings})) or ("",)


def _time_format(given: Any, flag: str) -> str:
    if not isinstance(given, str) or "%" not in given:
        raise UsageError(f"{flag} must be a format for strptime, such as '%d/%m/%Y %H:%M', not {given!r}")
    return given


def _seconds(given: Any, flag: str) -> float:
    seconds = given.total_seconds() if isinstance(given, datetime.timedelta) else given
    seconds = parse_duration(seconds, flag) if isinstance(seconds, str) else seconds
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real) or not 0 < float(seconds) < 1e30:
        raise UsageError(f"{flag} must be a duration above 0, such as 30m, not {given!r}")
    return float(seconds)


def _globs(given: Any, flag: str) -> tuple[str, ...]:
    globs = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not globs or not all(isinstance(glob, str) and glob for glob in globs):
        raise UsageError(f"{flag} must be a pattern such as '*.txt', or a list of them, not {given!r}")
    return globs


def errors_option() -> Any:
    """A corpus and the vector file of --init-from share this option."""
    return option("strict", "What to do with undecodable bytes and bad records.")


def delimiter_option(help: str) -> Any:
    return option(None, help, metavar="TEXT", parse=_delimiter, sparse=True)


def missing_option() -> Any:
    return option(
        None,
        "A spelling of a missing id, in place of the usual ones. An empty cell is always missing."
        " May be repeated.",
        metavar="TEXT",
        shown="NA, NULL and the like",
        parse=_spellings,
        repeated=True,
        sparse=True,
    )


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
    column: str | None = option(
        None,
        "Read CSV, TSV, Parquet, Arrow or JSON Lines, and take the text or the list of tokens from this"
        " column. Where there is no header, it is a number from 1.",
        metavar="NAME",
        parse=column_name,
    )
    group_by: str | Sequence[str] | None = option(
        None,
        "Read an event log: --column is one token, and the rows that agree in this column are a document."
        " May be repeated, for a key of several columns.",
        metavar="NAME",
        parse=_key_columns,
        repeated=True,
    )
    order_by: str | None = option(
        None,
        "Sort each group by this column of numbers or times.",
        metavar="NAME",
        shown="the input's order",
        parse=column_name,
    )
    time_format: str | None = option(
        None,
        "How --order-by spells its times, as for strptime: '%d/%m/%Y %H:%M'.",
        metavar="FORMAT",
        parse=_time_format,
        sparse=True,
    )
    session_gap: str | float | None = option(
        None,
        "Start a new document within a group after a pause this long, such as 30m.",
        metavar="DURATION",
        parse=_seconds,
        sparse=True,
    )
    delimiter: str | None = delimiter_option(
        "What separates a table's fields, such as '::'. Without --column, a line is a list of names"
        " that it separates."
    )
    missing: str | Sequence[str] | None = missing_option()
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
        if self.group_by and not self.column:
            raise UsageError("--group-by needs --column, which names each event's token")
        if self.order_by and not self.group_by:
            raise UsageError("--order-by sorts the events of a group, so it needs --group-by")
        if self.group_by and self.document != "line":
            raise UsageError("with --group-by each group is a document: leave out --document")
        if len({self.column, *self.groups}) <= len(self.groups):
            raise UsageError("--column and each --group-by must be different columns")
        if (self.time_format or self.session_gap) and not self.order_by:
            raise UsageError(f"{'--session-gap' if self.session_gap else '--time-format'} needs --order-by")
        if self.delimiter and not self.column and self.document != "line":
            raise UsageError("with --delimiter each line is a document: leave out --document")
        if self.missing and not (self.column or self.delimiter):
            raise UsageError("--missing is for the ids of a table, so it needs --column or --delimiter")

    @property
    def groups(self) -> Sequence[str]:
        return [self.group_by] if isinstance(self.group_by, str) else self.group_by or ()

    @property
    def columns(self) -> list[str]:
        """The columns to read, if the corpus is a table: that of the text, then any groups and order."""
        return [name for name in (self.column, *self.groups, self.order_by) if name]

    @property
    def reads_tables(self) -> bool:
        return bool(self.column or self.delimiter)

    def recipe(self) -> dict[str, Any]:
        recipe: dict[str, Any] = {}
        for key, value in super().recipe().items():
            recipe |= {JSON_FIELD: None} if key == flag("column") else {}
            recipe[key] = list(value) if isinstance(value, tuple) else value
        return recipe

    @classmethod
    def of_counts(cls, recipe: Mapping[str, Any]) -> Self | None:
        """How a counts file's text was read, or None if the counts were imported."""
        return cls.from_recipe(recipe) if flag("tokenizer") in recipe else None
