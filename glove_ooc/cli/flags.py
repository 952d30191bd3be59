"""The command line's flags, which are made from the declarations in `glove_ooc.settings`."""

import glob
import os
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from glove_ooc.settings import ResourceOptions
from glove_ooc.settings.declaration import Option, Settings, Stage, flag
from glove_ooc.units import parse_duration

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_STARTED = time.monotonic()
_SHELL_EXPANDS = os.name != "nt"  # patterns such as *.txt


class _StagedOption(click.Option):
    def __init__(self, *arguments: Any, stage: Stage, **details: Any) -> None:
        super().__init__(*arguments, **details)
        self.stage = stage


class StagedCommand(click.Command):
    """A command whose help lists its options under the stages that they belong to."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a second column or file where only one can count. Of numbers and the like, the last wins."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for each, times in Counter(given).items():
            names = isinstance(each, _StagedOption) and each.stage != "Running" and each.type is click.STRING
            if names and times > 1 and not each.multiple:
                raise click.UsageError(f"{each.opts[-1]} takes one value, and is given {times} times", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for heading in ("Options", *get_args(Stage)):
            parameters = (each for each in flags if getattr(each, "stage", "Options") == heading)
            if records := [record for each in parameters if (record := each.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records)


def of(group: type[Settings]) -> Decorator:
    """The flags of a group of options. One that is left out is passed on as None."""
    return together(*(_flag(option) for option in group.options.values() if not option.python_only))


def _flag(option: Option) -> Decorator:
    name, shown = flag(option.name), option.shown or (option.kind is not bool and option.default)
    details: dict[str, Any] = {"cls": _StagedOption, "stage": option.stage, "default": None}
    details["help"] = option.help + (f"  [default: {shown}]" if shown else "")
    if option.kind is bool:
        name += f"/--no-{name[2:]}" if option.negatable else ""
        # Python is quiet unless it is asked, and the command line is not.
        details |= {"is_flag": True, "default": False if option.name == "quiet" else None}
    elif option.repeated:
        details |= {
            "metavar": option.metavar,
            "multiple": True,
            "callback": lambda _, __, given: given or None,
        }
    elif get_origin(option.kind) is Literal:
        details["type"] = click.Choice(get_args(option.kind))
    else:
        details |= {"metavar": option.metavar, "type": option.kind if option.kind in (int, float) else str}
    if option.name == "max_time":
        details["callback"] = _from_process_start
    return click.option(name, option.name, **details)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def output(metavar: str, help: str) -> Decorator:
    return click.option("-o", "--output", required=True, metavar=metavar, help=help)


def _from_process_start(_: click.Context, __: click.Parameter, duration: str | None) -> float | None:
    """Take the time that has gone already off `--max-time`."""
    if duration is None:
        return None
    return max(0.0, parse_duration(duration, "--max-time") - (time.monotonic() - _STARTED))


def _paths(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> list[Path]:
    """Make paths of a corpus's names, since from Python a list of strings may be lines of text."""
    if not _SHELL_EXPANDS:
        names = tuple(found for name in names for found in sorted(glob.glob(name)) or [name])  # noqa: PTH207
    return [Path(name) for name in names]


def command(*parameters: Decorator, name: str | None = None) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a command of a function, with these arguments and flags."""
    return lambda function: click.command(name, cls=StagedCommand)(together(*parameters)(function))


def corpus_named(name: str) -> Decorator:
    return click.argument(name, nargs=-1, required=True, callback=_paths)


corpus = corpus_named("corpus")
json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
n = click.option("-n", type=int, default=10, show_default=True, help="How many to list.")
resources = of(ResourceOptions)
