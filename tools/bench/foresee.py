"""Foresee a Python program's time on many cores, by watching it on a few. Linux only.

A fair scheduler slows all runnable threads alike. So CPU time that is spent while n threads can run would
take an nth as long if each had a core. The watcher counts the runnable threads after every few milliseconds
of the program's own CPU time, so that other work on the machine does not choose the samples.

The result leaves out memory bandwidth and the disk, which would make a real run slower. It takes a spinning
or redundant thread for a working one, so read it beside the total CPU time. And it adds about a millisecond
whenever one thread wakes another, which here must wait for its turn. That becomes five if the watcher itself
runs at idle priority, since it must outrank the program.
"""

import bisect
import contextlib
import ctypes
import os
import platform
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

CORES = 64
_SAMPLE_SECONDS = 0.02  # of the program's CPU time
_POLL_SECONDS = 0.002
_SLICE_SECONDS = 0.0003
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # system calls
_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")

# The program gives way to the watcher. Threads that wait for the GIL would wake every 5 ms to ask for it, and
# look runnable, so that interval is made long. `step` names what the program does from then on.
_PRELUDE = """
import os, sys, time
os.nice(10)
sys.setswitchinterval(100)
steps = int(sys.argv.pop(1))
def step(name):
    os.write(steps, f"{time.process_time()} {name}\\n".encode())
step("starting")
"""


@dataclass
class Usage:
    """What a program, or a step of it, took."""

    cpu_seconds: float = 0.0
    foreseen_seconds: float = 0.0  # on CORES cores
    by_thread: Counter = field(default_factory=Counter)  # CPU seconds

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.cpu_seconds + other.cpu_seconds,
            self.foreseen_seconds + other.foreseen_seconds,
            self.by_thread + other.by_thread,
        )

    @property
    def cores_in_use(self) -> float:
        return self.cpu_seconds / self.foreseen_seconds

    @property
    def busiest_share(self) -> float:
        """The share of the CPU time that the busiest thread took."""
        return max(self.by_thread.values(), default=0) / (self.by_thread.total() or 1)


def foresee(program: str, *arguments: object, cwd: Path | None = None) -> dict[str, Usage]:
    """Run Python source, which may call `step(name)`, and return the usage of each step."""
    with tempfile.TemporaryFile() as steps, tempfile.TemporaryFile() as log:
        command = [sys.executable, "-c", _PRELUDE + program, str(steps.fileno()), *map(str, arguments)]
        with subprocess.Popen(command, cwd=cwd, stderr=log, pass_fds=[steps.fileno()]) as process:
            samples = _watch(process)
        steps.seek(0), log.seek(0)
        if process.returncode:
            raise RuntimeError(f"{arguments} ended with status {process.returncode}:\n{log.read().decode()}")
        starts, names = zip(*(line.split(" ", 1) for line in steps.read().decode().splitlines()), strict=True)
    starts, usages = [0.0, *map(float, starts[1:])], {}
    for clock, sample in samples:
        name = names[bisect.bisect(starts, clock) - 1]
        usages[name] = usages.get(name, Usage()) + sample
    return usages


def _watch(process: subprocess.Popen) -> list[tuple[float, Usage]]:
    """Sample a process until it ends. Each sample comes with the CPU time at which it was taken."""
    clock = ~process.pid << 3 | 2  # as clock_getcpuclockid gives it
    samples, before, ticks_before = [], 0.0, Counter()
    for core in os.sched_getaffinity(0):
        threading.Thread(target=_cut_slices, args=(process, core), daemon=True).start()
    while process.poll() is None:
        time.sleep(_POLL_SECONDS)
        now = time.clock_gettime(clock)
        if now - before >= _SAMPLE_SECONDS:
            runnable, ticks = _threads(process.pid)
            by_thread = Counter({thread: n * _TICK_SECONDS for thread, n in (ticks - ticks_before).items()})
            foreseen = (now - before) / min(max(runnable, 1), CORES)
            samples.append((now, Usage(now - before, foreseen, by_thread)))
            before, ticks_before = now, ticks
    return samples


def _cut_slices(process: subprocess.Popen, core: int) -> None:
    """Interrupt a core often. The scheduler is fair only over several slices, and its own are long."""
    os.sched_setaffinity(0, [core])
    # From Linux 6.12 on, a thread that asks for the shortest slice takes the core as soon as it wakes.
    attributes = struct.pack("IIQiIQQQ", 48, os.sched_getscheduler(0), 0, os.nice(0), 0, 100_000, 0, 0)
    if number := _SCHED_SETATTR.get(platform.machine()):
        ctypes.CDLL(None).syscall(number, 0, attributes, 0)
    while process.returncode is None:
        time.sleep(_SLICE_SECONDS)


def _threads(pid: int) -> tuple[int, Counter]:
    """Count the threads that can run, and read each thread's CPU time in ticks."""
    runnable, ticks = 0, Counter()
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError), (thread / "stat").open("rb", 0) as stat:
            fields = stat.read(512).rpartition(b")")[2].split(maxsplit=13)
            runnable += fields[0] == b"R"
            ticks[thread.name] = int(fields[11]) + int(fields[12])
    return runnable, ticks
