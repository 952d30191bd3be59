"""Write the manual's reference of options from their declarations.

    python -m tools.write_options

It reads the command line that `glove_ooc.settings` generates, so a new option or command needs no change
here. `tests/test_docs.py` fails while the page is out of date.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click

from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.settings.declaration import Stage, flag
from glove_ooc.settings.presets import PRESETS

PAGE = Path(__file__).parents[1] / "docs/reference/options.md"
INTRODUCTION = """\
# Options

<!-- Generated: edit glove_ooc/settings/, then run `python -m tools.write_options`. -->

Defaults are in brackets. Sizes (`512M`, `6G`; binary units) and durations (`30s`, `10m`, `1d12h`) need their
unit. An option is listed again only where it means something else. [Commands](commands.md) covers `-o`.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for stage, groups in _entries_by_stage_and_commands().items():
        lines.append(f"## {stage}\n")
        for commands, entries in sorted(groups.items(), key=lambda group: (-len(group[0]), group[0])):
            lines += [f"For {', '.join(f'`{name}`' for name in commands)}:\n", *entries, ""]
    return "\n".join([*lines, "## What the presets set\n", *_presets(), ""])


def _entries_by_stage_and_commands() -> dict[str, dict[tuple[str, ...], list[str]]]:
    commands = defaultdict(list)
    for name, command in sorted(glove_ooc_group.commands.items()):
        for option in command.params:
            if isinstance(option, click.Option) and option.name != "output":
                commands[getattr(option, "stage", "Other"), _entry(option, command)].append(name)
    stages = {stage: defaultdict(list) for stage in (*get_args(Stage), "Other")}
    for (stage, entry), names in commands.items():
        stages[stage][tuple(names)].append(entry)
    return {stage: groups for stage, groups in stages.items() if groups}


def _entry(option: click.Option, command: click.Command) -> str:
    """Turn an option's line of `--help` into an item of a Markdown list."""
    usage, text = option.get_help_record(click.Context(command))
    usage = usage.replace("INTEGER", "N").replace("FLOAT", "X").replace(" / ", "`, `")
    text = re.sub(r"\s+\[default: (.*)\]$", r" [\1]", text)
    text = re.sub(r"(?<![`\w-])(--[a-z][a-z-]*|<\w+>|'\*\S*')", r"`\1`", text)
    return f"- `{usage}`: {text}"


def _presets() -> Iterator[str]:
    for preset, values in PRESETS.items():
        yield f"- `{preset}`: `{' '.join(_as_typed(name, value) for name, value in values.items())}`"


def _as_typed(name: str, value: object) -> str:
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {value:g}" if isinstance(value, float) else f"{flag(name)} {value}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
