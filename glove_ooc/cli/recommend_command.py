"""The command `recommend`, and how its lists and their scores are printed."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import glove_ooc
from glove_ooc.cli import flags, printing
from glove_ooc.settings import RecommendOptions

if TYPE_CHECKING:
    from glove_ooc.recommending.task import Recommended
    from glove_ooc.scoring.evaluation import Score


@flags.command(
    click.argument("vectors"),
    flags.corpus_named("histories"),
    click.option(
        "-o",
        "--output",
        metavar="FILE",
        help="The .tsv or .parquet file to write, or - for standard output. Left out, a few lists are shown.",
    ),
    flags.of(RecommendOptions),
)
def recommend(vectors: str, histories: list[Path], output: str | None, **given: Any) -> None:
    """List the best next items for each line or group of a corpus.

    A table is read with the columns that the vectors were made from, unless --column is given.
    """
    result = glove_ooc.recommend(vectors, histories, output, **given)
    if result.rows:
        printing.show(result, False, _list_lines)


def _list_lines(result: "Recommended") -> Iterator[str]:
    rows = [[str(group), item, f"{score:.4f}"] for group, item, score in result.rows]
    return printing.table([["group", "item", "score"], *rows])


def ranking_lines(score: "Score") -> Iterator[str]:
    rows = [
        [f"in lists of {score.rankings[0].n}, by", "hit rate", "NDCG", "MRR", "tail: hit rate", "NDCG", "MRR"]
    ]
    for each in score.rankings:
        values = each.hit_rate, each.ndcg, each.mrr, each.tail_hit_rate, each.tail_ndcg, each.tail_mrr
        rows.append([f"  {each.by}", *("-" if value is None else f"{value:.1%}" for value in values)])
    return printing.table(rows)
