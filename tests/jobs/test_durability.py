"""Failed writes and power cuts at every step of a small `fit` with several runs and partitions."""

import contextlib
import errno
import os
import shutil
import stat
import threading
from pathlib import Path

import pytest

import glove_ooc
from tests.helpers.common import DIM, random_lines, room, write_lines
from tools.soak import outcome, soak

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs Linux")
SHARDS = 2


@pytest.fixture
def fit(tmp_path, any_budget, partitioned, monkeypatch):
    """Checkpoints after every batch. Real syncs would only slow these tests down."""
    corpus = write_lines(tmp_path / "corpus.txt", random_lines(3, lines=40, words=12))
    partitioned(4, 3, 1)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr("glove_ooc.runtime.progress._STATUS_SECONDS", 1e9)  # the same calls in every run
    monkeypatch.setattr("glove_ooc.vocabulary.spool.piece_bytes", lambda *_: 800)
    monkeypatch.setattr("glove_ooc.counts.chunks._LARGEST_CHUNK", 500)
    monkeypatch.setattr("glove_ooc.sort.runs._LARGEST_BATCH", 40)
    monkeypatch.setattr("glove_ooc.sort.runs._BATCHES_PER_RUN", 1)

    def run(folder):
        folder.mkdir(exist_ok=True)
        options = {"dim": DIM, "epochs": 2, "window": 2, "checkpoint_every": 0, "threads": 1}
        glove_ooc.fit(corpus, folder / "vectors.txt", memory=room(1 << 20), **options)
        return outcome(folder)

    return run


@contextlib.contextmanager
def intercepting(before):
    """Call `before(name, *arguments)` ahead of each write, fsync and rename."""
    lock = threading.Lock()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("write", "fsync", "replace"):

            def intercepted(*arguments, name=name, real=getattr(os, name)):  # noqa: B008
                with lock:
                    before(name, *arguments)
                    return real(*arguments)

            patch.setattr(os, name, intercepted)
        yield


@pytest.mark.parametrize("shard", range(SHARDS))
def test_failed_writes_syncs_and_renames_are_survived(shard, fit, tmp_path):
    calls = []
    fit(tmp_path / "compiling")  # storing a kernel takes a rename too
    with intercepting(lambda name, *_: calls.append(name)):
        expected = fit(tmp_path / "undisturbed")
    resumed = []
    assert len(calls) > 300 and set(calls) == {"write", "fsync", "replace"}
    for failing in range(shard, len(calls), SHARDS):
        countdown = iter(range(failing))

        def disk_fills(*_, countdown=countdown):
            if next(countdown, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        message = rf"^cannot \w+ {tmp_path}/run\S*: No space left on device$"
        with intercepting(disk_fills), pytest.raises(glove_ooc.ResourceError, match=message):
            fit(tmp_path / "run")
        left = {path: path.is_file() and path.read_bytes() for path in (tmp_path / "run").rglob("*")}
        if left not in resumed:  # most writes to one file leave the very same behind
            resumed.append(left)
            assert fit(tmp_path / "run") == expected, f"after call {failing}, a {calls[failing]}"
        shutil.rmtree(tmp_path / "run")


class Disk:
    """What a power cut would leave: each file's bytes, and each folder's names, as of its last fsync."""

    def __init__(self, root):
        self.root, self.synced, self.held, self.images = root, {}, {}, []

    def entries(self, folder):
        found = {}
        for entry in os.scandir(folder):
            with contextlib.suppress(FileNotFoundError):
                if entry.inode() not in self.held:  # so that its number is not used again
                    self.held[entry.inode()] = os.open(entry, os.O_RDONLY)
                found[entry.name] = entry.inode(), entry.is_dir()
        return found

    def before(self, name, descriptor, *_):
        if name != "write":
            # Names may reach the disk sooner than asked, so both extremes are tried.
            self.images += [self.image(self.root, self.root.stat().st_ino, eager) for eager in (False, True)]
        if name == "fsync":
            status, path = os.fstat(descriptor), Path(f"/proc/self/fd/{descriptor}")
            self.synced[status.st_ino] = (
                self.entries(path) if stat.S_ISDIR(status.st_mode) else path.read_bytes()
            )

    def image(self, folder, inode, eager):
        entries = self.entries(folder) if eager else self.synced.get(inode, {})
        return {
            name: self.image(folder / name, child, eager) if is_folder else self.synced.get(child, b"")
            for name, (child, is_folder) in entries.items()
        }


def restore(image, folder):
    folder.mkdir()
    for name, content in image.items():
        restore(content, folder / name) if isinstance(content, dict) else (folder / name).write_bytes(content)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_power_cut_is_survived(shard, fit, tmp_path):
    disk = Disk(tmp_path / "undisturbed")
    with intercepting(disk.before):
        expected = fit(disk.root)
    disk.before("replace", None)
    for descriptor in disk.held.values():
        os.close(descriptor)
    assert disk.images[-2]["vectors.txt"] == (disk.root / "vectors.txt").read_bytes(), "success is durable"
    images = [image for k, image in enumerate(disk.images) if image not in disk.images[max(0, k - 4) : k]]
    assert len(images) > 100
    for image in images[shard::SHARDS]:
        restore(image, tmp_path / "run")
        assert fit(tmp_path / "run") == expected
        shutil.rmtree(tmp_path / "run")


def test_real_kills(tmp_path):
    assert soak(tmp_path, kills=5, seed=2).total() == 5
