"""What vectors and counts know of their making: their preset, and what they held out."""

from pathlib import Path

from glove_ooc.corpus import Corpus
from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import InputError
from glove_ooc.jobs.recipes import Recipe, differences
from glove_ooc.model.manifest import INITIAL_VECTORS
from glove_ooc.recommending.columns import COLUMN_OPTIONS
from glove_ooc.recommending.history_file import Tally
from glove_ooc.recommending.weights import BASKETS, SESSIONS, Weighting
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import HoldOutSettings, PresetSettings, TextSettings, WindowSettings, flag
from glove_ooc.vectors.open import is_model
from glove_ooc.vectors.source import Source

_WEIGHTINGS = {each.preset: each for each in (SESSIONS, BASKETS)}
# The options that decide which of a history's items is the last.
_DECIDING_THE_LAST = (*COLUMN_OPTIONS, "session_gap", "document")


def weighting_for(
    preset: str | None, vectors: Source, counts: CountsFile | None, text: TextSettings
) -> Weighting:
    """Choose by the preset that is given, or else by how the vectors or the counts were made."""
    if preset:
        return _WEIGHTINGS[preset]
    origin = vectors.origin()
    for recipe in (origin.get("training"), origin.get("counting"), counts and counts.header.recipe):
        if recipe and (own := PresetSettings.from_recipe(recipe).preset) in _WEIGHTINGS:
            return _WEIGHTINGS[own]
        if recipe and TextSettings.of_counts(recipe):
            return BASKETS if WindowSettings.from_recipe(recipe).unordered else SESSIONS
    return BASKETS if text.group_by and not text.order_by else SESSIONS


def warn_of_model(vectors: Source, report: Reporter) -> None:
    preset = PresetSettings.from_recipe(vectors.origin().get("training", {})).preset
    if preset in _WEIGHTINGS and is_model(vectors.path):
        report.warn(f"{vectors.path} is a model: its export is smoothed, and recommends better")


def refuse_trained_answers(
    vectors: Source, tokens: int, counts: CountsFile | None, corpus: Corpus, tally: Tally, report: Reporter
) -> None:
    """Refuse to score on last items that were trained on, and warn where that cannot be ruled out.

    `tokens` is the sum of the vectors' counts. If the histories have just as many known items, they are the
    training data in another form.
    """
    origin, known = vectors.origin(), tally.items - tally.unknown_items
    _check(vectors.path, origin.get("counting", {}), corpus, tokens == known, report)
    if counts:
        _check(counts.path, counts.header.recipe, corpus, counts.header.tokens == tally.items, report)
    if origin.get("training", {}).get(INITIAL_VECTORS):
        report.warn(
            f"{vectors.path} was trained with --init-from: the score is too high if those saw the last items"
        )


def _check(path: Path, recipe: Recipe, corpus: Corpus, as_many_tokens: bool, report: Reporter) -> None:
    held, same = HoldOutSettings.from_recipe(recipe).hold_out, recipe.get("corpus") == corpus.identity()
    if not held and (same or (as_many_tokens and recipe)):
        raise InputError(
            f"{path} was made from these histories, last items and all, so a score would be too high:"
            " make it with --hold-out 1"
        )
    if not same:
        made = "was made from other histories" if "corpus" in recipe else "does not say what it was made from"
        report.warn(f"{path} {made}: the score is right only if it never saw the last items of these")
        return
    if changes := differences(_grouping(recipe), _grouping(corpus.settings.recipe())):
        raise InputError(
            f"{path} held out other items, since it was made with {changes}: read the histories as it did"
        )


def _grouping(recipe: Recipe) -> Recipe:
    return {key: recipe[key] for key in map(flag, _DECIDING_THE_LAST) if key in recipe}
