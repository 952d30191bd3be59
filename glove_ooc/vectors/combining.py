"""One vector for each of a range of a model's words, made from the two that it was trained with."""

from typing import NamedTuple

import numpy as np

from glove_ooc.errors import DivergenceError
from glove_ooc.model.partitioning import CHECKED_BYTES
from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings

PLAIN = ExportSettings()  # how a model gives vectors to all but `export`
_PIECE_BYTES = 16 * CHECKED_BYTES  # taken by the rows of one read, as `Model.bytes_per_row` counts them


def ample_rows(model: Model) -> int:
    """Return how many words a range must have for reading it to waste little.

    Any range has words in every partition, and a read takes whole checked blocks from each. With 400
    partitions, even 400 words cost 25 MiB of reading.
    """
    return model.partitions * _piece_rows(model)


def _piece_rows(model: Model) -> int:
    return max(1, _PIECE_BYTES // model.bytes_per_row)


class Combined(NamedTuple):
    values: Array  # float32 [words, dim]
    biases: Array  # float32 [words, 2]: as a word and as a context

    def part(self, start: int, stop: int) -> "Combined":
        """Copy some rows, so that the others need not stay in memory."""
        return Combined(self.values[start:stop].copy(), self.biases[start:stop].copy())


def combined(
    model: Model, start: int, stop: int, settings: ExportSettings, runtime: Runtime | None = None
) -> Combined:
    """Read the vectors and biases of some words. With a `runtime`, threads share the work.

    A word that was in no pair gets zeros.
    """
    values = np.empty((stop - start, settings.vector_dim(model.dim)), np.float32)
    biases, step = np.empty((stop - start, 2), np.float32), _piece_rows(model)

    def fill(ids: range) -> None:
        rows = model.dealt_rows(ids)
        match settings.combine:
            case "word":
                piece = rows.word
            case "context":
                piece = rows.context
            case "concat":
                piece = np.hstack([rows.word, rows.context])
            case "sum" | "mean":
                piece = rows.word + rows.context
                piece *= 0.5 if settings.combine == "mean" else 1
        own = slice(ids.start - start, ids.stop - start, ids.step)
        values[own], biases[own, 0], biases[own, 1] = piece, rows.word_bias, rows.context_bias
        if not (np.isfinite(piece).all() and np.isfinite(biases[own]).all()):
            raise DivergenceError(
                f"{model.path} holds values that are not finite: train again with a lower --learning-rate"
            )
        values[own][model.untrained(ids, rows)] = 0

    pieces = (dealt[k : k + step] for dealt in model.dealt(start, stop) for k in range(0, len(dealt), step))
    if runtime:
        runtime.each(fill, pieces, model.read_slack + 2 * _PIECE_BYTES)
    else:
        for ids in pieces:
            fill(ids)
    return Combined(values, biases)
