"""The cache of compiled kernels gives nothing stale, foreign or damaged."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import llvmlite.binding
import numba
import pytest

import glove_ooc
from glove_ooc.native import cache, on_compile
from glove_ooc.native.jit import Kernel

CALLER = """
from glove_ooc.native.callee import step
from glove_ooc.native.jit import kernel

@kernel
def walk(x):
    return step(x)
"""
CALLEE = """
from glove_ooc.native.jit import inline

@inline
def step(x):
    return x + 1
"""
PROGRAM = """
from glove_ooc.native.caller import walk
from glove_ooc.native import on_compile

compiled = []
with on_compile(lambda: compiled.append(True)):
    print(walk(10), "compiled" if compiled else "loaded")
"""


def test_racing_processes_fill_the_cache_and_a_change_to_a_callee_outdates_it(tmp_path):
    package = Path(glove_ooc.__file__).parent
    native = shutil.copytree(package, tmp_path / "glove_ooc", ignore=lambda *_: ["__pycache__"]) / "native"
    (native / "caller.py").write_text(CALLER)
    (native / "callee.py").write_text(CALLEE)

    def run(processes=1):
        options = {"cwd": tmp_path, "env": {"PYTHONDONTWRITEBYTECODE": "1"}, "stdout": subprocess.PIPE}
        started = [subprocess.Popen([sys.executable, "-c", PROGRAM], **options) for _ in range(processes)]
        return {process.communicate()[0].decode().strip() for process in started}

    assert run(3) - {"11 loaded"} == {"11 compiled"}
    assert run() == {"11 loaded"}
    (native / "callee.py").write_text(CALLEE.replace("+", "-"))
    assert run() == {"9 compiled"}


def double(x):
    return 2 * x


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """A function that calls a kernel as a new process would, and says whether it had to be compiled."""
    monkeypatch.setattr(cache, "_places", lambda: iter([tmp_path / "cache"]))

    def call():
        cache._generation.cache_clear()
        events = []
        with on_compile(lambda: events.append(True)):
            assert Kernel(double)(21) == 42
        return bool(events)

    yield call
    cache._generation.cache_clear()


def zeroed_end(entry):
    entry.write_bytes(entry.read_bytes()[:-900] + bytes(900))


def flipped_bit(entry):
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [lambda entry: os.truncate(entry, 0), lambda entry: os.truncate(entry, 900), flipped_bit, zeroed_end],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(damage, compiles, tmp_path):
    assert compiles() and not compiles()
    (entry,) = tmp_path.rglob("double-*.bin")
    damage(entry)
    assert compiles() and not compiles()


@pytest.mark.parametrize("other", ["cpu", "instructions", "numba"])
def test_another_cpu_or_compiler_has_its_own_entries(other, compiles):
    assert compiles()
    with pytest.MonkeyPatch.context() as patch:
        if other == "cpu":
            patch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "haswell-or-so")
        elif other == "instructions":  # a virtual machine can hide some, under the same name
            features = llvmlite.binding.get_host_cpu_features()
            features["avx512f"] = not features.get("avx512f")
            patch.setattr("llvmlite.binding.get_host_cpu_features", lambda: features)
        else:
            patch.setattr(cache, "_numba_version", lambda: b"99.0")
        assert compiles() and not compiles()
    assert not compiles()


def test_the_version_of_numba_is_read_without_importing_it():
    assert numba.__version__.encode() in cache._numba_version()


def test_a_failed_write_leaves_no_entry(compiles, tmp_path):
    def full(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        assert compiles()
    assert not any(map(Path.is_file, tmp_path.rglob("*"))) and compiles()


def test_without_a_place_to_write_kernels_are_compiled_each_time(compiles, tmp_path):
    (tmp_path / "cache").touch()
    assert compiles() and compiles()


def test_old_generations_go(compiles, tmp_path):
    root = tmp_path / "cache" / cache.FOLDER_NAME
    for age in range(20):
        (root / f"old-{age}").mkdir(parents=True)
        os.utime(root / f"old-{age}", (1000 - age,) * 2)
    compiles()
    kept = {folder.name for folder in root.iterdir()}
    assert kept == {cache._generation().name, *(f"old-{age}" for age in range(cache.KEPT_GENERATIONS - 1))}


def test_a_cache_folder_that_another_process_removes_does_not_stop_this_one(tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text("x = 1")
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    expected, scandir = cache.source_digest(), os.scandir
    (private := tmp_path / "__pycache__" / "private").mkdir(parents=True)

    def removing(path):
        if Path(path) == private:
            private.rmdir()
        return scandir(path)

    monkeypatch.setattr(os, "scandir", removing)
    assert cache.source_digest() == expected and private.exists()


def test_the_cache_adds_little_to_the_length_of_a_path(tmp_path):
    """Windows ends a path at 260 characters, of which an installed package's folder may take 150."""
    program = (
        "import sys; from glove_ooc.native import utf8\n"
        "sys.addaudithook(lambda event, details: event == 'open' and print(details[0]))\n"
        "utf8.first_bad('é'.encode())"
    )
    place = str(tmp_path / "cache")
    opened = subprocess.check_output(
        [sys.executable, "-c", program], env={"NUMBA_CACHE_DIR": place}, text=True
    )
    lengths = [len(path) - len(place) for path in opened.splitlines() if path.startswith(place)]
    assert lengths and max(lengths) <= 100
