"""Mapped partitions against those that are read with direct I/O."""

import errno
import os
from pathlib import Path

import pytest

import glove_ooc
from glove_ooc.training.engine import Engine
from tests.helpers.common import DIM, room, state_of, write_lines

pytestmark = pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="maps are listed only by Linux")


def train(counts, model, **options):
    return glove_ooc.train(counts, model, **{"dim": DIM, "epochs": 3, **options})


@pytest.fixture
def maps(monkeypatch, tmp_path):
    """The kernel's lines about maps of partition files, each time that a batch starts."""
    seen, start = [], Engine.start

    def look(engine, batch):
        lines = Path("/proc/self/maps").read_text().splitlines()
        seen.append({line for line in lines if f"{tmp_path}/model/partition-" in line})
        start(engine, batch)

    monkeypatch.setattr(Engine, "start", look)
    return seen


@pytest.mark.parametrize(
    ("cut", "options"),
    [((1, 1), {}), ((7, 4), {"precision": "half"}), ((5, 3), {"checkpoint_every": 0, "threads": 2})],
)
def test_maps_give_the_same_bytes_and_hold_no_removed_file(cut, options, counts, tmp_path, partitioned, maps):
    partitioned(*cut)
    for model, state_io in (("read", "direct"), ("model", "mapped")):
        train(counts, tmp_path / model, epochs=1, state_io=state_io, **options)
        train(
            counts,
            tmp_path / model,
            state_io=state_io,
            **{"checkpoint_every": 0 if cut[0] == 1 else None, **options},
        )
    assert state_of(tmp_path / "model").tobytes() == state_of(tmp_path / "read").tobytes()
    assert max(map(len, maps)) == glove_ooc.info(tmp_path / "model")["resident"]
    assert all(" rw-p " in line and "deleted" not in line for lines in maps for line in lines)


def test_a_run_may_change_its_way_at_every_stop(counts, tmp_path, partitioned, any_budget):
    partitioned(5, 3)
    expected, stops = state_of(train(counts, tmp_path / "whole", epochs=1)), 0
    while True:
        try:
            state_io = ("mapped", "direct")[stops % 2]
            train(counts, tmp_path / "model", epochs=1, max_time=0, memory=room(50_000), state_io=state_io)
            break
        except glove_ooc.Stopped:
            stops += 1
    assert stops >= 3 and state_of(tmp_path / "model").tobytes() == expected.tobytes()


def test_without_direct_io_partitions_are_mapped(counts, tmp_path, partitioned, maps, monkeypatch):
    partitioned(5, 3)
    expected, real = state_of(train(counts, tmp_path / "read")), os.open

    def refuse_direct(path, flags, *rest, **options):
        if flags & os.O_DIRECT:
            raise OSError(errno.EINVAL, "Invalid argument")
        return real(path, flags, *rest, **options)

    monkeypatch.setattr(os, "open", refuse_direct)
    assert state_of(train(counts, tmp_path / "model")).tobytes() == expected.tobytes() and any(maps)


@pytest.mark.parametrize("place", [100, -4096])
def test_an_altered_file_is_refused_when_it_is_mapped(place, counts, tmp_path):
    (file,) = train(counts, tmp_path / "model").glob("partition-*")
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.write_bytes(data)
    with pytest.raises(glove_ooc.DamagedFileError, match=file.name):
        train(counts, tmp_path / "model", epochs=4, state_io="mapped")


def test_divergence_in_a_map_never_reaches_its_file(counts, tmp_path, monkeypatch):
    good = state_of(train(counts, tmp_path / "model"))
    monkeypatch.setattr("glove_ooc.training.batches.pace", lambda *_: float("inf"))
    with pytest.raises(glove_ooc.DivergenceError):
        train(counts, tmp_path / "model", epochs=4, state_io="mapped")
    assert state_of(tmp_path / "model").tobytes() == good.tobytes()


def test_scores_after_an_epoch_read_half_precision_from_maps(counts, tmp_path, partitioned):
    partitioned(5, 3)
    rated = write_lines(tmp_path / "rated.txt", (f"w{k} w{59 - k} {k % 7}" for k in range(30)))
    model = train(counts, tmp_path / "model", precision="half", state_io="mapped", eval=rated)
    (during,) = glove_ooc.info(model)["history"][-1]["scores"]
    assert during["score"] == pytest.approx(glove_ooc.Vectors(model).evaluate(rated)[0].score)
