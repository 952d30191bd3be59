import importlib
import json
import os
import signal
import subprocess
import sys
import time
import types

import pytest

import glove_ooc
from glove_ooc.cli import commands, main
from glove_ooc.settings import FitOptions
from tests.helpers.common import DIM, cli, files_under, random_lines, state_of, write_lines
from tools.measure import GLOVE_OOC

posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture
def run(tmp_path, corpus, monkeypatch, capfd):
    """A command in this process: its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    importlib.import_module("scipy.linalg.cython_blas")  # or `main` would bar it from this process

    def run(line):
        monkeypatch.setattr(sys, "argv", ["glove-ooc", *line.split()])
        with pytest.raises(SystemExit) as leaving:
            main()
        return leaving.value.code or 0, *capfd.readouterr()

    return run


def test_help_loads_nothing_heavy():
    result = cli("fit", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--window" in result.stdout and "click" in result.stderr
    assert not any(name in result.stderr for name in ("numba", "numpy", "h5py"))


def test_python_and_the_command_line_have_the_same_options():
    assert {"on_epoch", *(option.name for option in commands.fit.params)} == {
        "corpus",
        "output",
        *FitOptions.options,
    }
    with pytest.raises(glove_ooc.UsageError, match="no option 'widow'"):
        glove_ooc.count("corpus.txt", "counts.h5", widow=3)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.txt", 1, "cannot read absent.txt"),
        ("empty.txt", 1, "the corpus is empty"),
        ("corpus.txt --column a --column b", 2, "--column takes one value, and is given 2 times"),
        ("corpus.txt --vocab a --vocab b", 2, "--vocab takes one value"),
        ("corpus.txt --unordered --phrases 2", 2, "--phrases needs words in their order"),
        ("corpus.txt --center-power 0.5", 2, "--center-power does nothing without --center or --whiten"),
        ("corpus.txt --dim 0", 2, "--dim must be"),
        ("corpus.txt --dim ten", 2, "--dim"),
        ("corpus.txt --window -1", 2, "--window must be"),
        ("corpus.txt --x-max nan", 2, "--x-max must be"),
        ("corpus.txt --threads 0", 2, "--threads must be"),
        ("corpus.txt --top 0", 2, "--top must be"),
        ("corpus.txt --memory 512", 2, "--memory needs a size with its unit"),
        ("corpus.txt --max-time 5", 2, "--max-time needs a duration"),
        ("corpus.txt --checkpoint-every soon", 2, "--checkpoint-every needs a duration"),
        ("corpus.txt --memory 10M", 1, "needs --memory 320M or more, and the budget is 10.0 MiB"),
        ("corpus.txt --init-from absent.txt", 1, "absent.txt"),
        ("corpus.txt -o absent/v.txt", 1, "there is no folder"),
        ("corpus.txt -o .", 2, "a folder has that name"),
        ("corpus.txt --work-dir empty.txt", 1, "cannot create empty.txt"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(arguments, status, message, run, tmp_path):
    write_lines(tmp_path / "empty.txt", [])
    write_lines(tmp_path / "alone.txt", ["a"] * 9)
    found = run(f"fit -o v.txt --quiet {arguments}")
    assert found[:2] == (status, "") and message in found[2] and found[2].count("\n") == 1
    assert {path.name for path in tmp_path.iterdir()} == {"corpus.txt", "empty.txt", "alone.txt"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("alone.txt", "no pairs"), ("corpus.txt --min-count 99999", "lower --min-count")],
)
def test_a_late_refusal_is_one_line_and_leaves_only_the_text_that_was_read(arguments, message, run, tmp_path):
    write_lines(tmp_path / "alone.txt", ["a"] * 9)
    status, printed, said = run(f"fit -o v.txt --quiet {arguments}")
    assert (status, printed) == (1, "") and message in said and said.count("\n") == 1
    assert [path.name for path in (tmp_path / "v.txt.work").iterdir()] == ["counting"]
    assert run("fit corpus.txt -o v.txt --quiet --dim 20 --epochs 1") == (0, "", "")


def test_patterns_are_expanded_for_a_corpus_alone_where_the_shell_does_not(
    run, corpus, tmp_path, monkeypatch
):
    """On Windows, click would by default turn `--include *.txt` into the names in the current folder."""
    (tmp_path / "texts").mkdir()
    write_lines(tmp_path / "texts/inner.txt", ["inner"])
    monkeypatch.setattr("glove_ooc.cli.flags._SHELL_EXPANDS", False)
    monkeypatch.setattr("click.core.os", types.SimpleNamespace(**vars(os) | {"name": "nt"}))
    assert run("vocab tex* --include *.txt --min-count 1 -o - --quiet") == (0, "inner 1\n", "")


def test_dry_runs_say_the_plan_and_write_nothing(run, counts, tmp_path):
    for line, words in [
        ("fit corpus.txt -o v.txt", ["disk needed", "state"]),
        (
            "train counts.h5 -o m",
            ["state 56.0 KiB", "partitions 1, resident 1", "disk needed", "I/O per epoch"],
        ),
        ("merge counts.h5 -o m.h5", ["disk needed"]),
    ]:
        status, _, said = run(f"{line} --dry-run")
        assert status == 0 and all(word in said for word in words)
    assert {path.name for path in tmp_path.iterdir()} == {"corpus.txt", "counts.h5"}


def test_too_small_a_disk_is_refused_with_both_numbers(run, counts, monkeypatch):
    monkeypatch.setattr("glove_ooc.storage.files.free_disk", lambda _: 1024)
    status, _, said = run("train counts.h5 -o m")
    assert status == 1 and "this needs" in said and "1.0 KiB is free" in said


def test_results_go_to_standard_output(run, tmp_path):
    status, vectors, said = run(f"fit corpus.txt -o - --dim {DIM} --epochs 2 --work-dir work --min-count 1")
    assert status == 0 and vectors.startswith(f"60 {DIM}\nw0 ") and "updates/s" in said
    found = json.loads(run("info work/model --json")[1])
    assert (found["words"], found["dim"], found["epochs_done"], found["finished"]) == (60, DIM, 2, True)
    assert all(epoch["cost"] > 0 and epoch["seconds"] > 0 for epoch in found["history"])
    assert [
        near.keys() for near in json.loads(run("similar work/model w1 w2 --minus w3 -n 2 --json")[1])
    ] == [{"word", "similarity"}] * 2
    write_lines(tmp_path / "set.csv", ["w1,w2,3", "w1,w3,1", "w2,w4,2", "w1,nope,2"])
    (score,) = json.loads(run("eval work/model set.csv --json")[1])
    assert (score["set"], score["covered"], score["total"]) == ("set.csv", 3, 4)
    assert "P(k|w2)" in run("pairs work/counts.h5 w1 w2")[1]
    assert run("vocab corpus.txt -o - --max-vocab 1")[1].split()[0] == "w0"


def test_words_cannot_drive_the_terminal(run, tmp_path):
    glove_ooc.count(iter(["a \x1b[2J 한글"]), tmp_path / "c.h5", min_count=1)
    result = cli("pairs", "c.h5", "a", env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert "\\x1b[2J" in result.stdout and "\x1b" not in result.stdout and "한글" in result.stdout


def test_python_is_silent_unless_asked(corpus, tmp_path, capfd):
    glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=1)
    assert capfd.readouterr() == ("", "")


def test_the_demo_finds_sensible_neighbours():
    lines = dict(line.split(":") for line in cli("demo").stdout.splitlines())
    assert {"lock", "threading", "threads"} & set(lines["thread"].replace(",", " ").split())


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_running_training_can_be_read_and_stopped_but_not_joined(number, tmp_path):
    counts = glove_ooc.count(iter(random_lines(1, 3000, 1000)), tmp_path / "counts.h5", min_count=1)
    model, epochs = tmp_path / "model", 400
    command = ["train", counts, "-o", model, "--dim", DIM, "--epochs", epochs, "--checkpoint-every", "50ms"]
    with subprocess.Popen(
        [*GLOVE_OOC, *map(str, command), "--quiet"], stderr=subprocess.PIPE, text=True
    ) as process:
        wait_for(lambda: (model / "manifest.json").exists() and glove_ooc.info(model)["epochs_done"], process)
        assert len(state_of(model)) == glove_ooc.info(counts)["words"]
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(glove_ooc.ConflictError, match="another glove-ooc is writing"):
            glove_ooc.train(counts, model, dim=DIM, epochs=epochs, work_dir=tmp_path / "elsewhere")
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        said = process.communicate()[1]
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and "run the same command again" in said
    assert not glove_ooc.info(model)["finished"]
    for folder in (model, tmp_path / "whole"):
        glove_ooc.train(counts, folder, dim=DIM, epochs=epochs)
    assert state_of(model).tobytes() == state_of(tmp_path / "whole").tobytes()


@posix
def test_a_pipe_that_broke_off_starts_again_and_says_so(tmp_path):
    text, output = "a b c d\n" * 1_000_000, tmp_path / "counts.h5"
    command = ["count", "-", "-o", str(output), "--memory", "320M"]
    with subprocess.Popen([*GLOVE_OOC, *command], stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write(text)
        process.stdin.flush()
        wait_for(lambda: any(path.name == "piece-0-1.flat" for path in files_under(tmp_path)), process)
        process.terminate()
        assert process.wait(30) == 143
    assert "reading it from the start" in cli(*command, input=text).stderr
    assert glove_ooc.info(output)["tokens"] == 4_000_000
