"""The options that say how items are ranked for a history."""

from collections.abc import Mapping
from typing import Any, Literal

from glove_ooc.errors import UsageError
from glove_ooc.settings.declaration import PathName, flag, option
from glove_ooc.settings.neighbours import ApproximationSettings, NeighbourSettings
from glove_ooc.settings.score import ScoreSettings


class RankingSettings(ApproximationSettings, stage="Searching"):
    counts: PathName | None = option(None, "Blend in what this counts file knows.", metavar="FILE")
    repeats: bool = option(False, "Also list the items of the history itself.")
    preset: Literal["sessions", "baskets"] | None = option(
        None, "`sessions` weighs recent items more, and `baskets` all alike.", shown="that of the vectors"
    )

    def search(self, n: int) -> NeighbourSettings:
        """Return the settings of the search for a history's `n` best items."""
        return NeighbourSettings(n=n, metric="dot", approximate=self.approximate, recall=self.recall)


def refuse_other_kinds(given: Mapping[str, Any]) -> None:
    """Refuse the options of `eval` that its --kind would ignore."""
    if given.get("kind") != "recommendations":
        for name in sorted(given.keys() - ScoreSettings.options.keys() - {"errors"}):
            raise UsageError(f"{flag(name)} is only for --kind recommendations")
        return
    for name in sorted(given.keys() & {"unknown", "restrict_vocab"}):
        raise UsageError(f"--kind recommendations ranks as `recommend` does, which has no {flag(name)}")
    if "recall" in given and not given.get("approximate"):
        raise UsageError("--recall is for --approximate: --recall-at gives the length of the lists")
