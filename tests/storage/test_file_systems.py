"""File systems and platforms that lack something, imitated by making their system calls fail."""

import errno
import os
import stat
import sys
from pathlib import Path

import pytest

import glove_ooc
from glove_ooc.model.reader import open_model
from glove_ooc.storage import direct, files
from tests.helpers.common import DIM

fcntl = pytest.importorskip("fcntl")


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_locks_a_killed_run_resumes_with_a_warning(number, corpus, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(fcntl, "flock", failing(number))
    (tmp_path / "v.txt.work").mkdir()
    for left in (".v.txt.lock", "v.txt.work/.lock"):
        (tmp_path / left).write_text("123\nanother-host\n")
    glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=1, quiet=False)
    assert capfd.readouterr().err.count("has no locks") == 1
    assert (tmp_path / "v.txt").exists() and not list(tmp_path.rglob("*.lock"))


def test_folders_need_not_sync_but_files_must(corpus, tmp_path, monkeypatch):
    real, refuse = os.fsync, failing(errno.EINVAL)
    monkeypatch.setattr(os, "fsync", lambda fd: (refuse if stat.S_ISDIR(os.fstat(fd).st_mode) else real)(fd))
    work = glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=1)
    assert glove_ooc.info(work / "model")["finished"]
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(glove_ooc.ResourceError, match="Invalid argument"):
        glove_ooc.export(work / "model", tmp_path / "w.txt")


def test_macos_flushes_the_drives_cache_where_it_can(monkeypatch):
    calls = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    for control in (lambda descriptor, command: calls.append(command), failing(errno.ENOTSUP)):
        monkeypatch.setattr(fcntl, "fcntl", control)
        direct.make_durable(7)
    assert calls == [51, "fsync"]


@pytest.mark.parametrize("change", ["replace", "unlink"])
def test_windows_waits_for_a_reader_to_close_a_file(change, tmp_path, monkeypatch):
    attempts = iter([failing(errno.EACCES), getattr(Path, change)])
    monkeypatch.setattr(Path, change, lambda path, *rest, **_: next(attempts)(path, *rest))
    monkeypatch.setattr(sys, "platform", "win32")
    with files.publishing(tmp_path / "file") as file:
        file.write(b"new")
    assert (tmp_path / "file").read_bytes() == b"new"
    files.remove(tmp_path / "file")
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_that_nfs_has_lost_is_not_called_damaged(counts, tmp_path, monkeypatch):
    model = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1)
    with open_model(model) as opened:
        monkeypatch.setattr(os, "preadv", failing(errno.ESTALE))
        with pytest.raises(glove_ooc.ResourceError, match=r"partition-00000.*another host has replaced it"):
            opened.state(0, 1)
