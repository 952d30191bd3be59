"""The state with which a word starts training."""

import numpy as np
from numpy import float32, uint64

from glove_ooc.model.shape import Shape
from glove_ooc.native import Array
from glove_ooc.native.hashing import draw, mix
from glove_ooc.native.jit import kernel
from glove_ooc.settings import TrainSettings

_START_SPREAD = 0.5
_DRAWN_AT_ONCE = 1 << 15  # numbers of each side that wait as float32 to be rounded


def start_rows(rows: Array, first_id: int, id_step: int, settings: TrainSettings) -> None:
    """Give words their starting state. `rows` has the shape (words, 2, width)."""
    shape = Shape.of(settings)
    rows[:, :, : shape.row_sum] = 0
    rows[:, :, shape.row_sum :] = 1  # the accumulators
    spread, step = float32(_START_SPREAD / shape.dim), max(1, _DRAWN_AT_ONCE // shape.dim)
    if shape.half:
        for first in range(0, len(rows), step):
            drawn = np.zeros((min(step, len(rows) - first), 2, shape.padded), float32)
            fill_uniform(drawn, shape.dim, first_id + first * id_step, id_step, settings.seed, spread)
            shape.vectors(rows)[first : first + step] = drawn
    else:
        fill_uniform(rows, shape.dim, first_id, id_step, settings.seed, spread)
    note_norms(rows, shape)


def note_norms(rows: Array, shape: Shape) -> None:
    """Store each vector's squared norm in its row."""
    vectors = shape.vectors(rows)
    rows[:, :, shape.norm] = np.einsum("wsk,wsk->ws", vectors, vectors, dtype=float32)


@kernel
def fill_uniform(rows: Array, dim: int, first_id: int, id_step: int, seed: int, spread: float32) -> None:
    """Draw vectors within plus and minus `spread`, from the seed and the word's id alone."""
    for index in range(len(rows)):
        stream = mix(mix(uint64(seed)) + uint64(first_id + index * id_step))
        for side in range(2):
            for k in range(dim):
                bits = draw(stream, 2 * k + side)
                rows[index, side, k] = float32(np.int32(bits >> uint64(32))) * (spread / float32(1 << 31))
