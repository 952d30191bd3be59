"""Many scattered rows of a file are read by a kernel, and are those that NumPy takes."""

import os

import numpy as np
import pytest

from glove_ooc.errors import InputError
from glove_ooc.storage import scattered
from glove_ooc.storage.checked_json import Format
from glove_ooc.storage.mapped import MappedFile, Streamed, write_mapped
from glove_ooc.storage.spills import Spill

pytestmark = pytest.mark.skipif(not hasattr(os, "pread"), reason="the platform reads them one by one")
FORMAT = Format("test", 1)


@pytest.fixture
def outcomes(monkeypatch):
    found, read_rows = [], scattered.read_rows
    monkeypatch.setattr(scattered, "read_rows", lambda *given: found.append(read_rows(*given)) or found[-1])
    return found


def stored(path, matrix):
    with write_mapped(path, FORMAT) as writer:
        writer.add("matrix", Streamed.of(matrix))
    return MappedFile(path, FORMAT, 0).arrays["matrix"]


@pytest.mark.parametrize(("shape", "dtype"), [((4_000_000,), "<i8"), ((1_000_000, 15), "<f2")])
def test_rows_come_in_the_order_asked_with_their_repeats(shape, dtype, outcomes, tmp_path):
    chance = np.random.default_rng(1)
    matrix = chance.integers(2000, size=shape).astype(dtype)
    rows = np.array([len(matrix) - 1, 0, 7, 7, *chance.integers(len(matrix), size=600)], np.int32)
    (spill := Spill(dtype, tmp_path)).append(matrix)
    for array in (stored(tmp_path / "a", matrix), spill.array(*shape[1:])):
        assert np.array_equal(array[rows], matrix[rows]) and np.array_equal(array[rows[:9]], matrix[rows[:9]])
    assert outcomes == [True, True]


@pytest.mark.parametrize("size", [1 << 20, 1 << 26])
def test_a_file_that_is_cut_short_or_rewritten_is_refused(size, outcomes, tmp_path):
    array, rows = stored(tmp_path / "a", np.arange(4_000_000)), np.arange(0, 4_000_000, 10_000)
    assert np.array_equal(array[rows], rows)
    os.truncate(tmp_path / "a", size)
    with pytest.raises(InputError, match="overwritten"):
        array[rows]
    assert len(outcomes) == 2
