"""The memory budget and the limit on open files, on real processes."""

import os
import re
import sys
import threading

import psutil
import pytest

import glove_ooc
from glove_ooc.runtime import limits
from glove_ooc.training.engine import Engine
from tests.helpers.common import cli
from tools.measure import MIB, ours
from tools.zipf import write_corpus

posix = pytest.mark.skipif(os.name != "posix", reason="uses resource limits")


@posix
def test_the_smallest_budget_holds_from_text_to_vectors(tmp_path, monkeypatch):
    """A single line with 2M distinct tokens; 300 MiB of state; at most 64 open files; nothing compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    corpus = tmp_path / "corpus.txt"
    write_corpus(corpus, 6_000_000, 2_000_000, line_tokens=0)
    options = ["--window", "1", "--min-count", "1", "--max-vocab", "130000"]
    small = ["--dim", "300", "--epochs", "1", "--memory", "320M", "--threads", "7"]
    measured = ours("fit", corpus, "-o", tmp_path / "v.bin", *options, *small, open_files=64)
    assert measured.memory <= 320 * MIB
    assert glove_ooc.info(tmp_path / "v.bin.work/model")["partitions"] > 100
    for vectors in ("v.bin", "v.bin.work/model"):
        assert ours("similar", tmp_path / vectors, "wb", "--memory", "320M").memory <= 320 * MIB
    ours("count", corpus, "-o", tmp_path / "large.h5", *options, "--memory", "20G")
    assert (tmp_path / "large.h5").read_bytes() == (tmp_path / "v.bin.work/counts.h5").read_bytes()


@posix
def test_many_threads_keep_no_heaps_of_their_own(tmp_path):
    """The state fills the room, just after 16 threads have counted in it."""
    write_corpus(tmp_path / "corpus.txt", 4_000_000, 1_000_000)
    options = "--min-count 1 --window 2 --epochs 1 --top 1000 --threads 16 --memory 1408M --dim 140"
    measured = ours("fit", tmp_path / "corpus.txt", "-o", tmp_path / "v.txt", *options.split())
    assert 1200 * MIB < measured.memory <= 1408 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.parametrize("memory", [[], ["--memory", "8G"]])
def test_a_limit_on_addresses_bounds_the_budget_and_the_threads(memory, corpus, tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1_000_000 * 1024,) * 2)

    fit = ["fit", corpus, "-o", tmp_path / "v.txt", "--dim", 20, "--threads", 1000, *memory]
    result = cli(*fit, preexec_fn=limit)
    assert result.returncode == 0 and ("ulimit -v leaves" in result.stderr) == bool(memory)
    budget, threads = re.search(r"within ([\d.]+) MiB of memory on (\d+) threads", result.stderr).groups()
    assert 320 <= float(budget) < 700 and 2 < int(threads) < 100


@posix
def test_a_refused_thread_is_one_line(corpus, tmp_path):
    earlier = threading.stack_size(1 << 50)
    try:
        with pytest.raises(glove_ooc.ResourceError, match="refused another thread"):
            glove_ooc.count(corpus, tmp_path / "counts.h5")
    finally:
        threading.stack_size(earlier)


def test_no_more_threads_train_than_there_are_cores(counts, tmp_path, monkeypatch):
    given, start = [], Engine.start
    monkeypatch.setattr(limits, "cores", lambda: 3)
    monkeypatch.setattr(
        Engine, "start", lambda self, batch: given.append(self._threads) or start(self, batch)
    )
    glove_ooc.train(counts, tmp_path / "model", dim=20, epochs=1, threads=64)
    assert set(given) == {3}


@posix
def test_a_huge_budget_takes_only_what_a_tiny_job_needs(corpus, tmp_path):
    assert ours("fit", corpus, "-o", tmp_path / "v.txt", "--dim", "20", "--memory", "4T").memory < 320 * MIB


@posix
def test_300_runs_merge_with_64_open_files(tmp_path, any_budget, monkeypatch):
    lines, output = ["a b c"] * 300, tmp_path / "counts.h5"
    (tmp_path / "corpus.txt").write_text("\n".join(lines))
    monkeypatch.setattr("glove_ooc.vocabulary.spool.piece_bytes", lambda *_: 6)
    monkeypatch.setattr("glove_ooc.counts.chunks._LARGEST_CHUNK", 1)
    monkeypatch.setattr("glove_ooc.sort.runs._OVERGROWN", 1000)  # as when a cluster has written them
    monkeypatch.setattr("glove_ooc.counts.counting.remove_pieces", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        glove_ooc.count(tmp_path / "corpus.txt", output)
    assert len(list(tmp_path.rglob("pairs-*.flat"))) >= 300
    ours("count", tmp_path / "corpus.txt", "-o", output, open_files=64)
    assert glove_ooc.Counts(output).pairs("a").totals == (450,)


@posix
@pytest.mark.parametrize("largest", [1000, 40_000])
def test_a_real_failed_write_is_one_line_and_the_run_resumes(largest, corpus, tmp_path):
    import resource

    fit = ["fit", corpus, "--quiet", "--dim", "300", "-o"]
    cli(*fit, tmp_path / "whole.txt")
    failed = cli(
        *fit, tmp_path / "v.txt", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest,) * 2)
    )
    assert failed.returncode == 1 and failed.stderr.count("\n") == 1
    assert "v.txt.work" in failed.stderr and "File too large" in failed.stderr
    cli(*fit, tmp_path / "v.txt")
    assert (tmp_path / "v.txt").read_bytes() == (tmp_path / "whole.txt").read_bytes()


@pytest.mark.parametrize(
    ("files", "slurm", "expected"),
    [
        ({"a/b/memory.max": "max", "a/memory.max": 700 * MIB, "a/b/cpu.max": "150000 100000"}, {}, (700, 2)),
        ({"memory/j/memory.limit_in_bytes": 600 * MIB, "cpu,cpuacct/j/cpu.cfs_quota_us": 300,
          "cpu,cpuacct/j/cpu.cfs_period_us": 100}, {}, (600, 3)),
        ({"cpu.max": "max 100000"}, {"SLURM_MEM_PER_NODE": 900}, (900, 64)),
        ({}, {"SLURM_MEM_PER_CPU": 100, "SLURM_CPUS_PER_TASK": 5}, (500, 5)),
    ],
)  # fmt: skip
def test_limits_come_from_cgroups_and_slurm(files, slurm, expected, tmp_path, monkeypatch):
    tree = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (tree | {"proc/self/cgroup": "4:memory:/j\n3:cpu,cpuacct:/j\n0::/a/b"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(os, "environ", {name: str(value) for name, value in slurm.items()})
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(64), raising=False)
    assert (limits.memory_limit(tmp_path) // MIB, limits.cpu_limit(tmp_path)) == expected


def test_the_limit_on_open_files_is_raised_where_no_limit_is_refused(monkeypatch):
    """macOS reports an infinite hard limit, and refuses it as the soft one."""
    resource, accepted = pytest.importorskip("resource"), []

    def set_limit(_, wanted):
        if not 0 < wanted[0] <= 24_576:
            raise ValueError("current limit exceeds maximum limit")
        accepted.append(wanted[0])

    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", set_limit)
    limits.raise_open_file_limit()
    assert accepted == [10_240]
