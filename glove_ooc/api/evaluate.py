"""`eval`: one model or several, scored on test sets."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from glove_ooc.jobs.call import Call
from glove_ooc.scoring.evaluation import Evaluation, Score
from glove_ooc.scoring.sets import read_set
from glove_ooc.settings import PathName, ScoreSettings, VectorFileOptions
from glove_ooc.vectors.gvt.reader import Table
from glove_ooc.vectors.open import open_source
from glove_ooc.vectors.source import Source


def score_models(
    call: Call,
    open_first: Callable[[], AbstractContextManager[Source]],
    others: PathName | Iterable[PathName],
    sets: Sequence[PathName],
    settings: ScoreSettings,
) -> list[Score]:
    """The first model's score on each set, and then those of each other model."""
    paths = [Path(others)] if isinstance(others, str | os.PathLike) else [Path(name) for name in others]
    errors = call.choices.settings(VectorFileOptions).errors
    with call.reading() as runtime:
        evaluation = Evaluation([read_set(Path(name), runtime, settings) for name in sets], settings)
        for path in paths:
            with open_source(path, runtime, errors=errors):
                pass  # a mistyped name is refused before the work
        with open_first() as source:
            scores = (evaluation.compared if paths else evaluation.scores)(source, runtime)
            held = source.nbytes if isinstance(source, Table) else 0  # `Vectors` keeps its table
        for path in paths:
            with open_source(path, runtime.less(held), errors=errors) as source:
                scores += evaluation.compared(source, runtime.less(held))
            del source  # a table is mapped for as long as it is held
    return scores
