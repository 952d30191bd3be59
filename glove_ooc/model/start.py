"""The state with which a word starts training."""

import numpy as np
from numpy import float32, uint64

from glove_ooc.model.shape import NORM, Shape
from glove_ooc.native import Array
from glove_ooc.native.hashing import draw, mix
from glove_ooc.native.instructions import fold, pack, read4, unpack, write
from glove_ooc.native.jit import kernel
from glove_ooc.settings import TrainSettings

_START_SPREAD = 0.5
_DRAWN_AT_ONCE = 1 << 15  # numbers of each side that wait as float32 to be rounded
# As the chance of a stochastic rounding, the last bits of this add half a float16's last place.
_TO_NEAREST = np.uint32(0x3F801000).view(float32)


def start_rows(rows: Array, ids: range, settings: TrainSettings) -> None:
    """Give the words with these ids their starting state. `rows` has the shape (words, 2, width)."""
    shape = Shape.of(settings)
    rows[:, :, : shape.row_sum] = 0
    rows[:, :, shape.row_sum :] = 1  # the accumulators
    spread, step = float32(_START_SPREAD / shape.dim), max(1, _DRAWN_AT_ONCE // shape.dim)
    if not shape.half:
        fill_uniform(rows, shape.dim, ids.start, ids.step, settings.seed, spread)
        note_norms(rows, shape)
        return
    drawn = np.zeros((step, 2, shape.padded), float32)
    for first in range(0, len(rows), step):
        some = rows[first : first + step]
        fill_uniform(drawn[: len(some)], shape.dim, ids[first], ids.step, settings.seed, spread)
        _halve(drawn.ravel(), shape.padded, some.ravel(), shape.width)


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


@kernel
def _halve(vectors: Array, n: int, rows: Array, width: int) -> None:
    """Round vectors of `n` numbers into rows, with their norms."""
    for row in range(len(rows) // width):
        squares = pack(float32(0), float32(0), float32(0), float32(0))
        for k in range(0, n, 4):
            rounded = write(rows, row * width, k, True, read4(vectors, row * n, k, False), _TO_NEAREST)
            squares = squares + rounded * rounded
        rows[row * width + n // 2 + NORM] = unpack(fold(fold(squares)))[0]
