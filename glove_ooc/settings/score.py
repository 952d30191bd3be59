"""The options of `eval`: how test sets are read, and how they are scored."""

from collections.abc import Iterable
from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import Settings, option
from glove_ooc.settings.text import Tokenizer

SetKind = Literal["analogy", "similarity", "sentences", "sessions", "recommendations"]
UnknownWords = Literal["skip", "zeros", "spelling"]
_COLUMNS = {"analogy": 4, "similarity": 3, "sentences": 3, "sessions": 2}


def _column_list(value: Any, flag: str) -> str:
    """From Python, the columns may also come as a list."""
    listed = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else []
    names = [str(name).strip() for name in listed]
    if not all(names) or len(names) not in _COLUMNS.values():
        raise UsageError(f"{flag} takes two, three or four columns, such as 2,3,1, not {value!r}")
    return ",".join(names)


class SetSettings(Settings, stage="Reading"):
    columns: str | None = option(
        None,
        "The sets' columns, by name or by number from 1: two texts and their score, the four words of an"
        " analogy, or a session and its next item.",
        metavar="A,B,C",
        parse=_column_list,
    )
    kind: SetKind | None = option(
        None,
        "What the sets hold. For `recommendations` they are histories, whose last items are to be found.",
        shown="by their header or shape",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "recommendations" and self.columns:
            raise UsageError(
                "--kind recommendations reads histories as `count` does: use --column, not --columns"
            )
        if self.kind and self.columns and len(self.named_columns) != _COLUMNS[self.kind]:
            raise UsageError(f"--kind {self.kind} needs {_COLUMNS[self.kind]} --columns, not {self.columns}")

    @property
    def named_columns(self) -> list[str]:
        return self.columns.split(",") if self.columns else []


class ScoreSettings(SetSettings, stage="Scoring"):
    unknown: UnknownWords | None = option(
        None,
        "Skip an item that has an unknown word, or score all items with zeros or spelling for such words.",
        shown="skip for sets of words",
    )
    restrict_vocab: int | None = option(
        None, "Use only this many words, the most frequent.", shown="300000 where words are skipped, else all"
    )
    recall_at: int = option(20, "A session or history is right if its next item is among this many listed.")
    resamples: int = option(1000, "For the bootstrap interval; 0 gives none.", least=0, most=1_000_000)
    seed: int = option(1, "Seeds the bootstrap.", least=0)
    tokenizer: Tokenizer | None = option(
        None, "How to split sentences.", shown="the model's, else whitespace"
    )
    lowercase: bool | None = option(
        None, "Lower-case sentences.", shown="as the model did, else no", negatable=True
    )
