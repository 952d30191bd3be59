"""Running a whole process for its time, peak memory and peak disk use. Linux and macOS."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

GLOVE_OOC = [sys.executable, "-m", "glove_ooc"]
MIB = 1 << 20

# A child's peak starts from its parent's size at the fork, so a small process does the forking.
_WATCHER = """
import os, resource, subprocess, sys, time
report, open_files, *command = sys.argv[1:]
if int(open_files):
    resource.setrlimit(resource.RLIMIT_NOFILE, (int(open_files),) * 2)
started = time.perf_counter()
status = subprocess.call(command)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
os.write(int(report), b"[%f, %f, %d]" % (time.perf_counter() - started, used.ru_utime + used.ru_stime, peak))
sys.exit(status)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    memory: int  # peak resident bytes
    disk: int  # peak bytes under the watched folder
    log: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.memory / MIB:,.0f} MiB of memory"


class Failed(RuntimeError):
    def __init__(self, command: list, status: int, measured: Measured) -> None:
        super().__init__(f"{command} ended with status {status}:\n{measured.log}")
        self.measured = measured


def folder_bytes(folder: Path) -> int:
    total = 0
    with contextlib.suppress(FileNotFoundError):
        for path in folder.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size
    return total


def measure(command: list, watch: Path | None = None, open_files: int = 0, **streams: object) -> Measured:
    """`streams` are for Popen. A failure raises, with what the process said."""
    os.sync()  # or this process would pay for what the one before left unwritten
    with tempfile.TemporaryFile() as report, tempfile.TemporaryFile() as log:
        arguments = [sys.executable, "-c", _WATCHER, report.fileno(), open_files, *command]
        process = subprocess.Popen(
            list(map(str, arguments)), stderr=log, pass_fds=[report.fileno()], **streams
        )
        disk = 0
        while watch and process.poll() is None:
            disk = max(disk, folder_bytes(watch))
            time.sleep(0.05)
        process.wait()
        log.seek(0), report.seek(0)
        said = log.read().decode(errors="replace")
        measured = Measured(*json.load(report), max(disk, folder_bytes(watch) if watch else 0), said)
        if process.returncode:
            raise Failed(command, process.returncode, measured)
        return measured


def ours(*arguments: object, **options: object) -> Measured:
    return measure([*GLOVE_OOC, *arguments], **options)


def older(checkout: Path, *arguments: object, **options: object) -> Measured:
    """Run the glove-ooc of another checkout, such as the last release. Paths must be absolute."""
    return ours(*arguments, cwd=checkout, **options)
