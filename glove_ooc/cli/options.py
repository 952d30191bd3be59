"""The options, each defined once. One that is not given is left to the settings' own default."""

import time
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from glove_ooc import settings
from glove_ooc.settings import ExportSettings, TextSettings, TrainSettings, VocabularySettings, WindowSettings
from glove_ooc.system.units import parse_duration

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]

_STARTED = time.monotonic()
_DEFAULTS = {
    name: value
    for each in (TextSettings, VocabularySettings, WindowSettings, TrainSettings, ExportSettings)
    for name, value in each().recipe().items()
}


def option(name: str, kind: Any, help: str, default: object = None) -> Decorator[Any]:
    """`kind` is a type, a Literal of choices, or the name of a text value in the help."""
    if kind is bool:
        return click.option(name, is_flag=True, help=help)
    if shown := default or _DEFAULTS.get(name):
        help += f"  [default: {shown}]"
    if isinstance(kind, str):
        return click.option(name, metavar=kind, help=help)
    return click.option(name, type=click.Choice(get_args(kind)) if get_args(kind) else kind, help=help)


def together(*decorators: Decorator[Any]) -> Decorator[Any]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def output(metavar: str, help: str) -> Decorator[Any]:
    return click.option("-o", "--output", required=True, metavar=metavar, help=help)


def from_process_start(options: dict[str, Any]) -> dict[str, Any]:
    """With `--max-time` less the time that has gone already."""
    if options.get("max_time") is None:
        return options
    left = parse_duration(options["max_time"], "--max-time") - (time.monotonic() - _STARTED)
    return options | {"max_time": max(0.0, left)}


json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
n = click.option("-n", type=int, default=10, show_default=True, help="How many to list.")
seed = option("--seed", int, "Seeds subsampling, starting values and the order of training.")
resources = together(
    option("--memory", "SIZE", "Peak memory of the whole command, such as 512M or 6G.", "3/4 of the limit"),
    option("--threads", int, "Threads to compute on.", "all allowed"),
    option("--quiet", bool, "Print no progress or messages, only errors."),
)
running = together(
    resources,
    option("--work-dir", "FOLDER", "Where scratch files go.", "OUTPUT.work"),
    option("--max-time", "DURATION", "Store the work and exit with status 75 by then, such as 30m or 23h."),
    option("--dry-run", bool, "Say the plan and stop."),
    option("--overwrite", bool, "Redo the stages whose inputs or settings differ from the stored ones."),
)
text = together(
    option("--tokenizer", settings.Tokenizer, "`words` also drops punctuation."),
    option("--lowercase", bool, "Lower-case every token."),
    option("--unicode", settings.Unicode, "Unicode normalisation."),
    option("--encoding", "NAME", "The text's encoding."),
    option("--errors", settings.Errors, "What to do with undecodable bytes and bad records."),
    option("--json-field", "NAME", "Read JSON Lines, and take the text from this field."),
)
max_vocab = option("--max-vocab", int, "Keep at most this many words, the most frequent.")
limits = together(option("--min-count", int, "Drop words that occur less often."), max_vocab)
counting = together(
    text,
    limits,
    option("--vocab", "FILE", "Keep exactly these words, in place of --min-count and --max-vocab."),
    option("--window", int, "How far a context may be from its word."),
    option("--context", settings.Context, "On which side of a word its contexts are."),
    option("--weighting", settings.Weighting, "`harmonic` adds 1/distance for a pair, and `flat` adds 1."),
    option("--subsample", float, "Thin out words more frequent than this share of tokens, such as 1e-4."),
    option("--scheduler", "ADDRESS", "Count on this Dask cluster, with --memory for each job."),
)
training = together(
    option("--dim", int, "Numbers in a vector."),
    option("--epochs", int, "Passes over the pairs, in total. Raise it to train on."),
    option(
        "--learning-rate",
        float,
        "The highest rate.",
        f"5 / sqrt(dim), at most 0.5; {settings.CLASSIC_RATE} for classic",
    ),
    option("--x-max", float, "Pairs counted less often than this weigh less."),
    option("--alpha", float, "How fast their weight falls."),
    option("--optimizer", settings.Optimizer, "`classic` is Stanford's rule, with twice the state."),
    option("--no-bias", bool, "Train without bias terms."),
    option("--unseen-weight", float, "Also hold down pairs that never occur, such as by 3: better, slower."),
    option("--init-from", "VECTORS", "Start from this model or vector file, matched by word."),
    option("--checkpoint-every", "DURATION", "The most training that a kill can cost.", "10m or more"),
)
exporting = together(
    option("--format", settings.VectorFormat, "The file format.", "by suffix: .bin, .npy, else word2vec"),
    option("--combine", settings.Combine, "How a word's two vectors become one."),
    option("--center", bool, "Subtract the mean vector, in which frequent words weigh more."),
    option("--center-power", float, "For --center and --whiten, a word weighs its count to this power."),
    option("--whiten", float, "Centre, then even out the principal axes by this much, from 0 to 1."),
    option("--unit-length", bool, "Scale every vector to length 1."),
    option("--top", int, "Write only this many words, the most frequent."),
    option("--unk", bool, "Add a row <unk>, the mean of the 100 rarest words."),
    option("--biases", "FILE", "Also write each word's two biases to this file."),
)
