"""The commands that put vectors to work on users' texts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import glove_ooc
from glove_ooc.cli import flags, printing
from glove_ooc.cli.recommend_command import ranking_lines
from glove_ooc.settings import EmbedOptions, EvalOptions
from glove_ooc.units import show_score

if TYPE_CHECKING:
    from glove_ooc.scoring.evaluation import Score, Section


@flags.command(
    click.argument("vectors"),
    flags.corpus,
    flags.output("FILE.npy", "The file to write, or - for standard output."),
    flags.of(EmbedOptions),
)
def embed(vectors: str, corpus: list[Path], output: str, **given: Any) -> None:
    """Give each line or record of a corpus a vector, in order.

    Unless they are given, --tokenizer, --lowercase and --unicode are those of the vectors' own corpus.
    """
    glove_ooc.embed(vectors, corpus, output, **given)


@flags.command(
    click.argument("vectors"),
    click.argument("sets", nargs=-1, required=True),
    click.option(
        "--compare",
        multiple=True,
        metavar="VECTORS",
        help="Also score these, beside the first. May be repeated.",
    ),
    flags.json,
    flags.of(EvalOptions),
    flags.resources,
    name="eval",
)
def evaluate(vectors: str, sets: tuple[str, ...], compare: list[str], as_json: bool, **given: Any) -> None:
    """Score vectors on analogies, rated pairs of words or sentences, sessions, or recommendations."""
    scoring = {name: given.pop(name) for name in EvalOptions.options}
    scores = glove_ooc.Vectors(vectors, errors=scoring["errors"], **given).evaluate(
        *sets, compare=compare, **scoring
    )
    printing.show(
        scores,
        as_json,
        _next_item_lines if scoring["kind"] == "recommendations" else partial(_score_lines, sets=len(sets)),
    )


def _next_item_lines(scores: "list[Score]") -> Iterator[str]:
    yield from _score_lines([replace(score, baseline=None) for score in scores], 1)
    for score in scores:
        yield from ["", *filter(None, [score.vectors]), *ranking_lines(score)]


def _score_lines(scores: "list[Score]", sets: int) -> Iterator[str]:
    """Under a set come its sections, or the models if there are several."""
    rows = [["set", "score", "covered", "total", "95% interval"]]
    if len(scores) == sets:
        for score in scores:
            rows.append([score.set, *_cells(score, score), _range(score, score.interval)])
            rows += [[f"  {section.name}", *_cells(score, section)] for section in score.sections]
            if score.baseline is not None:
                rows.append(["  by popularity alone", show_score(score.baseline, score.kind)])
        return map(str.rstrip, printing.table(rows))
    rows[0] += ["difference", "95% interval"]
    for first in range(sets):
        rows.append([scores[first].set])
        for score in scores[first::sets]:
            rows.append([f"  {score.vectors}", *_cells(score, score), _range(score, score.interval)])
            if score is not scores[first]:
                rows[-1] += [
                    show_score(score.difference, score.kind, "+"),
                    _range(score, score.difference_interval, "+"),
                ]
    return map(str.rstrip, printing.table(rows))


def _cells(score: "Score", part: "Score | Section") -> list[str]:
    return [show_score(part.score, score.kind), f"{part.covered:,}", f"{part.total:,}"]


def _range(score: "Score", interval: tuple[float, float] | None, sign: str = "") -> str:
    return " to ".join(show_score(end, score.kind, sign) for end in interval) if interval else "-"
