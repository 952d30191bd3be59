"""`Output` against the file that it stands for."""

import errno
import os
import random

import pytest

from glove_ooc.system import direct, files
from glove_ooc.system.errors import ResourceError

PAGE = 4096


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(direct, "_PLAIN_BYTES", 2 * PAGE)
    monkeypatch.setattr(direct, "_BLOCK_BYTES", PAGE)


@pytest.mark.parametrize("seed", range(30))
def test_any_use_gives_what_a_plain_file_would(seed, tmp_path):
    def use(file):
        chance, seen = random.Random(seed), []
        for _ in range(120):
            match chance.choices(["write", "skip", "back", "end", "read", "truncate"], [30, 6, 2, 4, 2, 1])[
                0
            ]:
                case "write":
                    file.write(chance.randbytes(chance.choice([0, 1, 700, PAGE, 3 * PAGE + 5])))
                case "skip":
                    file.seek(chance.choice([1, 900, 2 * PAGE]), os.SEEK_CUR)
                case "back":
                    file.seek(max(0, file.tell() - chance.choice([1, 900, 9 * PAGE])))
                case "end":
                    file.seek(0, os.SEEK_END)
                case "read":
                    seen.append(file.read(2 * PAGE))
                case "truncate":
                    file.truncate()
            seen.append(file.tell())
        return seen

    with files.publishing(tmp_path / "ours") as ours, (tmp_path / "plain").open("x+b", buffering=0) as plain:
        assert use(ours) == use(plain)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "plain").read_bytes()


@pytest.mark.parametrize("failing", range(10))
def test_one_failed_write_on_any_thread_publishes_nothing(failing, tmp_path, monkeypatch):
    numbers, real = iter(range(100)), os.write

    def write(*arguments):
        if next(numbers) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(*arguments)

    monkeypatch.setattr(os, "write", write)
    with pytest.raises(ResourceError, match="No space left"), files.publishing(tmp_path / "file") as file:
        file.write(bytes(11 * PAGE))
    assert not list(tmp_path.iterdir())
