"""Counting on a real Dask scheduler and worker processes, all on loopback."""

import contextlib
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster

import glove_ooc
from glove_ooc.runtime import cluster
from glove_ooc.runtime.stop import Stop
from tests.helpers.common import random_lines, write_lines

# This worker waits just before a sorted run is whole, for as long as its gate folder has a file `hold`.
PAUSING = """
import os, time
from pathlib import Path
from glove_ooc.sort import packed

gate, write_run = Path(os.environ["GATE"]), packed.write_run

def pausing(path, batches, *more, **extras):
    def paused():
        yield from batches
        if path.name.startswith("pairs") and (gate / "hold").exists():
            (gate / f"waiting-{os.getpid()}").touch()
            while (gate / "hold").exists():
                time.sleep(0.01)
    try:
        write_run(path, paused(), *more, **extras)
    finally:
        if (gate / f"waiting-{os.getpid()}").exists():
            (gate / f"finished-{os.getpid()}").touch()

packed.write_run = pausing
from distributed.cli.dask_worker import main
main()
"""


class Dask:
    """A scheduler in this process, and workers in their own."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.background = stack.enter_context(ThreadPoolExecutor(1))  # it is awaited once the cluster is gone
        self.scheduler = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        self.address = self.scheduler.scheduler_address
        stack.callback(self.scheduler.close)

    def start_workers(self, count, gate):
        (self.folder / gate).mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-c", PAUSING, self.address, "--nthreads", "1", "--no-nanny", *local]
        wanted, workers = len(self.scheduler.scheduler.workers) + count, []
        for _ in range(count):
            process = subprocess.Popen(command, env=os.environ | {"GATE": str(self.folder / gate)})
            workers.append(self._stack.enter_context(process))
            self._stack.callback(process.kill)
        until(lambda: len(self.scheduler.scheduler.workers) == wanted)
        return workers


def until(condition, job=None):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline and not (job and job.done()), job and job.result(0)
        time.sleep(0.01)


@pytest.fixture
def dask(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Dask(tmp_path, stack)


@pytest.fixture
def count(tmp_path, monkeypatch):
    """A function that counts a corpus of about twelve pieces."""
    corpus = write_lines(tmp_path / "corpus.txt", random_lines(5, 600, 300))
    monkeypatch.setattr("glove_ooc.vocabulary.spool.piece_bytes", lambda *_: corpus.stat().st_size // 12)
    return lambda name, **options: glove_ooc.count(
        corpus, tmp_path / name, threads=1, **{"window": 5, **options}
    )


def test_late_jobs_lost_workers_and_a_lost_scheduler_change_nothing(dask, count, tmp_path, monkeypatch):
    """One cluster meets all the misfortunes in turn, since starting workers is slow."""
    loggers, logged = [logging.getLogger(name) for name in ("distributed", "distributed.client")], []
    levels = [logger.level for logger in loggers]
    monkeypatch.setattr(loggers[1], "handle", logged.append)
    scratch = tmp_path / "remote.h5.work/counting"

    def files(pattern):
        return list(tmp_path.glob(pattern))

    def remote():
        return count("remote.h5", scheduler=dask.address)

    # Ctrl-C comes while the only worker has all the corpus as one chunk.
    (late,) = dask.start_workers(1, "first")
    (tmp_path / "first/hold").touch()
    with pytest.raises(glove_ooc.Stopped):
        dask.background.submit(
            lambda: (until(lambda: files("first/waiting-*")), signal.raise_signal(signal.SIGINT))
        )
        remote()

    # With two more workers the chunks are cut otherwise. The old job ends while they are at work.
    others = dask.start_workers(2, "second")
    (tmp_path / "second/hold").touch()
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.5)
    monkeypatch.setattr(cluster, "_LOOK_SECONDS", 0.1)
    job = dask.background.submit(remote)
    until(lambda: len(files("second/waiting-*")) == 2, job)
    (tmp_path / "first/hold").unlink()
    until(lambda: files("first/finished-*"), job)
    assert not list(scratch.glob(f"pairs-0-{len(list(scratch.glob('piece-*')))}.flat"))

    # One worker dies, and its job goes to another.
    until(lambda: list(scratch.glob("pairs-*")), job)
    others[0].kill()
    until(lambda: len(list(scratch.glob("pairs-*"))) == 2, job)
    for worker in (late, others[1]):
        worker.kill()
    with pytest.raises(glove_ooc.ResourceError, match=r"lost all its workers: finished work is kept"):
        job.result()

    kept = {path: path.stat().st_ino for path in scratch.glob("pairs-*")}
    (tmp_path / "second/hold").unlink()
    dask.start_workers(1, "third")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("glove_ooc.counts.counting.write_counts", lambda *_: 1 / 0)
        remote()
    assert len(kept) == 2 and all(path.stat().st_ino == inode for path, inode in kept.items())
    assert remote().read_bytes() == count("local.h5").read_bytes()
    assert not scratch.parent.exists()

    phrases = {"phrases": 3, "phrase_threshold": 0.01, "phrase_min_count": 2, "min_count": 2}
    joined = count("joined.h5", scheduler=dask.address, **phrases)
    assert glove_ooc.info(joined)["phrases"]
    assert joined.read_bytes() == count("joined-here.h5", **phrases).read_bytes()

    with cluster.connect(dask.address) as work_in:
        with pytest.raises(glove_ooc.ResourceError, match="cannot see"):
            work_in(tmp_path / "absent")
        connected = work_in(tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "_versions", lambda: "Unicode 99")
            for attempt in (lambda: work_in(tmp_path), lambda: list(connected.map(str, [1], Stop(), 1))):
                with pytest.raises(glove_ooc.ResourceError, match=r"has .* Python 3.* it needs Unicode 99"):
                    attempt()

    (tmp_path / "third/hold").touch()
    job = dask.background.submit(count, "last.h5", scheduler=dask.address)
    until(lambda: files("third/waiting-*"), job)
    dask.scheduler.close()
    with pytest.raises(glove_ooc.ResourceError, match=r"^the Dask [^\n]*finished work is kept[^\n]*$"):
        job.result()
    assert count("last.h5").read_bytes() == (tmp_path / "local.h5").read_bytes()
    assert [logger.level for logger in loggers] == levels and not logged


def test_an_unreachable_scheduler(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as silent, pytest.raises(glove_ooc.ResourceError, match="cannot reach"):
        silent.bind(("127.0.0.1", 0))
        glove_ooc.count(
            corpus, tmp_path / "counts.h5", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        )


def test_a_missing_extra(corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(glove_ooc.ResourceError, match="`cluster` extra"):
        glove_ooc.count(corpus, tmp_path / "counts.h5", scheduler="never used")


def test_a_scheduler_without_the_package_is_told_to_install_it(corpus, tmp_path):
    program = "import sys, distributed.cli.dask_scheduler as s; sys.modules['glove_ooc'] = None; s.main()"
    local = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    card = tmp_path / "scheduler.json"
    with subprocess.Popen([sys.executable, "-c", program, *local, "--scheduler-file", card]) as scheduler:
        try:
            until(lambda: card.exists() and card.read_text().endswith("}"))
            with pytest.raises(
                glove_ooc.ResourceError, match=r"scheduler at .* needs glove-ooc .* installed"
            ):
                glove_ooc.count(corpus, tmp_path / "c.h5", scheduler=json.loads(card.read_text())["address"])
        finally:
            scheduler.kill()
