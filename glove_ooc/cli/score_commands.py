"""The commands that put vectors to work on users' texts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import glove_ooc
from glove_ooc.cli import flags, printing
from glove_ooc.settings import EmbedOptions, ScoreSettings, VectorFileOptions

if TYPE_CHECKING:
    from glove_ooc.queries.evaluation import Score, Section


@flags.command()
@flags.together(click.argument("vectors"), flags.corpus)
@flags.together(
    flags.output("FILE", "The .npy file to write, or - for standard output."), flags.of(EmbedOptions)
)
def embed(vectors: str, corpus: tuple[str, ...], output: str, **given: Any) -> None:
    """Give each line or record of a corpus a vector, in order.

    Unless they are given, --tokenizer, --lowercase and --unicode are those of the vectors' own corpus.
    """
    glove_ooc.embed(vectors, flags.paths(corpus), output, **flags.from_process_start(given))


@flags.command("eval")
@flags.together(click.argument("vectors"), click.argument("sets", nargs=-1, required=True))
@click.option(
    "--compare", multiple=True, metavar="VECTORS", help="Also score these, beside the first. May be repeated."
)
@flags.together(flags.json, flags.of(ScoreSettings), flags.of(VectorFileOptions))
def evaluate(vectors: str, sets: tuple[str, ...], compare: list[str], as_json: bool, **given: Any) -> None:
    """Score vectors on analogies, rated pairs of words or sentences, and held-out sessions."""
    scoring = {name: given.pop(name) for name in ScoreSettings.options}
    scores = glove_ooc.Vectors(vectors, **given).evaluate(*sets, compare=compare, **scoring)
    printing.show(scores, as_json, lambda scores: _score_lines(scores, len(sets)))


def _score_lines(scores: "list[Score]", sets: int) -> Iterator[str]:
    """Under a set come its sections, or the models if there are several."""
    rows = [["set", "score", "covered", "total", "95% interval"]]
    if len(scores) == sets:
        for score in scores:
            rows.append([score.set, *_cells(score, score), _range(score, score.interval)])
            rows += [[f"  {section.name}", *_cells(score, section)] for section in score.sections]
            if score.baseline is not None:
                rows.append(["  by popularity alone", _shown(score, score.baseline)])
        return map(str.rstrip, printing.table(rows))
    rows[0] += ["difference", "95% interval"]
    for first in range(sets):
        rows.append([scores[first].set])
        for score in scores[first::sets]:
            rows.append([f"  {score.vectors}", *_cells(score, score), _range(score, score.interval)])
            if score is not scores[first]:
                rows[-1] += [
                    _shown(score, score.difference, "+"),
                    _range(score, score.difference_interval, "+"),
                ]
    return map(str.rstrip, printing.table(rows))


def _cells(score: "Score", part: "Score | Section") -> list[str]:
    return [_shown(score, part.score), f"{part.covered:,}", f"{part.total:,}"]


def _shown(score: "Score", value: float | None, sign: str = "") -> str:
    style = ".1%" if score.kind in ("analogy", "sessions") else ".3f"
    return "-" if value is None else format(value, sign + style)


def _range(score: "Score", interval: tuple[float, float] | None, sign: str = "") -> str:
    return " to ".join(_shown(score, end, sign) for end in interval) if interval else "-"
