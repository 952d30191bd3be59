"""Half precision: its rounding, its range, and its models in the hands of every reader."""

import os
import subprocess
import sys

import numpy as np
import pytest

import glove_ooc
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.shape import Shape
from glove_ooc.model.start import start_rows
from glove_ooc.native.instructions import load4, read4, store, write
from glove_ooc.native.jit import kernel
from glove_ooc.settings import TrainSettings
from tests.helpers.common import DIM, random_lines, state_of, words_of, write_lines

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


def train(counts, model, **options):
    return glove_ooc.train(counts, model, **{"dim": DIM, "epochs": 3, "precision": "half", **options})


def convert(halves, floats, chances):
    """Swap the contents of `halves` and `floats`."""
    for k in range(0, len(floats), 4):
        old = read4(halves, 0, k, True)
        write(halves, 0, k, True, load4(floats, k), chances[k // 4])
        store(floats, k, old)


@pytest.fixture(params=["this CPU", "a CPU without F16C"])
def swap(request, tmp_path):
    def here(halves, floats, chances):
        kernel(convert)(halves.view(np.float32), floats, chances)

    def elsewhere(halves, floats, chances):
        np.savez(tmp_path / "given.npz", halves.view(np.float32), floats, chances)
        generic = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run([sys.executable, __file__], cwd=tmp_path, env=generic, check=True)
        halves.view(np.float32)[:], floats[:] = np.load(tmp_path / "swapped.npz").values()

    return here if request.param == "this CPU" else elsewhere


def test_conversions_match_numpy(swap):
    chance = np.random.default_rng(1)
    finite = EVERY_HALF[np.isfinite(EVERY_HALF)].astype(np.float32)
    between = chance.choice([-1, 1], 2040) * 2 ** chance.uniform(-30, 18, 2040)
    given = np.float32([*finite, *between, 65504, 65535, 65536, -1e38, np.inf, -np.inf, 1e-45, np.nan])
    halves, floats, chances = EVERY_HALF.copy(), given.copy(), chance.random(len(given) // 4, np.float32)
    swap(halves, floats, chances)
    assert np.array_equal(floats, EVERY_HALF, equal_nan=True)
    assert halves[: len(finite)].tobytes() == finite.astype(np.float16).tobytes(), "what fits is not rounded"
    raised = given.view(np.uint32) + chances.view(np.uint32).repeat(4) % 8192
    with np.errstate(over="ignore"):
        expected = (raised - raised % 8192).view(np.float32).astype(np.float16)
    assert halves[:-1].tobytes() == expected[:-1].tobytes() and not np.isfinite(halves[-1])


def test_steps_far_below_the_last_place_still_add_up(tmp_path):
    """No step here is half the gap between two float16, so the nearest would always be the old one."""
    counts = glove_ooc.count(iter(random_lines(2, 2000, 1000)), tmp_path / "counts.h5", min_count=1)
    words = [word for word, _ in words_of(counts)]
    start = np.random.default_rng(1).choice([-0.375, 0.375], (len(words), DIM))
    lines = (" ".join(map(str, [word, *row])) for word, row in zip(words, start, strict=True))
    options = {"init_from": write_lines(tmp_path / "start", lines), "learning_rate": 5e-5, "no_bias": True}
    single, half = (
        glove_ooc.Vectors(train(counts, tmp_path / kind, precision=kind, **options)).lookup(words).ravel()
        for kind in ("single", "half")
    )
    single -= start.ravel() * (1 - 0.6 * 5e-5 / 0.5)  # a warm start shortens it, by less than float16 shows
    half -= start.ravel()
    assert half @ single / (single @ single) == pytest.approx(1, abs=0.1)


def test_a_model_starts_from_the_rounded_values_of_single_precision():
    shapes = [Shape(301, False, half) for half in (False, True)]
    single, half = (np.full((250, 2, shape.width), np.nan, np.float32) for shape in shapes)
    start_rows(single, range(2, 752, 3), TrainSettings(dim=301))
    start_rows(half, range(2, 752, 3), TrainSettings(dim=301, precision="half"))
    rounded, exact = shapes[1].vectors(half), shapes[0].vectors(single)
    assert np.mean(rounded == exact.astype(np.float16)) > 0.98  # not at ties, nor all subnormal numbers
    assert (np.abs(rounded - exact) < np.spacing(np.abs(rounded))).all()
    assert half[:, :, shapes[1].norm] == pytest.approx(single[:, :, shapes[0].norm], rel=1e-3)


def test_the_files_are_as_documented_and_readers_get_float32(counts, tmp_path):
    model = train(counts, tmp_path / "model")
    row = np.dtype([("vector", "<f2", DIM), ("scalars", "<f4", 4), ("padding", "<f4", 2)])
    rows = np.fromfile(next(model.glob("partition-*")), row, 2 * 60).reshape(60, 2)
    expected, words = rows["vector"].astype(np.float32).mean(axis=1), [word for word, _ in words_of(counts)]
    glove_ooc.export(model, tmp_path / "v.npy", biases=tmp_path / "biases.txt")
    for found in (np.load(tmp_path / "v.npy"), glove_ooc.Vectors(model).lookup(words)):
        assert found.dtype == np.float32 and np.array_equal(found, expected)
    assert np.loadtxt(tmp_path / "biases.txt", usecols=(1, 2)) == pytest.approx(rows["scalars"][..., 0], 1e-5)
    assert glove_ooc.info(model)["settings"]["precision"] == "half"
    with pytest.raises(glove_ooc.ConflictError, match="`precision` half, not single"):
        train(counts, model, precision="single")


@pytest.mark.parametrize(("old", "new"), [("single", "half"), ("half", "single"), ("half", "half")])
def test_a_warm_start_crosses_precisions(old, new, counts, tmp_path, partitioned):
    initial = train(counts, tmp_path / "old", precision=old)
    partitioned(7, 3)
    warm = train(counts, tmp_path / "warm", precision=new, init_from=initial, learning_rate=1e-12, epochs=1)
    before, after = (
        glove_ooc.Vectors(model).lookup([f"w{k}" for k in range(60)]) for model in (initial, warm)
    )
    assert after == pytest.approx(before, abs=1e-3 if old == "single" else 1e-6)


def test_what_half_precision_cannot_do_is_refused_before_any_work(counts, tmp_path):
    with pytest.raises(glove_ooc.UsageError, match="`precision` half needs `optimizer` rowwise"):
        train(counts, tmp_path / "model", optimizer="classic", dry_run=True)
    before = state_of(train(counts, tmp_path / "model"))
    initial = write_lines(tmp_path / "large", ["w1" + " 1e6" * DIM])
    with pytest.raises(glove_ooc.InputError, match="too long for `precision` half"):
        train(counts, tmp_path / "model", init_from=initial, overwrite=True)
    assert np.array_equal(state_of(tmp_path / "model"), before)


def test_a_value_out_of_range_is_divergence_even_in_the_very_last_update(tmp_path):
    """One pair, one update. The word's vector is almost square to the context's, and the step is huge."""
    counts = glove_ooc.count(iter(["a b"] * 20), tmp_path / "counts.h5", context="left")
    initial = write_lines(tmp_path / "start", ["a 1e-6" + " 0" * (DIM - 1), "b 0 1e-6" + " 0" * (DIM - 2)])
    options = {"init_from": initial, "epochs": 1, "learning_rate": 1e15, "no_bias": True}
    single = state_of(train(counts, tmp_path / "single", precision="single", **options))
    assert 65536 < np.abs(single[:, :, :DIM]).max() < np.inf
    with pytest.raises(glove_ooc.DivergenceError, match=r"not finite.*or use `precision` single"):
        train(counts, tmp_path / "half", **options)
    shape = Manifest.read(tmp_path / "half").plan.shape
    assert np.abs(shape.vectors(state_of(tmp_path / "half"))).max() < 1, "the warm start's checkpoint stays"


if __name__ == "__main__":
    arrays = list(np.load("given.npz").values())
    kernel(convert)(*arrays)
    np.savez("swapped.npz", *arrays[:2])
