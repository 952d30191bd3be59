"""Where the value of an option comes from, and how a stored run keeps values that were left out.

A recipe is a stage's settings by their flags, beside digests of its inputs. It also lists the flags that
had their standing value, the one that holds when the option is left out: the preset's, or else the default.
Say that a model was trained with `--x-max` left out, when that meant 10, and that a later release makes it
20. The recipe has `"--x-max": 10.0` and lists that flag, so the same command still resumes, with 10.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from glove_ooc.errors import UsageError
from glove_ooc.settings.commands import FitOptions
from glove_ooc.settings.declaration import Option, Settings, flag
from glove_ooc.settings.presets import PRESETS, PresetSettings

DEFAULTED = "defaulted"  # the recipe's key for the flags that had their standing value
Group = TypeVar("Group", bound=Settings)


@dataclass(frozen=True)
class Choices:
    """The options of one call, by keyword. A value is the one given, kept, in the preset, or by default."""

    given: Mapping[str, Any]
    kept: Mapping[str, Any] = field(default_factory=dict)  # the standing values of a run that carries on

    @property
    def preset(self) -> str | None:
        return PresetSettings.pick(self.given).preset

    @property
    def _preset_values(self) -> Mapping[str, Any]:
        return PRESETS[self.preset] if self.preset else {}

    def following(self, source: Mapping[str, Any]) -> "Choices":
        """These choices, with the preset in the recipe of the stage's input unless one is given."""
        preset = PresetSettings.from_recipe(source).preset
        return replace(self, given={"preset": preset, **self.given}) if preset else self

    def chosen(self, *groups: type[Settings]) -> dict[str, str]:
        """What the preset chose for these groups, as it would be typed."""
        values = (
            (name, getattr(self.settings(group), name))
            for group in groups
            for name in group.options
            if name in self._preset_values and name not in self.given
        )
        return {
            name: _typed(flag(name), value)
            for name, value in values
            if value not in (None, default_of(flag(name)))
        }

    def settings(self, group: type[Group]) -> Group:
        values = {**self._preset_values, **self.kept, **self.given}
        return group(**{name: values[name] for name in group.options if name in values})

    def changed(self, group: type[Settings]) -> list[Option]:
        """Return the group's options that were given a value other than their default."""
        return [
            each for name, each in group.options.items() if self.given.get(name, each.default) != each.default
        ]

    def refuse_idle(self, group: type[Settings]) -> None:
        """Refuse an option that was given although those that it needs are off."""
        values = self.settings(group)
        for each in self.changed(group):
            if each.needs and not any(getattr(values, name) for name in each.needs):
                needed = " or ".join(map(flag, each.needs))
                raise UsageError(
                    f"{flag(each.name)} does nothing without {needed}: add that, or leave it out"
                )

    def recipe(self, *groups: type[Settings]) -> dict[str, Any]:
        """The recipe of these groups' settings, with the list of those that have their standing value."""
        recipe: dict[str, Any] = {}
        defaulted = []
        for group in groups:
            recipe |= (own := self.settings(group).recipe())
            chosen = {flag(name) for name in group.options if not self._is_standing(group, name)}
            defaulted += [key for key in own if key not in chosen]
        return recipe | {DEFAULTED: defaulted}

    def _is_standing(self, group: type[Settings], name: str) -> bool:
        """Giving an option its standing value is the same as leaving it out, down to the stored bytes."""
        if name not in self.given:
            return True
        without = replace(self, given={key: value for key, value in self.given.items() if key != name})
        try:
            return bool(without.settings(group).recipe() == self.settings(group).recipe())
        except UsageError:  # another option needs this one
            return False

    def keeping(self, stored: Mapping[str, Any], defaulted: Iterable[str]) -> "Choices":
        """Return these choices, with the stored recipe's values for the flags that were `defaulted` then."""
        names = {flag(name): name for name in FitOptions.options}
        kept = {
            names[key]: stored[key]
            for key in defaulted
            if key in names and key in stored
            if stored[key] is not None or FitOptions.options[names[key]].optional
        }
        # An option that is newer than the recipe had its default, whatever the preset says of it today.
        newer = {name: default_of(flag(name)) for name in self._preset_values if flag(name) not in stored}
        return replace(self, kept=newer | kept)


def _typed(key: str, value: object) -> str:
    if isinstance(value, bool):
        return key if value else f"--no-{key[2:]}"
    return f"{key} {value:g}" if isinstance(value, float) else f"{key} {value}"


def default_of(key: str) -> Any:
    """What a recipe means by lacking a key: a new option's default is what happened before there was one."""
    return next((each.default for each in FitOptions.options.values() if flag(each.name) == key), None)
