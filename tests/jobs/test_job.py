"""What every long command does. A command joins these tests by having --max-time on the command line."""

import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import pytest

import glove_ooc
from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.corpus import Corpus
from glove_ooc.jobs.job import Job
from glove_ooc.runtime.stop import Stop
from tests.helpers.common import DIM, files_under, random_lines, room, write_lines

LONG_COMMANDS = {
    name: command
    for name, command in glove_ooc_group.commands.items()
    if any(parameter.name == "max_time" for parameter in command.params)
}
# What stands for an argument or an option, by its name.
ARGUMENTS = {
    "corpus": ["shards"],
    "counts": ["counts.h5"],
    "file": ["pairs.tsv"],
    "histories": ["shards"],
    "inputs": ["counts.h5", "other.h5"],
    "model": ["model"],
    "vectors": ["vectors.gvt"],
}
OPTIONS = {"dim": [DIM], "epochs": [2], "threads": [1], "memory": [f"{room(1 << 20) >> 10}K"]}
# Options without which a command would be done in one step, or would need another corpus.
STEPS = {"export": ["--smooth", "--memory", "320M"], "compare": ["--words", "w0", "w1"]}
SHARDS = 4


def shard(number):
    return gzip.compress("\n".join(random_lines(number, lines=300, words=150)).encode(), mtime=0)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "shards").mkdir()
    for number in range(SHARDS):
        (folder / f"shards/{number}.txt.gz").write_bytes(shard(number))
    counts = glove_ooc.count(folder / "shards", folder / "counts.h5", min_count=1)
    glove_ooc.count(folder / "shards/0.txt.gz", folder / "other.h5", min_count=1)
    glove_ooc.export(glove_ooc.train(counts, folder / "model", dim=DIM, epochs=1), folder / "vectors.gvt")
    write_lines(folder / "pairs.tsv", (f"a{k % 97}\tb{k % 89}\t{1 + k % 5}" for k in range(3000)))
    return folder


class Command:
    """A long command with fitting arguments, run in this process."""

    def __init__(self, name, folder):
        self.folder, self._words = folder, [name]
        for parameter in LONG_COMMANDS[name].params:
            if isinstance(parameter, click.Argument):
                self._words += ARGUMENTS[parameter.name]
            elif parameter.name in OPTIONS:
                self._words += [parameter.opts[-1], *map(str, OPTIONS[parameter.name])]
            elif parameter.name == "output":
                self._output = parameter.metavar.lower()
        self._words += STEPS.get(name, [])

    def __call__(self, place, *more):
        (self.folder / place).mkdir(exist_ok=True)
        output = self.folder / place / self._output
        glove_ooc_group.main([*self._words, "-o", str(output), *more], standalone_mode=False)

    def stored(self, place):
        """The files in a place, less those that only describe others."""
        return {p for p in files_under(self.folder / place) if p.name not in ("manifest.json", "recipe.json")}

    def results(self, place):
        """The bytes of what the command made. The names of a model's files count its checkpoints."""
        return sorted(map(Path.read_bytes, self.stored(place)))


@pytest.fixture(params=LONG_COMMANDS)
def command(request, inputs, tmp_path, monkeypatch, any_budget):
    def small_pieces(corpus, _, *more, pieces=Corpus.pieces):
        return pieces(corpus, 8000, *more)

    monkeypatch.chdir(inputs)
    monkeypatch.setattr(Corpus, "pieces", small_pieces)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr("glove_ooc.sort.runs._BATCHES_PER_RUN", 2)
    return Command(request.param, tmp_path)


def test_the_long_commands_are_found():
    assert {"fit", "embed", "import-counts"} < LONG_COMMANDS.keys() and "info" not in LONG_COMMANDS


def test_a_dry_run_says_the_plan_and_writes_nothing(command, inputs, capsys):
    before = sorted(files_under(inputs))
    command("dry", "--dry-run")
    assert " plan: " in capsys.readouterr().err
    assert not any((command.folder / "dry").iterdir()) and sorted(files_under(inputs)) == before


def test_max_time_stops_it_and_running_it_again_gives_the_same_bytes(command):
    with pytest.raises(glove_ooc.Stopped) as stop:
        command("stopped", "--max-time", "0s")
    assert stop.value.exit_status == 75 and command.stored("stopped")
    command("stopped"), command("undisturbed")
    assert command.results("stopped") == command.results("undisturbed")


def test_a_second_writer_is_refused_and_the_first_finishes(command, monkeypatch):
    def second_writer_first(job, task, perform=Job.perform):
        monkeypatch.setattr(Job, "perform", perform)
        with ThreadPoolExecutor(1) as thread:
            refusals.append(thread.submit(command, "contested").exception())
        return perform(job, task)

    refusals = []
    monkeypatch.setattr(Job, "perform", second_writer_first)
    command("contested"), command("undisturbed")
    assert isinstance(refusals[0], glove_ooc.ConflictError) and "another glove-ooc" in str(refusals[0])
    assert command.results("contested") == command.results("undisturbed")


def test_an_input_error_loses_no_stored_work(command, monkeypatch):
    def input_is_missing(*_):
        raise glove_ooc.InputError("a part is missing")

    with pytest.raises(glove_ooc.Stopped):
        command("failed", "--max-time", "0s")
    stored = command.stored("failed")
    with monkeypatch.context() as patch, pytest.raises(glove_ooc.InputError, match="a part is missing"):
        patch.setattr(Stop, "due", input_is_missing)
        command("failed")
    assert stored and stored <= command.stored("failed")
    command("failed"), command("undisturbed")
    assert command.results("failed") == command.results("undisturbed")


READERS = [name for name, each in LONG_COMMANDS.items() if "corpus" in (p.name for p in each.params)]


@pytest.mark.parametrize("command", READERS, indirect=True)
def test_mending_a_file_redoes_nothing_before_it(command, inputs, monkeypatch):
    def noting_the_start(corpus, size, start, *more, pieces=Corpus.pieces):
        starts.append(start.source)
        return pieces(corpus, size, start, *more)

    last, starts = inputs / f"shards/{SHARDS - 1}.txt.gz", []
    try:  # its start is whole, and is not what the mended file has
        last.write_bytes(shard(9) + gzip.compress(b" \xff"))
        with pytest.raises(glove_ooc.InputError, match=last.name):
            command("mended")
    finally:
        last.write_bytes(shard(SHARDS - 1))
    with monkeypatch.context() as patch:
        patch.setattr(Corpus, "pieces", noting_the_start)
        command("mended")
    command("undisturbed")
    assert starts[-1] >= SHARDS - 2  # a piece that was shared with the last file is read again
    assert command.results("mended") == command.results("undisturbed")
