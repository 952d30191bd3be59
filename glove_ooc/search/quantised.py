"""A store's directions at a byte a number, for one question after another.

One target gives BLAS no use for a row but to read it, so a search takes as long as memory does. The copy is
a quarter as much to read. Each row's rounding error is known, so it rules rows out for certain: if the tenth
best is at least 0.70, a row whose copy gives 0.68, to within 0.01, is not among the ten.
"""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.execution import Runtime
from glove_ooc.units import MIB, ceil_div, round_up
from glove_ooc.vectors.arithmetic import scale_to_unit
from glove_ooc.vectors.store import VectorStore

_LANES = 32  # rows are padded to whole registers
_ROW_STEPS, _TARGET_STEPS = 127, 2**15 - 1
_GROUP = 64  # rows that are judged by their best
_THREAD_BYTES = 16 * MIB  # fewer are not worth a thread


class Quantised:
    """Row k's direction is `codes[k] * steps[k]`, but for a vector of length `errors[k]`."""

    @staticmethod
    def room_needed(store: VectorStore) -> int:
        return len(store) * (round_up(store.dim, _LANES) + 20)

    def __init__(self, store: VectorStore, runtime: Runtime) -> None:
        self._runtime = runtime
        self._codes = np.zeros((len(store), round_up(store.dim, _LANES)), np.int8)
        self._steps, self._errors = np.empty((2, len(store)), np.float32)

        def fill(bounds: tuple[int, int]) -> int:
            scale_to_unit(units := store.take(rows := slice(*bounds)))
            _round(units, self._codes[rows], self._steps[rows], self._errors[rows])
            return len(units)

        with runtime.report.progress("preparing for questions", len(store), "words") as advance:
            for done in runtime.map(fill, store.ranges(), 4 * MIB):
                advance(done)

    def shortlist(self, target: Array, n: int) -> Array:
        """Return rows, in rising order, among which are the `n` with the highest cosine to a unit vector."""
        rows, width = self._codes.shape
        # No sum can overflow: it is at most the product of the two lengths.
        scale = min(_TARGET_STEPS, 2**30 / (_ROW_STEPS * width**0.5))
        code = np.zeros(width, np.int16)
        code[: len(target)] = np.rint(target * scale)
        slack = width**0.5 / scale + width * 2.0**-22  # for the target's rounding, and that of exact scores
        highs, lows = np.empty(rows, np.float32), np.full(ceil_div(rows, _GROUP), -np.inf, np.float32)
        step = round_up(_THREAD_BYTES // width, _GROUP)

        def bound(start: int) -> None:
            own, groups = slice(start, start + step), lows[start // _GROUP :]
            _bound(self._codes[own], self._steps[own], self._errors[own], code, 1 / scale, highs[own], groups)

        if rows > step:
            self._runtime.each(bound, range(0, rows, step))
        else:
            bound(0)
        floor = np.partition(lows, -n)[-n] if n <= len(lows) else -np.inf
        return np.flatnonzero(highs >= floor - 2 * slack)


@kernel
def _round(units: Array, codes: Array, steps: Array, errors: Array) -> None:
    for row in range(len(units)):
        largest, squares = np.float32(1e-9), 0.0
        for value in units[row]:
            largest = max(largest, abs(value))
        steps[row] = step = largest / np.float32(_ROW_STEPS)
        for k in range(units.shape[1]):
            codes[row, k] = code = np.rint(units[row, k] / step)
            squares += (units[row, k] - np.float64(code) * step) ** 2
        errors[row] = np.sqrt(squares) if largest > np.float32(1e-9) else np.nan  # zeros pass no test


@kernel
def _bound(
    codes: Array, steps: Array, errors: Array, code: Array, step: float, highs: Array, lows: Array
) -> None:
    """Find the most that each row's cosine can be, and the least that each group's best can be."""
    for row in range(len(codes)):
        total = np.int32(0)
        for k in range(len(code)):
            total = np.int32(total + np.int32(codes[row, k]) * np.int32(code[k]))
        cosine = total * step * steps[row]
        highs[row] = cosine + errors[row]
        if cosine - errors[row] > lows[row // _GROUP]:
            lows[row // _GROUP] = cosine - errors[row]
