"""The options that say how a corpus becomes tokens."""

import codecs
from collections.abc import Mapping
from typing import Any, Literal, Self

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, flag, option

MAX_TOKEN_BYTES = 1000
Tokenizer = Literal["whitespace", "words"]
Errors = Literal["strict", "replace", "skip"]


def _encoding(name: Any, flag: str) -> str:
    try:
        "a".encode(name)  # unlike a look-up, this refuses codecs that are not for text
    except (LookupError, TypeError, ValueError):
        raise UsageError(f"{flag} {name!r} is not a known text encoding") from None
    return codecs.lookup(name).name


class TextSettings(Settings, stage="Reading"):
    tokenizer: Tokenizer = option("whitespace", "`words` also drops punctuation.")
    lowercase: bool = option(False, "Lower-case every token.")
    unicode: Literal["nfc", "none"] = option("nfc", "Unicode normalisation.")
    encoding: str = option("utf-8", "The text's encoding.", metavar="NAME", parse=_encoding)
    errors: Errors = option("strict", "What to do with undecodable bytes and bad records.")
    json_field: str | None = option(
        None, "Read JSON Lines, and take the text from this field.", metavar="NAME"
    )

    @classmethod
    def of_counts(cls, recipe: Mapping[str, Any]) -> Self | None:
        """How a counts file's text was read, or None if the counts were imported."""
        return cls.from_recipe(recipe) if flag("tokenizer") in recipe else None
