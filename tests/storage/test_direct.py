"""`Output` against the file that it stands for."""

import errno
import itertools
import os
import random
import shutil
import threading

import h5py
import numpy as np
import pytest

import glove_ooc
from glove_ooc.storage import direct, files
from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format
from tests.helpers.common import DIM, random_lines

PAGE = 4096
ODDS = {"write": 30, "skip": 6, "back": 2, "end": 4, "truncate": 1}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(direct, "_PLAIN_BYTES", 2 * PAGE)
    monkeypatch.setattr(direct, "_BLOCK_BYTES", PAGE)


@pytest.mark.parametrize("seed", range(30))
def test_any_use_gives_what_a_plain_file_would(seed, tmp_path):
    def use(file):
        chance, seen = random.Random(seed), []
        for _ in range(120):
            match chance.choices(list(ODDS), list(ODDS.values()))[0]:
                case "write":
                    file.write(chance.randbytes(chance.choice([0, 1, 700, PAGE, 3 * PAGE + 5])))
                case "skip":
                    file.seek(chance.choice([1, 900, 2 * PAGE]), os.SEEK_CUR)
                case "back":
                    file.seek(max(0, file.tell() - chance.choice([1, 900, 9 * PAGE])))
                case "end":
                    file.seek(0, os.SEEK_END)
                case "truncate":
                    file.truncate()
            seen.append(file.tell())
        return seen

    with files.publishing(tmp_path / "ours") as ours, (tmp_path / "plain").open("x+b", buffering=0) as plain:
        assert use(ours) == use(plain)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "plain").read_bytes()


@pytest.mark.parametrize("array", [np.array(b"csr"), np.zeros((0, 3)), np.zeros((3, 0)), np.eye(2)], ids=repr)
def test_a_buffer_of_any_shape_is_written_as_its_bytes(array, tmp_path):
    with files.publishing(tmp_path / "a") as file:
        assert file.write(array.data) == array.nbytes
    assert (tmp_path / "a").read_bytes() == array.tobytes()


def test_an_array_file_of_very_many_chunks(tmp_path):
    """Their index would outgrow HDF5's usual cache, and be read back."""
    kind, items = Format("test", 1), np.arange(300_000)
    with write_arrays(tmp_path / "a.h5", kind, {"first": "<i8", "later": "<i8"}, chunk_items=1) as writer:
        writer.append(first=items)
        writer.append(later=items[:5])
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["first"][::9999].tolist() == items[::9999].tolist()
    assert ArrayFile(tmp_path / "a.h5", kind).read("first", 299_990).tolist() == items[-10:].tolist()


def test_a_file_system_without_direct_io_gets_plain_writes(tmp_path, monkeypatch):
    real, data = os.open, random.Random(1).randbytes(20 * PAGE)

    def refusing(path, flags, *rest):
        if flags & getattr(os, "O_DIRECT", 0):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        return real(path, flags, *rest)

    monkeypatch.setattr(os, "open", refusing)
    with files.publishing(tmp_path / "file") as file:
        file.write(data)
    assert (tmp_path / "file").read_bytes() == data


@pytest.mark.parametrize("kind", ["counts", "stanford", "npz", "vectors.txt.gz", "vectors.npy"])
def test_one_failed_write_on_any_thread_publishes_nothing(kind, tmp_path, monkeypatch):
    counts = glove_ooc.count(iter(random_lines(1, words=150)), tmp_path / "counts.h5", min_count=1)
    model, out, real = (
        glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1),
        tmp_path / "out",
        os.write,
    )

    def make(failing):
        def write(*arguments):
            if next(numbers) == failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments)

        numbers, options = itertools.count(), {"work_dir": tmp_path / "work"}
        shutil.rmtree(out, ignore_errors=True), shutil.rmtree(tmp_path / "work", ignore_errors=True)
        out.mkdir()
        monkeypatch.setattr(os, "write", write)
        if kind == "counts":
            glove_ooc.merge([counts], out / "counts.h5", **options)
        elif kind in ("stanford", "npz"):
            glove_ooc.export_counts(counts, out, format=kind, **options)
        else:
            glove_ooc.export(model, out / kind, combine="concat")
        return next(numbers)

    writes = make(None)
    for failing in range(max(0, writes - 40), writes):
        threads = threading.active_count()
        with pytest.raises(glove_ooc.ResourceError, match="No space left") as failure:
            make(failing)
        assert not list(out.glob("*"))
        assert threading.active_count() <= threads, f"{failure.value} keeps threads alive"
