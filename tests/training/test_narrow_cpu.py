"""The updates are the same on a CPU with narrow registers and no fused multiply-add, but for rounding."""

import os
import subprocess
import sys

import numpy as np
import pytest

from glove_ooc.model.shape import Shape
from glove_ooc.model.start import note_norms
from glove_ooc.training.kernels import TILE, UNCLAIMED, tile_runner
from glove_ooc.training.layout import PAIR
from glove_ooc.training.unseen import Drawn
from glove_ooc.training.updates import Rule

SHAPE, WORDS, PAIRS = Shape(20, classic=False), 30, 300


def start():
    rows = np.ones((WORDS, 2, SHAPE.width), np.float32)
    rows[:, :, : SHAPE.norm] = np.random.default_rng(1).uniform(-0.3, 0.3, (WORDS, 2, SHAPE.norm))
    note_norms(rows, SHAPE)
    return rows


def trained():
    """The state after one tile of random pairs, most of which have an unseen pair."""
    chance, rows, pairs, tile = np.random.default_rng(2), start(), np.empty(PAIRS, PAIR), np.zeros(1, TILE)
    pairs["row"], pairs["log_x"] = chance.integers(10, WORDS, PAIRS), chance.normal(size=PAIRS)
    pairs["column"], columns = chance.integers(0, 10, (2, PAIRS), np.uint16)
    tile["middle"] = tile["stop"] = PAIRS
    tile["stride"], tile["pace"], tile["weight"] = rows[0].size, 1, 1
    unseen, rule = Drawn(columns, *np.float32([-0.5, 0.3])), Rule(*np.float32([0.5, 0.05, 1]), True)
    batch = pairs, chance.random(PAIRS, np.float32), unseen, tile, np.array([0, 1]), np.zeros((1, 2))
    tile_runner(SHAPE, rule)(rows.ravel(), *batch, rule, *np.zeros((2, 1), np.int64), UNCLAIMED)
    return rows


def test_the_plainest_cpu_of_this_family_agrees_with_this_one():
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    there = np.frombuffer(subprocess.check_output([sys.executable, __file__], env=plain), np.float32)
    assert there == pytest.approx(trained().ravel(), abs=1e-4)
    assert there != pytest.approx(start().ravel(), abs=0.1)


if __name__ == "__main__":
    sys.stdout.buffer.write(trained().tobytes())
