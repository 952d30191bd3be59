"""Telling whether stored work is the work that is wanted.

Each stage stores its recipe: its settings by their flags, and digests of its inputs by their names.
"""

from collections.abc import Callable, Mapping
from typing import Any

from glove_ooc.errors import ConflictError, UsageError
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import Choices, FitOptions, flag
from glove_ooc.settings.choices import DEFAULTED, default_of
from glove_ooc.storage import migrations

Recipe = Mapping[str, Any]
_SPARSE = {flag(name) for name, each in FitOptions.options.items() if each.sparse}  # absent means the default


def _value(recipe: Recipe, key: str) -> object:
    found = recipe.get(key, default_of(key))
    return "off" if found is None or found is False else "on" if found is True else found


def changed_keys(stored: Recipe, wanted: Recipe) -> list[str]:
    """Return the keys by which two recipes make different things."""
    return [
        key for key in {**stored, **wanted} if key != DEFAULTED and _value(stored, key) != _value(wanted, key)
    ]


def differences(stored: Recipe, wanted: Recipe) -> str:
    """Say how two recipes differ. The text is empty if they make the same thing."""
    return "; ".join(
        f"{key} {_value(stored, key)}, not {_value(wanted, key)}"
        if key.startswith("-")
        else f"different {key}"
        for key in changed_keys(stored, wanted)
    )


def reusable(
    work: object, stored: Recipe, wanted: Recipe, overwrite: bool, report: Reporter | None = None
) -> bool:
    """Whether the stored `work` is the work wanted. If not, only `overwrite` lets it go, with a warning."""
    if not (changes := differences(stored, wanted)):
        return True
    if not overwrite:
        raise ConflictError(
            f"{work} was made with {changes}: add --overwrite to replace it, or work in another place"
        )
    if report:
        report.warn(f"--overwrite discards {work}, which was made with {changes}")
    return False


def resuming(choices: Choices, stored: Recipe | None, recipe_of: Callable[[Choices], Recipe]) -> Choices:
    """The choices that keep the stored values of options left out, if stored work then carries on.

    Work that starts afresh takes today's defaults. Only the keys that `recipe_of` gives are compared.
    """
    if stored is None:
        return choices
    kept = choices.keeping(stored, migrations.defaulted_flags(stored))
    try:
        recipe = recipe_of(kept)
    except UsageError:  # a stored value does not go with an option that is given now
        return choices
    return choices if differences(comparable(stored, recipe), recipe) else kept


def comparable(stored: Recipe, wanted: Recipe) -> Recipe:
    """Drop from a stored recipe the inputs not yet known of the wanted one, such as a stream's digest."""
    return {key: value for key, value in stored.items() if key in wanted or key in _SPARSE}
