"""Standard output, standard error, pipes and devices, as shells hand them over."""

import io
import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

import glove_ooc
from glove_ooc.runtime import streams
from tests.helpers.common import DIM, random_lines, write_lines
from tools.measure import GLOVE_OOC

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a Unix shell")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model, and its export of 200 KB, which is more than a pipe holds."""
    folder = tmp_path_factory.mktemp("streams")
    corpus = write_lines(folder / "corpus.txt", random_lines(1, 1500, 1000))
    glove_ooc.fit(corpus, folder / "v.txt", dim=DIM, epochs=1, min_count=1, work_dir=folder)
    return folder


def shell(line, folder):
    command = ["bash", "-c", f'ours() {{ "$0" -m glove_ooc "$@"; }}; {line}', sys.executable]
    return subprocess.run(command, cwd=folder, capture_output=True, timeout=100)


def test_a_descriptors_name_adds_to_the_file_that_the_shell_opened(folder, tmp_path):
    with (tmp_path / "all.txt").open("ab", buffering=0) as file:
        file.write(b"earlier\n")
        glove_ooc.export(folder / "model", f"/dev/fd/{file.fileno()}")
    assert (tmp_path / "all.txt").read_bytes() == b"earlier\n" + (folder / "v.txt").read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["all.txt"]


def test_dev_stdout_is_standard_output(folder, capfdbinary):
    os.write(1, b"earlier\n")
    glove_ooc.export(folder / "model", "/dev/stdout")
    assert capfdbinary.readouterr().out == b"earlier\n" + (folder / "v.txt").read_bytes()


def test_a_named_pipe_gets_every_byte(folder, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Timer(0.2, lambda: received.append(pipe.read_bytes()))
    reader.start()
    glove_ooc.export(folder / "model", pipe)
    reader.join()
    assert received == [(folder / "v.txt").read_bytes()]


def test_what_needs_real_files_refuses_a_device(folder, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for refused in (
        lambda: glove_ooc.export(folder / "model", pipe, format="npy"),
        lambda: glove_ooc.count(folder / "corpus.txt", pipe),
        lambda: glove_ooc.Vectors(folder / "model").plot_history(pipe),
    ):
        with pytest.raises(glove_ooc.UsageError):
            refused()
    assert list(tmp_path.iterdir()) == [pipe]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ulimit -f 1; PYTHONUNBUFFERED=1 ours similar model w1 -n 500 > out", b"File too large"),
        ("ours vocab corpus.txt -o - --work-dir full > /dev/full", b"No space left"),
        ("ours info model >&-", b"it is closed"),
    ],
)
def test_output_that_cannot_be_written_is_an_error(line, cause, folder):
    result = shell(line, folder)
    assert result.returncode == 1 and b"cannot write standard output: " + cause in result.stderr
    assert b"Traceback" not in result.stderr


@pytest.mark.parametrize("messages", ["2>&-", "2>/dev/full"])
def test_messages_that_cannot_be_written_change_nothing(messages, folder):
    result = shell(f"ours export model -o - {messages}", folder)
    assert (result.returncode, result.stdout) == (0, (folder / "v.txt").read_bytes())


def test_a_stalled_reader_does_not_hold_up_a_signal(folder):
    """The messages go to the same stalled pipe."""
    command = [*GLOVE_OOC, "export", folder / "model", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.read(1000)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM


def test_a_reader_that_has_had_enough_leaves_no_work_behind(folder, tmp_path, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as stdout, pytest.raises(glove_ooc.ResourceError, match="Broken pipe"):
        monkeypatch.setattr(sys, "stdout", stdout)
        glove_ooc.vocab(folder / "corpus.txt", "-", work_dir=tmp_path / "a.work")
    assert not list(tmp_path.iterdir())


def test_short_writes_are_repeated():
    class Slow(io.BytesIO):
        def write(self, data):
            self.busy = not getattr(self, "busy", False)
            return None if self.busy else super().write(data[:3])

    streams.writer_to(stream := Slow())(b"all of these bytes")
    assert stream.getvalue() == b"all of these bytes"


def test_words_reach_a_terminal_as_text(tmp_path):
    import tty

    screen, terminal = os.openpty()
    tty.setraw(terminal)
    glove_ooc.vocab(iter(["\x1b[2J 한글"]), f"/dev/fd/{terminal}", min_count=1, work_dir=tmp_path)
    assert os.read(screen, 100).decode() == "\\x1b[2J 1\n한글 1\n"
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize("mode", [0o600, 0o440])
def test_a_replaced_file_keeps_its_mode(mode, folder, tmp_path):
    (tmp_path / "v.txt").touch(mode)
    glove_ooc.export(folder / "model", tmp_path / "v.txt")
    assert stat.S_IMODE((tmp_path / "v.txt").stat().st_mode) == mode
