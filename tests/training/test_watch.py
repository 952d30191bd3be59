"""Seeing how a run is going: scores after each epoch, `info`, and a checkpoint on request."""

import json
import re
import shlex
import subprocess
import sys
import threading
import time

import h5py
import pytest
from click.testing import CliRunner

import glove_ooc
from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.runtime.status import Status
from glove_ooc.training.checkpoints import CheckpointClock
from tests.helpers.common import DIM, state_of, write_lines


@pytest.fixture
def sets(tmp_path):
    pairs = [f"w{k} w{(7 * k + 1) % 60} {k % 9}" for k in range(60)]
    questions = [": all", *(f"w{k} w{k + 1} w{k + 2} w{k + 3}" for k in range(50))]
    return [write_lines(tmp_path / "pairs.txt", pairs), write_lines(tmp_path / "questions.txt", questions)]


def command(*arguments):
    result = CliRunner().invoke(glove_ooc_group, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("cut", [(1, 1), (5, 3)])
def test_scores_change_no_byte_and_are_those_of_eval(cut, sets, counts, tmp_path, partitioned):
    partitioned(*cut)
    plain = glove_ooc.train(counts, tmp_path / "plain", dim=DIM, epochs=3)
    said = command(
        "train",
        counts,
        "-o",
        tmp_path / "m",
        "--dim",
        DIM,
        "--epochs",
        3,
        "--eval",
        sets[0],
        "--eval",
        sets[1],
    )
    assert state_of(tmp_path / "m").tobytes() == state_of(plain).tobytes()
    history = json.loads(command("info", tmp_path / "m", "--json"))["history"]
    final = glove_ooc.Vectors(plain).evaluate(*sets)
    assert [(s["set"], s["score"], s["covered"]) for s in history[-1]["scores"]] == [
        (s.set, s.score, s.covered) for s in final
    ]
    assert len({epoch["scores"][0]["score"] for epoch in history}) == 3
    assert re.search(
        rf"^\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d epoch 3: {final[0].score:.3f} on .*pairs.txt$", said, re.M
    )
    assert f"{final[0].score:.3f}" in command("info", tmp_path / "m")


def test_the_history_plot_has_a_panel_for_each_set(sets, counts, tmp_path):
    model = glove_ooc.train(counts, tmp_path / "m", dim=DIM, epochs=2, eval=sets[0])
    *_, panel = glove_ooc.Vectors(model).plot_history().axes
    scores = [epoch["scores"][0]["score"] for epoch in glove_ooc.info(model)["history"]]
    assert panel.get_title("left").endswith("pairs.txt") and list(panel.lines[0].get_ydata()) == scores


def test_a_bad_set_is_refused_first_and_one_that_goes_later_stops_nothing(sets, corpus, tmp_path):
    options = {"dim": DIM, "epochs": 2, "on_epoch": lambda _: sets[0].unlink(missing_ok=True)}
    with pytest.raises(glove_ooc.InputError, match="absent"):
        glove_ooc.fit(corpus, tmp_path / "v.txt", eval=tmp_path / "absent", **options)
    assert not (tmp_path / "v.txt.work").exists()
    work = glove_ooc.fit(corpus, tmp_path / "v.txt", eval=sets, **options)
    assert [len(epoch["scores"]) for epoch in glove_ooc.info(work / "model")["history"]] == [2, 1]


def test_a_function_that_raises_loses_no_epoch(counts, tmp_path):
    seen = []

    def note(epoch):
        seen.append(epoch)
        assert epoch["epoch"] != 2, "enough"

    with pytest.raises(AssertionError, match="enough"):
        glove_ooc.train(counts, tmp_path / "m", dim=DIM, epochs=3, on_epoch=note)
    assert glove_ooc.info(tmp_path / "m")["epochs_done"] == 2
    glove_ooc.train(counts, tmp_path / "m", dim=DIM, epochs=3, on_epoch=note)
    history = glove_ooc.info(tmp_path / "m")["history"]
    assert seen == [{"epoch": number, **epoch} for number, epoch in enumerate(history, 1)]
    whole = glove_ooc.train(counts, tmp_path / "whole", dim=DIM, epochs=3)
    assert state_of(tmp_path / "m").tobytes() == state_of(whole).tobytes()


def test_a_run_shows_live_progress_and_checkpoints_on_request(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("glove_ooc.runtime.progress._STATUS_SECONDS", 0)
    monkeypatch.setattr("glove_ooc.training.checkpoints._LOOK_SECONDS", 0.01)
    work, found = tmp_path / "v.txt.work", {}
    asking = threading.Thread(target=glove_ooc.checkpoint, args=[work])

    def look(epoch):
        found[epoch["epoch"]] = glove_ooc.info(work)
        if epoch["epoch"] == 2:
            asking.start()
            while not any(work.glob("model/.checkpoint-wanted*")):
                time.sleep(0.01)
            time.sleep(0.02)
        if epoch["epoch"] == 3:
            asking.join()
            assert "training, 3.00 epochs done, 75%" in command("info", work)

    glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=4, on_epoch=look)
    before, after = found[2]["model"], found[3]["model"]
    assert (before["epochs_done"], before["live"]["epochs_done"]) == (0, pytest.approx(2, abs=0.01))
    assert after["epochs_done"] == 2 and found[2]["unfinished"] == ["layout"]
    assert glove_ooc.info(work)["live"] is None
    with pytest.raises(glove_ooc.InputError, match="nothing is training"):
        glove_ooc.checkpoint(work)


def test_a_caller_of_checkpoint_waits_on_when_another_gives_up(tmp_path, monkeypatch):
    def impatient(seconds, sleep=time.sleep):
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        sleep(seconds)

    Status("training").post([tmp_path])
    patient = threading.Thread(target=glove_ooc.checkpoint, args=[tmp_path], daemon=True)
    patient.start()
    while not any(tmp_path.glob(".checkpoint-wanted*")):
        time.sleep(0.01)
    monkeypatch.setattr(time, "sleep", impatient)
    with pytest.raises(KeyboardInterrupt):
        glove_ooc.checkpoint(tmp_path)
    patient.join(0.5)
    assert patient.is_alive()
    CheckpointClock(tmp_path, None, 0).written(time.monotonic())
    patient.join(20)
    assert not patient.is_alive()


def test_the_status_of_a_dead_run_is_not_live(tmp_path):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    Status("training", pid=ended.pid).post([tmp_path])
    assert Status.read(tmp_path) is None
    Status("training", pid=ended.pid, host="elsewhere").post([tmp_path])
    assert glove_ooc.info(tmp_path)["live"]["host"] == "elsewhere"


def test_info_calls_no_healthy_file_damaged(corpus, tmp_path):
    work = glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=1, min_count=1)
    for name in ("v.bin", "v.npy", "v.gvt", "v.txt.gz"):
        glove_ooc.export(work / "model", tmp_path / name)
        found = glove_ooc.info(tmp_path / name)
        assert (found["words"], found["dim"]) == (60, DIM)
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["x"] = [1]
    for other in (corpus, tmp_path / "other.h5", tmp_path, *(work / "model").iterdir()):
        with pytest.raises(glove_ooc.InputError) as refusal:
            glove_ooc.info(other)
        assert "damaged" not in str(refusal.value).replace(str(tmp_path), "")


def test_a_model_records_a_command_that_makes_it_again(corpus, tmp_path):
    options = {
        "dim": DIM,
        "epochs": 1,
        "lowercase": True,
        "memory": "1G",
        "checkpoint_every": 90,
        "threads": 1,
    }
    work = glove_ooc.fit(corpus, tmp_path / "my vectors.txt", **options)
    origin, made = glove_ooc.info(work / "model")["origin"], (tmp_path / "my vectors.txt").read_bytes()
    assert origin["inputs"] == [str(corpus)] and origin["date"].startswith(time.strftime("%Y", time.gmtime()))
    command(*shlex.split(origin["command"])[1:], "--work-dir", tmp_path / "again")
    assert (tmp_path / "my vectors.txt").read_bytes() == made
    glove_ooc.fit(["a secret line"] * 5, tmp_path / "w.txt", dim=DIM, epochs=1)
    assert "secret" not in (tmp_path / "w.txt.work/model/manifest.json").read_text()
