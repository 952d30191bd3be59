"""Counting on a real Dask scheduler and worker processes, all on loopback."""

import contextlib
import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client
from zipf import write_corpus

import glove_ooc
from glove_ooc.runtime import cluster


@pytest.fixture
def dask(tmp_path):
    """A scheduler's address, and its two workers."""
    contact = tmp_path / "scheduler.json"
    with contextlib.ExitStack() as stack:

        def start(module, *arguments):
            common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", f"distributed.cli.{module}", *common, *arguments]
            process = stack.enter_context(
                subprocess.Popen([*command, "--scheduler-file", contact], cwd=tmp_path)
            )
            stack.callback(process.kill)
            return process

        start("dask_scheduler", "--port", "0")
        workers = [start("dask_worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(scheduler_file=str(contact), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(contact.read_text())["address"], workers


def test_losing_a_worker_changes_nothing(dask, tmp_path):
    address, workers = dask
    corpus = tmp_path / "corpus.txt"
    write_corpus(corpus, 16_000_000, 3000)
    options = {"window": 5, "memory": "320M", "threads": 1}
    local = glove_ooc.count(corpus, tmp_path / "local.h5", **options)
    with ThreadPoolExecutor(1) as pool:
        counting = pool.submit(glove_ooc.count, corpus, tmp_path / "remote.h5", scheduler=address, **options)
        while len(list(tmp_path.glob("remote.h5.work/counting/.pairs-*"))) < 2:  # both are writing a run
            assert not counting.done(), counting.result()
            time.sleep(0.002)
        workers[0].kill()
        assert counting.result().read_bytes() == local.read_bytes()
    assert not (tmp_path / "remote.h5.work").exists()
    write_corpus(corpus, 500_000, 3000)  # a few pieces
    options |= {"phrases": 3, "phrase_threshold": 0.01, "phrase_min_count": 2, "min_count": 2}
    local = glove_ooc.count(corpus, tmp_path / "local-phrases.h5", **options)
    remote = glove_ooc.count(corpus, tmp_path / "remote-phrases.h5", scheduler=address, **options)
    assert glove_ooc.info(remote)["phrases"]
    assert remote.read_bytes() == local.read_bytes()
    with cluster.connect(address) as connected, pytest.raises(glove_ooc.ResourceError, match="cannot see"):
        connected.require_shared(tmp_path / "absent")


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
