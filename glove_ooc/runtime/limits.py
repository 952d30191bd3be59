"""The memory and CPUs that this process may really use: the least of the host's, cgroups' and Slurm's."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from glove_ooc.units import MIB, ceil_div

_MAPPED_LATER = 128 * MIB  # untouched addresses of libraries that load on first use, such as BLAS's buffers
_MACOS_OPEN_FILES = 10_240  # macOS reports no hard limit, and may refuse more than this


def memory_limit(root: Path = Path("/")) -> int:
    limits = [psutil.virtual_memory().total]
    for folder in _cgroup_folders(root, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder / name)
    if per_node := _slurm("SLURM_MEM_PER_NODE"):
        limits.append(per_node * MIB)
    if per_cpu := _slurm("SLURM_MEM_PER_CPU"):
        cpus = _slurm("SLURM_CPUS_PER_TASK") or _slurm("SLURM_CPUS_ON_NODE") or 1
        limits.append(per_cpu * cpus * MIB)
    return min(limits)


def address_limit() -> int | None:
    """The memory that `ulimit -v` leaves once the libraries are mapped, or None if there is no such limit."""
    if sys.platform != "linux":
        return None
    process = psutil.Process()
    if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY:
        return None
    used = process.memory_info()
    # Rounded, so that the budget, and with it the plan, is the same from run to run.
    return limit - (ceil_div(used.vms - used.rss, _MAPPED_LATER) + 1) * _MAPPED_LATER


def cores() -> int:
    """How many threads can run at the same instant."""
    affinity = hasattr(psutil.Process, "cpu_affinity")
    return len(psutil.Process().cpu_affinity()) if affinity else os.cpu_count() or 1


def cpu_limit(root: Path = Path("/")) -> int:
    limits = [cores()]
    for folder in _cgroup_folders(root, "cpu"):
        version_1 = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        for quota in (_numbers(folder / "cpu.max"), version_1):
            if len(quota) == 2:  # "max" and -1, which mean no limit, leave the period alone
                limits.append(math.ceil(quota[0] / quota[1]))
    if per_task := _slurm("SLURM_CPUS_PER_TASK"):
        limits.append(per_task)
    return min(limits)


def open_file_limit() -> int:
    """How many files may be open."""
    if sys.platform == "win32":
        return 0  # an open file could not be removed by a writer
    import resource

    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def raise_open_file_limit() -> None:
    """Allow as many open files as the system does. Only the command line may: a library is a guest."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for limit in (hard, max(soft, _MACOS_OPEN_FILES)):
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                return


def _cgroup_folders(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and all its ancestors, under cgroups v1 and v2."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            inner = Path(group.lstrip("/"))
            for folder in (inner, *inner.parents):
                yield root / "sys/fs/cgroup" / controllers / folder


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    return [int(field) for field in _read(path).split() if field.isdigit()]


def _slurm(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0
