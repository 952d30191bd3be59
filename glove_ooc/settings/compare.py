"""The options of `compare`: how text is divided into groups and documents, and which words are shown."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import PathName, Settings, option
from glove_ooc.settings.text import column_name


def _names(given: Any, flag: str) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not names or not all(isinstance(name, str | numbers.Integral) and name != "" for name in names):
        raise UsageError(f"{flag} takes a name or a list of names, not {given!r:.60}")
    return tuple(dict.fromkeys(map(str, names)))


def _names_option(help: str, metavar: str, **details: Any) -> Any:
    return option(None, help, metavar=f"{metavar}...", parse=_names, repeated=True, **details)


class GroupSettings(Settings, stage="Comparing"):
    by: str | None = option(
        None, "Compare the groups that this column names.", metavar="NAME", parse=column_name
    )
    between: Sequence[str] | None = _names_option("Compare only these groups.", "NAME", needs=("by",))
    bin: int | None = option(None, "Round --by's numbers down to multiples of this.", needs=("by",))
    document_by: str | None = option(
        None, "Rows that agree in this column are one document.", metavar="NAME", parse=column_name
    )

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"--between": list(self.between) if self.between else None}


class QuestionSettings(Settings, stage="Comparing"):
    words: Sequence[str] | None = _names_option("Show these words, in any number of groups.", "WORD")
    toward: Sequence[str] | None = _names_option(
        "Give each word's lean toward these.", "WORD", needs=("words",)
    )
    minus: Sequence[str] | None = _names_option("The other end of that axis.", "WORD", needs=("toward",))
    min_count: int | None = option(
        None, "The uses that a word needs in each group.", shown="50, or 10 with --words"
    )
    seed: int = option(1, "Seeds the shuffling of folds.", least=0)

    @property
    def least_uses(self) -> int:
        return self.min_count or (10 if self.words else 50)


class LeanPlotSettings(Settings, stage="Comparing"):
    plot: PathName | None = option(None, "Draw the leans.", metavar="FIGURE", needs=("toward",))
    font: PathName | None = option(
        None, "A font that has the labels' letters.", metavar="FILE", needs=("plot",)
    )
